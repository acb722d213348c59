"""A planar obstacle course: what a laser measures in it, and whether a robot touches it."""

import math

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array, kernel
from capture_ros.world.outline import convex_outline, outline_distance, rotated


class Course:
    """Obstacles that stand still, in metres.

    Attributes:
        discs: (k, 3). Each one's x, y and radius.
        boxes: (k, 4). Each one's x and y of the lower corner, and then of the upper one.
    """

    def __init__(self, discs: ArrayLike = (), boxes: ArrayLike = ()) -> None:
        self.discs = np.array(discs, float, order="C").reshape(-1, 3)
        self.boxes = np.array(boxes, float, order="C").reshape(-1, 4)

    def ranges(self, pose: ArrayLike, angles: Array, range_max: float) -> Array:
        """What a laser at `pose` (x, y, heading) measures at `angles`; inf past `range_max`."""
        x, y, heading = np.asarray(pose, float)
        directions = heading + angles
        rays = np.cos(directions), np.sin(directions)
        ranges = _ranges(self.discs, self.boxes, x, y, *rays, float(range_max))
        return np.where(ranges <= range_max, ranges, np.inf)

    def clearance(self, pose: ArrayLike, footprint: ArrayLike) -> float:
        """How far the hull of `footprint` at `pose` is from any obstacle; 0 or less at a touch."""
        corners = convex_outline(footprint)
        return _clearance(self.discs, self.boxes, corners, *np.asarray(pose, float))


@kernel
def _box_distance(box: Array, x: float, y: float) -> float:
    return math.hypot(max(box[0] - x, x - box[2], 0.0), max(box[1] - y, y - box[3], 0.0))


@kernel
def _ranges(
    discs: Array, boxes: Array, x: float, y: float, cos: Array, sin: Array, reach: float
) -> Array:
    ranges = np.full(len(cos), np.inf)
    for disc in discs:
        dx = disc[0] - x
        dy = disc[1] - y
        outside = dx * dx + dy * dy - disc[2] ** 2
        for i in range(len(cos) if outside < reach * (reach + 2 * disc[2]) else 0):
            along = dx * cos[i] + dy * sin[i]
            if along > 0 and along * along > outside:
                ranges[i] = min(ranges[i], max(along - math.sqrt(along * along - outside), 0.0))
    per_x = 1 / cos
    per_y = 1 / sin
    for box in boxes:
        left, bottom, right, top = box[0] - x, box[1] - y, box[2] - x, box[3] - y
        for i in range(len(cos) if _box_distance(box, x, y) < reach else 0):
            across = left * per_x[i], right * per_x[i]
            up = bottom * per_y[i], top * per_y[i]
            enters = max(min(across), min(up), 0.0)
            if enters <= min(max(across), max(up)):
                ranges[i] = min(ranges[i], enters)
    return ranges


@kernel
def _clearance(
    discs: Array, boxes: Array, outline: Array, x: float, y: float, heading: float
) -> float:
    corners = np.empty_like(outline)
    radius = 0.0
    for i, (ahead, left) in enumerate(outline):
        dx, dy = rotated(ahead, left, math.cos(heading), math.sin(heading))
        corners[i] = x + dx, y + dy
        radius = max(radius, math.hypot(ahead, left))
    least = np.inf
    for disc in discs:
        if math.sqrt((disc[0] - x) ** 2 + (disc[1] - y) ** 2) - disc[2] - radius < least:
            least = min(least, outline_distance(corners, disc[0], disc[1]) - disc[2])
    for box in boxes:
        if _box_distance(box, x, y) - radius < least:
            least = min(least, _gap(corners, box))
    return least


@kernel
def _gap(corners: Array, box: Array) -> float:
    """The distance from a convex polygon to a box. It is 0 unless a side of one parts the two."""
    xs, ys = corners[:, 0], corners[:, 1]
    is_apart = xs.min() > box[2] or xs.max() < box[0] or ys.min() > box[3] or ys.max() < box[1]
    least = np.inf
    for i in range(len(corners)):
        out_x, out_y = ys[i] - ys[i - 1], xs[i - 1] - xs[i]
        deepest = box[0 if out_x > 0 else 2] * out_x + box[1 if out_y > 0 else 3] * out_y
        is_apart |= deepest > xs[i] * out_x + ys[i] * out_y
        least = min(least, _box_distance(box, xs[i], ys[i]))
    for i, j in np.ndindex(2, 2):
        least = min(least, outline_distance(corners, box[2 * i], box[2 * j + 1]))
    return least if is_apart else 0.0
