"""What one scan shows: its hits, and how far it saw free space in each direction."""

import math
from functools import cache

import numpy as np

from capture_ros.arrays import Array, inlined, kernel
from capture_ros.world.outline import is_own, outline_distance, rotated

Beams = tuple[Array, Array, Array, float]
Table = tuple[Array, Array]
BEARINGS = 720  # directions in the fixed frame
_BRIDGED = 0.1  # radians between two readings, across which space counts as seen
_MOST_BRIDGED = 0.8  # the same, for a sensor whose beams are that far apart
_SAME_SURFACE = 0.05  # metres behind a new hit, within which it replaces an old one


@inlined
def bearing(angle: float) -> int:
    """Which of the BEARINGS an `angle` is in."""
    return math.floor(angle * (BEARINGS / (2 * np.pi))) % BEARINGS


@kernel
def read_scan(
    beams: Beams, mount: Array, pose: Array, corners: Array, doubt: float
) -> tuple[Array, Array, Array]:
    """Put a scan in the fixed frame.

    Args:
        beams: Its angles, ranges and reaches (n,), and its `range_max`.
        mount: Its sensor's pose on the robot.
        pose: The robot's, when it was measured.
        corners: The robot's convex outline. What is too close to measure lies on it.
        doubt: Metres that are taken off the reach of a beam with no hit.

    Returns:
        The sensor's x and y; the hits (k, 2); and the free range at each bearing, or -1 if unseen.
    """
    angles, ranges, reaches, range_max = beams
    cos, sin = math.cos(pose[2]), math.sin(pose[2])
    origin = np.array(rotated(mount[0], mount[1], cos, sin)) + pose[:2]
    radius = math.sqrt((corners**2).sum(axis=1).max())
    hits = np.empty((len(angles), 2))
    count = 0
    free = np.full(BEARINGS, -1.0)
    for i, distance in enumerate(ranges):
        angle = angles[i] + mount[2]
        if math.isnan(distance):
            continue
        if distance > range_max or distance == np.inf:
            distance = max(reaches[i] - doubt, 0.0)
        else:
            ahead, left = math.cos(angle), math.sin(angle)
            if distance < 0:
                distance = _way_out(corners, mount[0], mount[1], ahead, left)
            x, y = mount[0] + distance * ahead, mount[1] + distance * left
            if x * x + y * y < radius**2 and is_own(corners, x, y):
                continue
            x, y = rotated(x, y, cos, sin)
            hits[count, 0], hits[count, 1] = pose[0] + x, pose[1] + y
            count += 1
        index = bearing(angle + pose[2])
        free[index] = distance if free[index] < 0 else min(free[index], distance)
    spacing = np.ptp(angles) / (len(angles) - 1) if len(angles) > 1 else 0.0
    _bridge(free, bearing(min(max(1.5 * spacing, _BRIDGED), _MOST_BRIDGED)) + 1)
    return origin, hits[:count], free


@kernel
def _way_out(corners: Array, x: float, y: float, ahead: float, left: float) -> float:
    """How far a beam from (`x`, `y`) runs inside the outline."""
    distance = 0.0
    for _ in range(20):
        distance -= min(outline_distance(corners, x + distance * ahead, y + distance * left), 0.0)
    return distance


@kernel
def _bridge(free: Array, widest: int) -> None:
    """Fill each gap in `free` that is at most `widest` with the nearer of its two sides."""
    known = np.flatnonzero(free >= 0)
    for i, end in enumerate(known):
        gap = (end - known[i - 1]) % BEARINGS
        for back in range(1, gap if gap <= widest else 0):
            free[end - back] = min(free[end], free[known[i - 1]])


@cache
def polar_table(half: int) -> Table:
    """The bearing and the distance of each cell that is within `half` cells of a middle one."""
    y, x = np.mgrid[-half : half + 1, -half : half + 1]
    bearings = np.floor(np.arctan2(y, x) * BEARINGS / (2 * np.pi)) % BEARINGS
    return bearings.astype(np.uint16), np.hypot(x, y).astype(np.float32)


@kernel
def mark_seen(
    seen: Array, row: int, column: int, cell: float, free: Array, table: Table, mark: float
) -> None:
    """Give the `mark` to each cell of `seen` that a sensor at this `row` and `column` saw.

    A `cell`'s side and the `free` ranges are in metres. `table` is the `polar_table`.
    """
    bearings, distances = table
    half = len(bearings) // 2
    limits = np.empty(BEARINGS, np.float32)
    for index in range(BEARINGS):
        limits[index] = free[index] / cell + 1 if free[index] >= 0 else -1
    first, last = max(column - half, 0), min(column + half + 1, seen.shape[1])
    for y in range(max(row - half, 0), min(row + half + 1, len(seen)) if first < last else 0):
        cells = seen[y, first:last]
        towards = bearings[y - row + half, first - column + half :]
        away = distances[y - row + half, first - column + half :]
        for x in range(len(cells)):
            cells[x] = max(cells[x], np.float32(mark) if away[x] <= limits[towards[x]] else -np.inf)


@kernel
def is_hidden(x: float, y: float, free: Array) -> bool:
    """Whether a sensor with these `free` ranges cannot see the place (`x`, `y`) from itself."""
    limit = free[bearing(math.atan2(y, x))]
    return limit < 0 or x * x + y * y > (limit + _SAME_SURFACE) ** 2
