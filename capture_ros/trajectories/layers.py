"""Wide layers of a network, compiled, with a unit in each lane.

One query has only ten paths, which would leave most lanes empty if each held a sample. This way, a
few rows run as fast as many. No row's result depends on the others, even in its rounding.
"""

from typing import Any

import numpy as np
from numba import uintp

from capture_ros.arrays import Array, clamp, inlined, kernel
from capture_ros.lanes import WIDTH, Lanes, fma, lane_table, load, store

LINEAR, RELU, SILU = range(3)


def as_panels(weights: Array, biases: Array) -> Array:
    """`weights` (in, out) over `biases` (out,), cut into panels (panels, in + 1, WIDTH).

    The last panel is filled up with zeros.
    """
    padded = np.pad(np.vstack([weights, biases]), [(0, 0), (0, -len(biases) % WIDTH)])
    panels = lane_table(padded.shape[1] // WIDTH, len(padded))
    panels[:] = padded.reshape(len(padded), -1, WIDTH).swapaxes(0, 1)
    return panels


@inlined
def _silu(value: Lanes) -> Lanes:
    """The exponential is (e^(x / 32))^32, from a series, which is quicker than `exp`."""
    x = clamp(value, 20)
    power = fma(x, -1 / 120 / 32**5, 1 / 24 / 32**4)
    for coefficient in (-1 / 6 / 32**3, 1 / 2 / 32**2, -1 / 32, 1.0):
        power = fma(power, x, coefficient)
    for _ in range(4):
        power *= power
    return value / fma(power, power, 1)


@inlined
def _activate(values: Array, activation: int, offsets: Any) -> None:
    for row in range(len(values)):
        for panel in range(values.shape[1]):
            total = load(values, (row, panel))
            if offsets is not None:
                total = total + load(offsets, (row, panel))
            total = _silu(total) if activation == SILU else max(total, 0)
            store(values, (row, panel), total)


@kernel
def layer(panels: Array, inputs: Array, activation: int, offsets: Any = None) -> Array:
    """One layer's outputs (n, out or more). All the arrays are contiguous float32.

    Args:
        panels: From `as_panels`.
        inputs: (n, in or more).
        activation: LINEAR, RELU or SILU.
        offsets: (n, panels, WIDTH), to add before RELU or SILU.
    """
    size = panels.shape[1] - 1
    last = len(inputs) - 1
    out = lane_table(len(inputs), len(panels))
    for panel in range(len(panels)):
        for row in range(0, last + 1, 5):  # five rows' sums fill the registers
            a = uintp(row)  # unsigned, so that numba tests for no negative index
            b = uintp(min(row + 1, last))
            c = uintp(min(row + 2, last))
            d = uintp(min(row + 3, last))
            e = uintp(min(row + 4, last))
            first = second = third = fourth = fifth = load(panels, (panel, size))
            for column in range(size):
                weights = load(panels, (panel, column))
                first = fma(weights, inputs[a, column], first)
                second = fma(weights, inputs[b, column], second)
                third = fma(weights, inputs[c, column], third)
                fourth = fma(weights, inputs[d, column], fourth)
                fifth = fma(weights, inputs[e, column], fifth)
            store(out, (a, panel), first)
            store(out, (b, panel), second)
            store(out, (c, panel), third)
            store(out, (d, panel), fourth)
            store(out, (e, panel), fifth)
    if activation != LINEAR:
        _activate(out, activation, offsets)
    return out.reshape(len(inputs), len(panels) * WIDTH)


@kernel
def evaluate(network: tuple[Array, ...], inputs: Array) -> Array:
    """The outputs (n, out or more) of a `network`'s panels, for float32 `inputs` (n, in)."""
    for index in range(len(network)):
        inputs = layer(network[index], inputs, SILU if index < len(network) - 1 else LINEAR)
    return inputs
