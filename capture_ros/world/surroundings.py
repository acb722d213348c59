"""What a robot has seen of the ground around it: the obstacles, and the space that is free."""

import math

import numpy as np

from capture_ros.arrays import Array, borrowing, kernel
from capture_ros.world.occupancy import OccupancyMap
from capture_ros.world.outline import outline_distance, rotated
from capture_ros.world.scan import Scan
from capture_ros.world.sight import Table, hidden, mark_seen, polar_table, read_scan

_FINEST_CELL = 0.04  # metres
_MOST_CELLS = 80  # from the robot to the edge of its memory
_MEMORY = 15.0  # metres of travel for which odometry is trusted to place what was seen
_STRIDE = 0.25  # metres; a shorter move may be the odometry's noise
_MAX_HIDDEN = 3000  # hits that are remembered while no sensor sees their place
BUCKETS = 48  # along each side

# Places in a snapshot's numbers. Each pose is x, y, and its heading's cosine and sine.
LEFT, BOTTOM, CELL, OLDEST, START, START_MARGIN, MAP, MAP_CELL = 0, 1, 2, 3, 4, 8, 9, 13

Snapshot = tuple[Array, Array, Array, Array, Array]
"""For kernels: the hits by bucket, where each bucket begins, the seen cells, a map, and numbers."""


class Surroundings:
    """Remembers scans in the fixed frame, within `reach` metres of a robot with these `corners`.

    A hit stays until a sensor sees its place again. Where the robot stood at first counts as seen,
    and so do `start_margin` metres around that.

    Attributes:
        views: What `read_scan` made of each sensor's latest scan, by the name of its frame.
        map: The occupancy map, if there is one.
        map_pose: Its frame's x, y and heading in the fixed frame.
    """

    def __init__(self, corners: Array, reach: float, start_margin: float) -> None:
        self._start_margin = start_margin
        self._corners = corners
        self._cell = max(_FINEST_CELL, reach / _MOST_CELLS)
        self._half = math.ceil(reach / self._cell)
        self._table = polar_table(self._half)
        self.map: OccupancyMap | None = None
        self.map_pose = np.zeros(3)
        self._no_map = np.full((1, 1), -1, np.int8), np.empty((0, 2))
        self.forget()

    def forget(self) -> None:
        """Drop all that scans have shown, as after a jump of the odometry."""
        self.views: dict[str, tuple[Array, Array, Array]] = {}
        self._seen = np.full((2 * self._half + 1,) * 2, -np.inf, np.float32)
        self._hits = np.empty((0, 3))  # x, y, and the travel when it was seen
        self._numbers = np.zeros(MAP_CELL + 1)
        self._corner = (0, 0)  # the first cell's column and row
        self._travel = 0.0
        self._milestone: Array | None = None

    def move_to(self, pose: Array) -> None:
        """Centre the memory on the robot's `pose`."""
        x, y, heading = pose.tolist()
        if self._milestone is None:
            self._milestone = pose
            start = x, y, math.cos(heading), math.sin(heading)
            self._numbers[START:MAP] = *start, self._start_margin
        elif (moved := math.hypot(x - self._milestone[0], y - self._milestone[1])) > _STRIDE:
            self._travel += moved
            self._milestone = pose
        else:
            return
        column, row = (math.floor(value / self._cell) - self._half for value in (x, y))
        self._seen = _shifted(self._seen, column - self._corner[0], row - self._corner[1])
        self._corner = column, row
        oldest = self._travel - _MEMORY
        self._numbers[:START] = column * self._cell, row * self._cell, self._cell, oldest

    def add(self, scan: Scan, pose: Array) -> bool:
        """Take a `scan` that was measured at the robot's `pose`. False if it has no reading."""
        beams = scan.angles, scan.ranges, scan.reaches, scan.range_max
        view = read_scan(beams, scan.mount, pose, self._corners, 2.5 * self._cell)
        self.views[scan.frame] = view
        memory = self._hits, self._seen, self._numbers
        self._hits, has_reading = _remember(*memory, *view, self._table, self._travel)
        return has_reading

    def snapshot(self) -> Snapshot:
        """All that is known now. It holds until the next call of any other method."""
        cells, surface = (self.map.cells, self.map.surface) if self.map else self._no_map
        frame = np.array([0.0, 0.0, 1.0, 0.0])
        if self.map:
            x, y, heading = self.map_pose.tolist()
            frame[:] = x, y, math.cos(heading), math.sin(heading)
            corner = complex(*self.map.origin) * complex(*frame[2:]) + complex(x, y)
            self._numbers[MAP:] = corner.real, corner.imag, *frame[2:], self.map.resolution
        points, starts = _bucketed(self._hits, surface, frame, self._numbers, len(self._seen))
        return points, starts, self._seen, cells, self._numbers


