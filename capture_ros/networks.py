"""The layers of small neural networks, for kernels that keep a sample in each lane."""

from typing import Any

import numpy as np

from capture_ros.arrays import Array, borrowing
from capture_ros.lanes import Lanes, broadcast, fma, load, store


def smooth_relu(values: Array) -> tuple[Array, Array]:
    """max(`values`, 0) with a parabola for its corner, from -1 to 1; and the slope of that.

    A sharp corner would magnify rounding in training, so that a moved log got another network.
    """
    slopes = (0.5 * values + 0.5).clip(0, 1)
    return slopes * slopes + (values - 1).clip(min=0), slopes


@borrowing
def _finish(out: Array, row: int, total: Lanes, activate: bool) -> None:
    if activate:
        slope = min(max(fma(total, 0.5, 0.5), 0), 1)
        total = max(total, 1) + fma(slope, slope, -1)
    store(out, (row,), total)


@borrowing
def dense(weights: Array, inputs: Array, out: Array, activate: bool, offsets: Any = None) -> None:
    """Fill `out` with one layer's outputs. All the arrays are contiguous float32.

    Args:
        weights: (outputs, k + 1). The last column is the bias.
        inputs: (k or more, WIDTH).
        out: (outputs or more, WIDTH), apart from the inputs.
        activate: Whether to apply `smooth_relu`.
        offsets: (outputs or more, WIDTH), to add in place of the bias. The weights then have none.
    """
    last = len(weights) - 1
    size = weights.shape[1] - (offsets is None)
    for a in range(0, last + 1, 4):  # four rows at once, so that each load serves four products
        b = min(a + 1, last)
        c = min(a + 2, last)
        d = min(a + 3, last)
        first = _start(weights, offsets, a)
        second = _start(weights, offsets, b)
        third = _start(weights, offsets, c)
        fourth = _start(weights, offsets, d)
        for column in range(size):
            value = load(inputs, (column,))
            first = fma(value, weights[a, column], first)
            second = fma(value, weights[b, column], second)
            third = fma(value, weights[c, column], third)
            fourth = fma(value, weights[d, column], fourth)
        _finish(out, a, first, activate)
        _finish(out, b, second, activate)
        _finish(out, c, third, activate)
        _finish(out, d, fourth, activate)


@borrowing
def _start(weights: Array, offsets: Any, row: int) -> Lanes:
    if offsets is None:
        return broadcast(weights[row, -1])
    return load(offsets, (row,))


def with_bias(weights: Array) -> Array:
    """`weights` (…, k) as `dense` takes them, with a bias of zero."""
    return np.concatenate([weights, np.zeros((*weights.shape[:-1], 1))], axis=-1, dtype=np.float32)
