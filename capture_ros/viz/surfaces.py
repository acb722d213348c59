"""The outer surface of overlapping boxes.

A translucent solid needs it: with the faces inside drawn too, the layers add up to an opaque one.
"""

import numpy as np

from capture_ros.arrays import Array
from capture_ros.world.occupancy import merge_cells

_TWO_TRIANGLES = np.array([[0, 0], [1, 0], [1, 1], [0, 0], [1, 1], [0, 1]])


def union_surface(lower: Array, upper: Array) -> Array:
    """Outward triangles (k, 3, 3) of the union of boxes from `lower` to `upper` (n, 3)."""
    sides = [_upper_side(lower, upper, axis) for axis in range(3)]
    # The lower sides are the upper ones of the mirror image, in which corners run the other way.
    sides += [-_upper_side(-upper, -lower, axis)[:, ::-1] for axis in range(3)]
    return np.concatenate(sides)


def _upper_side(lower: Array, upper: Array, axis: int) -> Array:
    """Triangles on each box's upper face along `axis`, where no other box covers it."""
    first = (axis + 1) % 3
    second = (axis + 2) % 3
    row_cuts, in_rows = _intervals(lower[:, first], upper[:, first])
    column_cuts, in_columns = _intervals(lower[:, second], upper[:, second])
    faces = in_rows[:, :, None] & in_columns[:, None, :]  # (box, row, column)
    levels = upper[:, [axis]]
    passes_through = (lower[:, axis] <= levels) & (levels < upper[:, axis])  # (face, box)
    flush_and_earlier = np.tril(levels == upper[:, axis], -1)
    covers = (passes_through | flush_and_earlier).astype(np.float32)
    covered = np.tensordot(covers, faces.astype(np.float32), 1) > 0
    owners, rows, columns = merge_cells(faces & ~covered)
    corners = np.empty((len(owners), 6, 3))
    corners[..., axis] = levels[owners]
    corners[..., first] = row_cuts[rows[:, _TWO_TRIANGLES[:, 0]]]
    corners[..., second] = column_cuts[columns[:, _TWO_TRIANGLES[:, 1]]]
    return corners.reshape(-1, 3, 3)


def _intervals(lower: Array, upper: Array) -> tuple[Array, Array]:
    """The cuts (m + 1,) at every end of ranges (n,), and which intervals each range has: (n, m)."""
    cuts = np.unique([lower, upper])
    return cuts, (lower[:, None] <= cuts[:-1]) & (cuts[1:] <= upper[:, None])