@kernel
def _shifted(seen: Array, columns: int, rows: int) -> Array:
    size = len(seen)
    moved = np.full_like(seen, -np.inf)
    for row in range(max(-rows, 0), min(size - rows, size)):
        target, source = moved[row, max(-columns, 0) :], seen[row + rows, max(columns, 0) :]
        for column in range(min(len(target), len(source))):
            target[column] = source[column]
    return moved


@kernel
def _remember(
    old: Array,
    seen: Array,
    numbers: Array,
    origin: Array,
    hits: Array,
    free: Array,
    table: Table,
    travel: float,
) -> tuple[Array, bool]:
    """The `old` hits that a view cannot see, and then its own; and whether it saw anything."""
    cell = numbers[CELL]
    column = math.floor((origin[0] - numbers[LEFT]) / cell)
    row = math.floor((origin[1] - numbers[BOTTOM]) / cell)
    mark_seen(seen, row, column, cell, free, table, travel)
    side = cell * len(seen)
    kept = np.empty((len(old) + len(hits), 3))
    count = 0
    for i, is_hidden in enumerate(hidden(old, origin, free)):
        if is_hidden and old[i, 2] >= numbers[OLDEST]:
            kept[count, 0], kept[count, 1], kept[count, 2] = old[i, 0], old[i, 1], old[i, 2]
            count += 1
    count = _thin(kept, count, numbers, side)
    for i in range(len(hits)):
        x, y = hits[i, 0], hits[i, 1]
        if 0 <= x - numbers[LEFT] < side and 0 <= y - numbers[BOTTOM] < side:
            kept[count, 0], kept[count, 1], kept[count, 2] = x, y, travel
            count += 1
    return kept[:count], free.max() >= 0


