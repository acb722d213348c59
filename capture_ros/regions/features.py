"""The features by which the partition's trees group predictions."""

import math

import numpy as np
from numba import prange

from capture_ros.arrays import Array, kernel, threaded_kernel
from capture_ros.lanes import WIDTH, aligned, broadcast, fma, load, offset, store, wrapped_lanes


@kernel
def _feature_lanes(
    path: Array,
    actions: Array,
    axes: Array,
    is_angle: Array,
    scales: Array,
    window: int,
    first: int,
    out: Array,
) -> None:
    steps, controls, _ = actions.shape
    size = len(is_angle)
    recent = aligned((controls + size, window, WIDTH))  # the sizes of the actions and the changes
    for step in range(steps):
        start = max(0, step + 1 - window)
        slot = step % window
        for state in range(size):
            value = load(path, (start, state, first))
            store(out, (step, state, first), wrapped_lanes(value) if is_angle[state] else value)
            after = (step + 1, state, first)
            change = offset(path, after, path, (step, state, first), is_angle[state])
            store(recent, (controls + state, slot), abs(change))
        for control in range(controls):
            store(recent, (control, slot), abs(load(actions, (step, control, first))))
        for row in range(len(recent)):
            largest = broadcast(0)
            for earlier in range(step + 1 - start):
                largest = max(load(recent, (row, earlier)), largest)
            store(out, (step, size + row, first), largest)
        square = broadcast(0)
        for axis, state in enumerate(axes):
            scale = load(scales, (step, axis, first))
            after = (step + 1, state, first)
            travel = offset(path, after, path, (start, state, first), is_angle[state]) / scale
            square = fma(travel, travel, square)
            store(out, (step, 2 * size + controls + axis, first), scale)
        store(out, (step, out.shape[1] - 1, first), math.sqrt(square))


@kernel
def feature_count(states: int, actions: int, configuration: int) -> int:
    """How many features there are for so many `states`, `actions` and `configuration` names."""
    return 2 * states + actions + configuration + 1


@threaded_kernel
def window_features(
    path: Array, actions: Array, axes: Array, is_angle: Array, scales: Array, window: int
) -> Array:
    """The features (T, F, n) of T steps of n samples, as `Forecast.features` lists them.

    Args:
        path: (T + 1, d, n). The start, and then the particles' means.
        actions: (T, m, n).
        axes: (c,). The configuration's indices in the state.
        is_angle: (d,).
        scales: (T, c, n).
        window: Each step's features look back over at most this many steps.
    """
    steps, controls, samples = actions.shape
    out = aligned((steps, feature_count(path.shape[1], controls, len(axes)), samples))
    for block in prange(-(-samples // WIDTH)):
        first = int(np.int64(block)) * WIDTH
        _feature_lanes(path, actions, axes, is_angle, scales, window, first, out)
    return out
