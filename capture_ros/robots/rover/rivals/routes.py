"""Shortest paths to a goal through a known course."""

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import dijkstra

from capture_ros.arrays import Array
from capture_ros.sim.course import Course

_CELL = 0.05  # m
_BORDER = 1.0  # m of free floor round the course
_INFLATION = 0.4  # m beyond the robot's side, within which a step costs more
_MOVES = ((1, 0), (0, 1), (1, 1), (1, -1), (2, 1), (2, -1), (1, 2), (1, -2))


class Routes:
    """The way to `goal` from `start` and all of `course`, for a robot of this `half_width`.

    As on a Nav2 costmap, steps near an obstacle cost more, so paths keep to the middle of a gap.
    """

    def __init__(self, course: Course, start: Array, goal: Array, half_width: float) -> None:
        discs, boxes = course.discs, course.boxes
        rounded = np.vstack([discs[:, [0, 1, 0, 1, 2]], np.pad(boxes, ((0, 0), (0, 1)))])
        corners = np.vstack([rounded[:, :2], rounded[:, 2:4], start[:2], goal[:2]])
        self._origin = corners.min(axis=0) - _BORDER
        self._shape = np.ceil((np.ptp(corners, axis=0) + 2 * _BORDER) / _CELL).astype(int)
        room = self._clearances(rounded, half_width + _INFLATION) - half_width
        costs = 1 + 10 * (1 - room.clip(0) / _INFLATION) ** 3 + 1000 * (room <= 0)
        source = np.ravel_multi_index(tuple(self._cell(goal)), costs.shape)
        self._next = dijkstra(_graph(costs), False, source, return_predecessors=True)[1]

    def ahead(self, position: Array, distance: float) -> Array:
        """The point that is `distance` along the path from `position`, or else the goal."""
        columns = int(self._shape[1])
        row, column = self._cell(position).tolist()
        while distance > 0 and (onward := int(self._next[row * columns + column])) >= 0:
            last = complex(row, column)
            row, column = divmod(onward, columns)
            distance -= _CELL * abs(complex(row, column) - last)
        return self._origin + _CELL * np.array([row, column])

    def _cell(self, position: Array) -> Array:
        return np.rint((position[:2] - self._origin) / _CELL).astype(int).clip(0, self._shape - 1)

    def _clearances(self, rounded: Array, most: float) -> Array:
        """Each cell's distance, up to `most`, from boxes that are grown by their last column."""
        clearances = np.full(self._shape, most)
        xs, ys = (self._origin[i] + _CELL * np.arange(self._shape[i]) for i in range(2))
        for left, bottom, right, top, radius in rounded:
            reach = most + radius
            rows = slice(*np.searchsorted(xs, [left - reach, right + reach]))
            columns = slice(*np.searchsorted(ys, [bottom - reach, top + reach]))
            across = xs[rows] - xs[rows].clip(left, right)
            along = ys[columns] - ys[columns].clip(bottom, top)
            window = clearances[rows, columns]
            np.minimum(window, np.hypot(across[:, None], along) - radius, out=window)
        return clearances


def _graph(costs: Array) -> coo_matrix:
    """Joins each cell to its 16 neighbours, by the distance times the mean of the two `costs`."""
    cells = np.arange(costs.size).reshape(costs.shape)
    starts = np.tile(cells[:-2, 2:-2].ravel(), (len(_MOVES), 1))
    moves = np.array(_MOVES)
    ends = starts + (moves @ [costs.shape[1], 1])[:, None]
    weights = np.hypot(*moves.T)[:, None] * (costs.flat[starts] + costs.flat[ends]) / 2
    return coo_matrix((weights.ravel(), (starts.ravel(), ends.ravel())), (costs.size, costs.size))