@kernel
def _thin(hits: Array, count: int, numbers: Array, side: float) -> int:
    """Keep only the latest of the first `count` `hits` in each small cell; return how many remain.

    The cells are the finest that leave few enough.
    """
    cell = numbers[CELL] / 2
    while True:
        size = int(side / cell) + 1
        taken = np.zeros(size * size // 64 + 1, np.int64)
        first = count
        for i in range(count - 1, -1, -1):
            column, row = (hits[i, 0] - numbers[LEFT]) / cell, (hits[i, 1] - numbers[BOTTOM]) / cell
            if 0 <= column < size and 0 <= row < size:
                word, bit = divmod(int(row) * size + int(column), 64)
                if not taken[word] >> bit & 1:
                    taken[word] |= 1 << bit
                    first -= 1
                    for axis in range(3):
                        hits[first, axis] = hits[i, axis]
        count -= first
        for i, axis in np.ndindex(count, 3):
            hits[i, axis] = hits[first + i, axis]
        if count <= _MAX_HIDDEN:
            return count
        cell *= 2


@kernel
def _bucketed(
    hits: Array, surface: Array, frame: Array, numbers: Array, cells: int
) -> tuple[Array, Array]:
    """The `hits`, and the near points of a map's `surface`, in the order of their buckets."""
    side = cells * numbers[CELL]
    left, bottom = numbers[LEFT], numbers[BOTTOM]
    x, y, cos, sin = frame
    middle = rotated(left + side / 2 - x, bottom + side / 2 - y, cos, -sin)
    first = np.searchsorted(surface[:, 1], middle[1] - 0.71 * side)
    last = np.searchsorted(surface[:, 1], middle[1] + 0.71 * side)
    points = np.empty((len(hits) + last - first, 2))
    for i in range(len(hits)):
        points[i, 0], points[i, 1] = hits[i, 0], hits[i, 1]
    for i in range(first, last):
        dx, dy = rotated(surface[i, 0], surface[i, 1], cos, sin)
        points[len(hits) + i - first, 0], points[len(hits) + i - first, 1] = x + dx, y + dy
    buckets = np.full(len(points), -1)
    starts = np.zeros(BUCKETS**2 + 2, np.int32)
    for i in range(len(points)):
        x, y = points[i, 0], points[i, 1]
        column, row = (x - left) * (BUCKETS / side), (y - bottom) * (BUCKETS / side)
        if 0 <= column < BUCKETS and 0 <= row < BUCKETS:
            buckets[i] = int(row) * BUCKETS + int(column)
            starts[buckets[i] + 2] += 1
    for i in range(1, len(starts)):
        starts[i] += starts[i - 1]
    ordered = np.empty((starts[-1], 2))
    for i, bucket in enumerate(buckets):
        if bucket >= 0:
            place = starts[bucket + 1]
            ordered[place, 0], ordered[place, 1] = points[i, 0], points[i, 1]
            starts[bucket + 1] += 1
    return ordered, starts


@borrowing
def bucket_range(snapshot: Snapshot, axis: int, middle: float, reach: float) -> tuple[int, int]:
    """The buckets along an `axis` of a `snapshot` that are within `reach` of `middle`."""
    _, _, seen, _, numbers = snapshot
    scale = BUCKETS / (len(seen) * numbers[CELL])
    middle -= numbers[LEFT + axis]
    first = min(max((middle - reach) * scale, 0.0), BUCKETS)
    return int(first), int(min(max((middle + reach) * scale + 1, 0.0), BUCKETS))


@borrowing
def is_free(snapshot: Snapshot, x: float, y: float) -> bool:
    """Whether a scan or the map of a `snapshot` has shown the place (`x`, `y`) to be free."""
    _, _, seen, _, numbers = snapshot
    column, row = (x - numbers[LEFT]) / numbers[CELL], (y - numbers[BOTTOM]) / numbers[CELL]
    if not (0 <= column < len(seen) and 0 <= row < len(seen)):
        return False
    mapped = map_cell(snapshot, x, y)
    return mapped == 0 if mapped >= 0 else seen[int(row), int(column)] >= numbers[OLDEST]


@borrowing
def map_cell(snapshot: Snapshot, x: float, y: float) -> int:
    """What the map of a `snapshot` says of (`x`, `y`): 0 if free, 1 if occupied, and else -1."""
    _, _, _, cells, numbers = snapshot
    if not numbers[MAP_CELL]:
        return -1
    dx, dy = rotated(x - numbers[MAP], y - numbers[MAP + 1], numbers[MAP + 2], -numbers[MAP + 3])
    column = int(min(max(dx / numbers[MAP_CELL] + 1, 0.0), cells.shape[1] - 1))
    row = int(min(max(dy / numbers[MAP_CELL] + 1, 0.0), cells.shape[0] - 1))
    return cells[row, column]


@borrowing
def stood_on(snapshot: Snapshot, corners: Array, x: float, y: float) -> bool:
    """Whether the robot with these `corners` covered (`x`, `y`) when the `snapshot`'s run began."""
    numbers = snapshot[4]
    dx, dy = x - numbers[START], y - numbers[START + 1]
    ahead, left = rotated(dx, dy, numbers[START + 2], -numbers[START + 3])
    return outline_distance(corners, ahead, left) <= numbers[START_MARGIN]
