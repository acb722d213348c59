"""The cost of getting to the goal from anywhere: roughly over the whole map, and finely nearby.

Space that has not been seen counts as free here, so that the robot explores. The shield does not
let it go there before it has looked.
"""

import math
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array, kernel
from capture_ros.planning.navigation.grids import (
    FAR,
    Frame,
    descend,
    march,
    nearest_points,
    value_at,
)
from capture_ros.world.surroundings import MAP_CELL, Snapshot, map_cell

_NEAR_CELLS = 144  # along each side of the fine grid
_MOST_CELLS = 160_000  # in the rough one
_BORDER = 2.0  # metres around all that is known
_WALL = 300.0  # the cost of a metre where the robot does not fit; a clear one costs 1
_TIGHT = 6.0  # and where it just does
_ROOM = 0.35  # metres on each side, beyond which more room is no better
_OFF_PATH = 3.0  # of a metre at half a metre from a path that is followed
_UNMAPPED = 1.0
_SNAG = 15.0  # of a metre where the robot was held up
_SNAG_RADIUS = 0.4


class Field(NamedTuple):
    """A grid with the cost that is left from each cell."""

    frame: Frame
    values: Array


class Router:
    """Finds the way for a robot whose narrowest gap is twice this `half_width`, at this `speed`.

    Attributes:
        route: (k, 2). The rough way from the robot to the goal.
        is_open: Whether the robot fits all along it.
        snags: (k, 2). Places where it was held up, which it would rather not pass again.
    """

    def __init__(self, half_width: float, speed: float) -> None:
        self._half_width = half_width
        self._cell = max(0.05, speed / 45)
        self.route = np.empty((0, 2))
        self.is_open = True
        self.snags = np.empty((0, 2))

    def _costs(
        self, points: Array, path: Array, snapshot: Snapshot, frame: Frame, shape: tuple[int, int]
    ) -> Array:
        room = nearest_points(points, frame, shape, self._half_width + _ROOM)[0]
        off_path = nearest_points(path, frame, shape, 0.5)[0] if len(path) else 0 * room
        least = self._half_width - 0.3 * max(frame[2] - 0.05, 0)
        return _costs(room - least, off_path, self.snags, snapshot, frame)

    def survey(
        self, position: Array, goal: Array, path: Array, points: Array, snapshot: Snapshot
    ) -> None:
        """Renew the rough field and the route.

        Args:
            position: The robot's x and y.
            goal: Where it is to go.
            path: (k, 2). Points to keep near on the way; it may be empty.
            points: (k, 2). All the obstacles that are known.
            snapshot: For the cells that a given map leaves unknown.
        """
        known = np.vstack([points, position, goal]).T.copy()
        lower, upper = known.min(axis=1) - _BORDER, known.max(axis=1) + _BORDER
        area = np.prod(upper - lower)
        cell = 0.1 * 1.25 ** max(math.ceil(math.log(area / (0.01 * _MOST_CELLS), 1.25**2)), 0)
        left, bottom = (cell * np.floor(lower / cell)).tolist()
        frame = left, bottom, cell
        width, height = ((upper - lower) / cell + 4).astype(int).tolist()
        costs = self._costs(points, path, snapshot, frame, (height, width))
        seeds = _seeds(costs.shape, frame, goal)
        target = _index(costs.shape, frame, position)
        self._rough = Field(frame, march(costs, seeds, target, _NEAR_CELLS * self._cell * 2))
        self.route = descend(self._rough.values, frame, *position)
        columns, rows = np.rint((self.route - frame[:2]) / cell).astype(int).T
        is_blocked = costs[rows, columns] >= _WALL * cell
        ends = math.ceil(2 * self._half_width / cell)
        self.is_open = not is_blocked[ends:-ends].any()

    def window(self, position: Array) -> tuple[Frame, tuple[int, int]]:
        """The frame and the shape of the fine grid around `position`. It lies towards the route."""
        side = _NEAR_CELLS * self._cell
        nearest = int(np.square(self.route - position).sum(axis=1).argmin())
        ahead = self.route[min(nearest + int(side / 2 / self._rough.frame[2]), len(self.route) - 1)]
        corner = position + (ahead - position).clip(-side / 2, side / 2) / 2 - side / 2
        left, bottom = (self._cell * np.round(corner / self._cell)).tolist()
        return (left, bottom, self._cell), (_NEAR_CELLS, _NEAR_CELLS)

    def near(
        self, position: Array, goal: Array, path: Array, points: Array, snapshot: Snapshot
    ) -> Field:
        """The fine field. `position`, `goal`, `path`, `points` and `snapshot` are `survey`'s."""
        frame, shape = self.window(position)
        costs = self._costs(points, path, snapshot, frame, shape)
        seeds = _seeds(shape, frame, goal)
        _seed_edges(seeds, frame, *self._rough)
        return Field(frame, march(costs, seeds, _index(shape, frame, position), 3.0))


def _index(shape: tuple[int, ...], frame: Frame, position: Array) -> int:
    column, row = np.rint((position - frame[:2]) / frame[2]).astype(int).tolist()
    return row * shape[1] + column


@kernel
def _costs(spare: Array, off_path: Array, snags: Array, snapshot: Snapshot, frame: Frame) -> Array:
    """Of crossing each cell, which has `spare` metres more room than the robot needs."""
    left, bottom, cell = frame
    costs = np.empty(spare.shape)
    for row, column in np.ndindex(spare.shape):
        x, y = left + cell * column, bottom + cell * row
        tightness = max(1 - float(spare[row, column]) / _ROOM, 0.0)
        cost = _WALL if spare[row, column] < 0 else 1 + _TIGHT * tightness**4
        cost += 2 * _OFF_PATH * float(off_path[row, column])
        if snapshot[4][MAP_CELL] and map_cell(snapshot, x, y):
            cost += _UNMAPPED
        for i in range(len(snags)):
            cost += _SNAG * ((x - snags[i, 0]) ** 2 + (y - snags[i, 1]) ** 2 < _SNAG_RADIUS**2)
        costs[row, column] = cost * cell
    return costs


@kernel
def _seeds(shape: tuple[int, int], frame: Frame, goal: Array) -> Array:
    """Each cell's distance from the `goal`, if it is next to it."""
    seeds = np.full(shape, FAR)
    x, y = (goal[0] - frame[0]) / frame[2], (goal[1] - frame[1]) / frame[2]
    if 0 <= x < shape[1] - 1 and 0 <= y < shape[0] - 1:
        for row in (int(y), int(y) + 1):
            for column in (int(x), int(x) + 1):
                seeds[row, column] = frame[2] * math.hypot(column - x, row - y)
    return seeds


@kernel
def _seed_edges(seeds: Array, frame: Frame, rough_frame: Frame, rough: Array) -> None:
    """Let the way leave a square grid at its edges, at the cost that the `rough` one gives."""
    left, bottom, cell = frame
    last = len(seeds) - 2
    for along in range(1, last + 1):
        for row, column in ((1, along), (last, along), (along, 1), (along, last)):
            value = value_at(rough, rough_frame, left + cell * column, bottom + cell * row)
            seeds[row, column] = min(seeds[row, column], value)
