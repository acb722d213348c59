"""What one scan shows: its hits, and how far it saw free space in each direction."""

import math
from functools import cache

import numpy as np

from capture_ros.arrays import Array, inlined, kernel
from capture_ros.lanes import WIDTH, load, store
from capture_ros.world.outline import is_own, outline_distance, rotated

Beams = tuple[Array, Array, Array, float]
Table = tuple[Array, Array, Array]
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
    mount_cos, mount_sin = math.cos(mount[2]), math.sin(mount[2])
    rays = np.empty((2, len(angles)), np.float32)
    for first in range(0, len(angles), WIDTH):
        store(rays, (0, first), math.cos(load(angles, (first,))))
        store(rays, (1, first), math.sin(load(angles, (first,))))
    for i, distance in enumerate(ranges):
        angle = angles[i] + mount[2]
        if math.isnan(distance):
            continue
        if distance > range_max or distance == np.inf:
            distance = max(reaches[i] - doubt, 0.0)
        else:
            ahead, left = rotated(rays[0, i], rays[1, i], mount_cos, mount_sin)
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
    """The cells within `half` cells of a middle one, by bearing and then by distance.

    Returns:
        Each one's column and row (k, 2), from the middle; its distance; and where each bearing's
        cells begin.
    """
    y, x = np.mgrid[-half : half + 1, -half : half + 1].reshape(2, -1)
    bearings = np.floor(np.arctan2(y, x) * BEARINGS / (2 * np.pi)) % BEARINGS
    distances = np.hypot(x, y).astype(np.float32)
    order = np.lexsort((distances, bearings))
    starts = np.searchsorted(bearings[order], np.arange(BEARINGS + 1))
    return np.column_stack([x, y])[order].astype(np.int8), distances[order], starts


@kernel
def mark_seen(
    seen: Array, row: int, column: int, cell: float, free: Array, table: Table, mark: float
) -> None:
    """Give the `mark` to each cell of `seen` that a sensor at this `row` and `column` saw.

    A `cell`'s side and the `free` ranges are in metres. `table` is the `polar_table`.
    """
    offsets, distances, starts = table
    size = np.uint64(len(seen))
    for index in range(BEARINGS):
        limit = np.float32(free[index] / cell + 1 if free[index] >= 0 else -1)
        for i in range(np.uint64(starts[index]), np.uint64(starts[index + 1])):
            if distances[i] > limit:
                break
            x, y = np.uint64(column + offsets[i, 0]), np.uint64(row + offsets[i, 1])
            if x < size and y < size:  # a negative one is very large
                seen[y, x] = mark


@kernel
def hidden(points: Array, origin: Array, free: Array) -> Array:
    """Whether a sensor at `origin`, with these `free` ranges, cannot see each of the `points`."""
    offsets = np.empty((3, len(points)), np.float32)
    for i in range(len(points)):
        offsets[0, i], offsets[1, i] = points[i, 0] - origin[0], points[i, 1] - origin[1]
    for first in range(0, len(points), WIDTH):
        store(offsets, (2, first), math.atan2(load(offsets, (1, first)), load(offsets, (0, first))))
    is_hidden = np.empty(len(points), np.bool_)
    for i in range(len(points)):
        limit = free[bearing(offsets[2, i])]
        square = offsets[0, i] ** 2 + offsets[1, i] ** 2
        is_hidden[i] = (limit < 0) | (square > (limit + _SAME_SURFACE) ** 2)
    return is_hidden
