"""Where a rover drives: the built-in course, or a Nav2 map."""

import logging
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.files.map_file import UNKNOWN, read_map
from capture_ros.sim.course import Course
from capture_ros.world.occupancy import merge_cells

_SOLID = 50  # the least occupancy of a wall
_BORDER = 0.3  # m of wall that is kept round the floor
_SPARE = 0.08  # m that a route leaves beside a robot which turns on the spot
_ROOMY = 0.4  # m more round the start and the goal, where a map has that much
_SEARCH_CELL = 0.1  # m
_LONGEST_ROUTE = 30.0  # m
_SHORTEST_ROUTE = 1.0  # m
_logger = logging.getLogger(__name__)


class Site(NamedTuple):
    """A `course`, and a `start` and a `goal` in it, each as x, y and heading."""

    course: Course
    start: Array
    goal: Array

    @property
    def bounds(self) -> tuple[Array, Array]:
        """The lower and the upper corner (2,) of its walls."""
        corners = self.course.boxes.reshape(-1, 2)
        return corners.min(axis=0), corners.max(axis=0)


def built_in_site() -> Site:
    """A hall of 16 by 7 m: clutter, a wall with a gap of 0.75 m, and a dead end before the goal."""
    outer = [(-0.15, -0.15, 16.15, 0), (-0.15, 7, 16.15, 7.15), (-0.15, 0, 0, 7), (16, 0, 16.15, 7)]
    crates = [(2.6, 5.6, 3.4, 6.3), (4.6, 0.6, 5.6, 1.2), (14.3, 0, 16, 0.9)]
    gap = [(7, 0, 7.15, 4.3), (7, 5.05, 7.15, 7)]
    # The short wall hides the far one, so the way looks open from outside.
    dead_end = [(9, 5.5, 13, 5.65), (9, 2.1, 13, 2.25), (12.85, 2.25, 13, 5.5)]
    screen = [(10.8, 3.4, 10.95, 5.5)]
    pillars = [
        *[(2.8, 3.7, 0.25), (2.9, 2.0, 0.15), (3.7, 4.8, 0.12), (4.1, 2.8, 0.2), (3.7, 1.0, 0.1)],
        *[(4.8, 4.1, 0.15), (4.9, 5.8, 0.3), (5.4, 2.1, 0.12), (5.9, 3.2, 0.2), (6.0, 5.4, 0.1)],
        *[(10.2, 0.6, 0.15), (12.0, 1.6, 0.15), (14.2, 5.3, 0.2), (14.3, 2.4, 0.12)],
    ]
    course = Course(pillars, [*outer, *crates, *gap, *dead_end, *screen])
    return Site(course, np.array([1.0, 3.5, 0.0]), np.array([14.8, 3.8, 0.0]))


def map_site(path: Path, radius: float) -> Site:
    """The map in the Nav2 file at `path`. Unknown cells, and all outside the map, are solid.

    The start and the goal are up to 30 m apart by the shortest route, in the largest space where
    a robot of this `radius` can turn.

    Raises:
        InputError: The file is bad, or has no room to drive in.
    """
    from scipy.ndimage import distance_transform_edt

    cells, resolution, (x, y, yaw) = read_map(path)
    if yaw:
        _logger.warning("%s: the origin's yaw is taken as 0, as by Nav2's costmaps", path)
    is_free = (cells != UNKNOWN) & (cells < _SOLID)
    no_room = InputError(
        f"{path}: has no {_SHORTEST_ROUTE:g} m of free floor that is {2 * (radius + _SPARE):.2f} m "
        "wide; check its resolution, negate and thresholds"
    )
    if not is_free.any():
        raise no_room
    rows, columns = (np.flatnonzero(is_free.any(axis=axis)) for axis in (1, 0))
    border = min(math.ceil(_BORDER / resolution), max(cells.shape))
    is_free = np.pad(is_free[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1], border)
    corner = np.array([x, y]) + resolution * (np.array([columns[0], rows[0]]) - border)

    stride = max(1, int(_SEARCH_CELL / resolution))
    room = resolution * (distance_transform_edt(is_free)[::stride, ::stride] - 0.5) - radius
    route = _long_route(room - _SPARE, stride * resolution)
    if len(route) * stride * resolution < _SHORTEST_ROUTE or len(route) < 2:
        raise no_room
    route = corner + resolution * (stride * route[:, ::-1] + 0.5)
    metre = min(math.ceil(1 / (stride * resolution)), len(route) - 1)
    start = np.append(route[0], _direction(route[metre] - route[0]))
    goal = np.append(route[-1], _direction(route[-1] - route[-1 - metre]))

    _, ys, xs = merge_cells(~is_free[None])
    boxes = corner + resolution * np.stack([xs, ys], axis=2)
    return Site(Course(boxes=boxes), start, goal)


def _direction(vector: Array) -> float:
    return math.atan2(vector[1], vector[0])


def _long_route(room: Array, cell: float) -> Array:
    """The rows and columns (k, 2) of a long route, through cells of side `cell` with `room`."""
    from scipy.ndimage import label
    from scipy.sparse.csgraph import dijkstra
    from sklearn.feature_extraction.image import grid_to_graph

    spaces, count = label(room > 0)
    if not count:
        return np.empty((0, 2))
    is_open = spaces == 1 + np.bincount(spaces.ravel())[1:].argmax()
    graph = grid_to_graph(*room.shape, mask=is_open).tocsr()
    room = room[is_open]
    is_roomy = room >= min(_ROOMY, np.median(room))
    start = (is_roomy * dijkstra(graph, indices=room.argmax())).argmax()
    steps, previous = dijkstra(graph, indices=start, return_predecessors=True)
    route = [(steps * is_roomy * (steps * cell <= _LONGEST_ROUTE)).argmax()]
    while route[-1] != start:
        route.append(previous[route[-1]])
    return np.argwhere(is_open)[route[::-1]]
