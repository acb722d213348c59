"""The distance from a box, in scaled units, along each rollout. A point is a box with no width."""

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array, inlined, kernel, wrapped


def box_table(
    axes: ArrayLike,
    origins: ArrayLike,
    inverse_scales: Array,
    is_angle: ArrayLike = False,
    below: ArrayLike = 0.0,
    above: ArrayLike = 0.0,
) -> Array:
    """A box as the kernels take it: (k, 6). Each argument is (k,), or one number for all.

    Args:
        axes: Where each of its dimensions stands among the values.
        origins: A point in the box. Offsets from it are taken before any rounding to float32.
        inverse_scales: What each distance is multiplied by.
        is_angle: Whether the offset wraps at ±π.
        below: How far the box reaches below the origin.
        above: How far it reaches above.
    """
    columns = np.broadcast_arrays(axes, origins, inverse_scales, is_angle, below, above)
    return np.column_stack(columns).astype(np.float64)


@inlined
def _add_squares(values: Array, step: int, box: Array, squares: Array) -> None:
    """Add the squared distance from the `box` of each sample's `values` at a `step`."""
    for row in range(len(box)):
        axis = np.uint64(box[row, 0])
        origin = values.dtype.type(box[row, 1])
        inverse_scale = np.float32(box[row, 2])
        is_angle = box[row, 3] != 0
        lower = np.float32(-box[row, 4])
        upper = np.float32(box[row, 5])
        for i in range(len(squares)):
            offset = np.float32(values[step, axis, i] - origin)
            offset = wrapped(offset) if is_angle else offset
            outside = inverse_scale * (offset - min(max(offset, lower), upper))
            squares[i] += outside * outside


@kernel
def path_distances(path: Array, box: Array, running: float, final: float) -> Array:
    """The cost (n,) of the distance of each `path` (T + 1, d, n) from a `box`.

    It is `running` times the mean over the states after the first, and `final` times the last.
    """
    steps = len(path) - 1
    totals = np.zeros(path.shape[2], np.float32)
    squares = np.zeros(path.shape[2], np.float32)
    for step in range(1 if running else steps, steps + 1):
        _add_squares(path, step, box, squares)
        weight = np.float32(running / steps + (final if step == steps else 0.0))
        for i in range(len(totals)):
            totals[i] += weight * np.sqrt(squares[i])
            squares[i] = 0
    return totals


@kernel
def mean_squares(values: Array, box: Array, weight: float) -> Array:
    """`weight` times the mean squared distance (n,) of `values` (T, m, n) from a `box`."""
    totals = np.zeros(values.shape[2], np.float32)
    for step in range(len(values)):
        _add_squares(values, step, box, totals)
    totals *= np.float32(weight / len(values))
    return totals
