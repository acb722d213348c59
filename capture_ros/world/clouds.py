"""A point cloud, seen from above."""

import math

import numpy as np

from capture_ros.arrays import Array, kernel
from capture_ros.lanes import WIDTH, load, store
from capture_ros.world.outline import is_own

_DIRECTIONS = 720
_STAGGER = 3  # directions to each side whose floor counts too, as a lidar's rings are not in line
_FLAT = 1e-3  # metres


@kernel
def flatten(
    points: Array, mount: Array, lowest: float, highest: float, corners: Array
) -> tuple[Array, Array, Array]:
    """The angles, ranges and reaches of the scan that `Scan.from_points` describes.

    Args:
        points: (n, 3), in single precision.
        mount: (4, 4).
        lowest: The least height of an obstacle.
        highest: The most.
        corners: (k, 2). The robot's convex outline; it may be empty.
    """
    offsets = np.empty((4, len(points)), np.float32)  # x, y and height; and the direction
    is_flat = True
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        for axis in range(3):
            offsets[axis, i] = mount[axis, 0] * x + mount[axis, 1] * y + mount[axis, 2] * z
        is_flat &= not abs(z) > _FLAT
    for first in range(0, len(points), WIDTH):
        direction = math.atan2(load(offsets, (1, first)), load(offsets, (0, first)))
        store(offsets, (3, first), direction)
    own_reach = 0.0
    for x, y in corners:
        own_reach = max(own_reach, (x - mount[0, 3]) ** 2 + (y - mount[1, 3]) ** 2)
    step = 2 * np.pi / _DIRECTIONS
    angles = step * (np.arange(_DIRECTIONS) + 0.5) - np.pi
    nearest = np.full(_DIRECTIONS, np.inf)
    furthest = np.zeros(_DIRECTIONS)
    for i in range(len(points)):
        x, y, height = offsets[0, i], offsets[1, i], offsets[2, i] + mount[2, 3]
        square = x * x + y * y
        if not (0 < square < np.inf and (is_flat or height <= highest)):
            continue
        beam = min(max(int((offsets[3, i] + np.pi) / step), 0), _DIRECTIONS - 1)
        if height < lowest and not is_flat:
            furthest[beam] = max(furthest[beam], square)
        elif square < nearest[beam]:
            if square < own_reach and is_own(corners, x + mount[0, 3], y + mount[1, 3]):
                continue
            nearest[beam] = square
            angles[beam] = offsets[3, i]
    reaches = np.zeros(_DIRECTIONS)
    for beam in range(_DIRECTIONS):
        has_reading = nearest[beam] < np.inf or furthest[beam] > 0
        nearest[beam] = math.sqrt(nearest[beam]) if has_reading else np.nan
        for other in range(beam - _STAGGER, beam + _STAGGER + 1):
            reaches[beam] = max(reaches[beam], furthest[other % _DIRECTIONS])
        reaches[beam] = math.sqrt(reaches[beam])
    return angles, nearest, reaches
