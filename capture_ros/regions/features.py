"""The features by which a tree sorts predictions."""

import numpy as np
from numba import prange

from capture_ros.arrays import Array, kernel, threaded_kernel, wrapped


@kernel
def gaps(first: Array, second: Array, is_angle: bool, out: Array) -> None:
    """Fill `out` (n,) with the sizes of the differences."""
    if is_angle:
        for i in range(len(out)):
            out[i] = abs(wrapped(first[i] - second[i]))
    else:
        for i in range(len(out)):
            out[i] = abs(first[i] - second[i])


@kernel
def _step_features(
    path: Array, actions: Array, axes: Array, is_angle: Array, scales: Array, out: Array
) -> None:
    """Features of the last step of `path` (h + 1, d, n), which begins at the window's start."""
    size, samples, controls = path.shape[1], path.shape[2], actions.shape[1]
    gap = np.empty(samples, np.float32)
    out[:] = 0
    for state in range(size):
        for i in range(samples):
            out[state, i] = wrapped(path[0, state, i]) if is_angle[state] else path[0, state, i]
    for step in range(len(actions)):
        for control in range(controls):
            row = out[size + control]
            for i in range(samples):
                row[i] = max(row[i], abs(actions[step, control, i]))
        for state in range(size):
            gaps(path[step + 1, state], path[step, state], is_angle[state], gap)
            row = out[size + controls + state]
            for i in range(samples):
                row[i] = max(row[i], gap[i])
    travel = out[-1]
    for axis in range(len(axes)):
        gaps(path[-1, axes[axis]], path[0, axes[axis]], is_angle[axes[axis]], gap)
        row = out[2 * size + controls + axis]
        for i in range(samples):
            row[i] = scales[axis, i]
            travel[i] += (gap[i] / scales[axis, i]) ** 2
    for i in range(samples):
        travel[i] = np.sqrt(travel[i])


@kernel
def feature_count(states: int, actions: int, configuration: int) -> int:
    """How many features a system of these sizes has."""
    return 2 * states + actions + configuration + 1


@threaded_kernel
def window_features(
    path: Array, actions: Array, axes: Array, is_angle: Array, scales: Array, window: int
) -> Array:
    """See `Forecast.features`."""
    steps, controls, samples = actions.shape
    out = np.empty((steps, feature_count(path.shape[1], controls, len(axes)), samples), np.float32)
    for index in prange(steps):
        step = np.int64(index)
        first = max(0, step + 1 - window)
        since, so_far = path[first : step + 2], actions[first : step + 1]
        _step_features(since, so_far, axes, is_angle, scales[step], out[step])
    return out
