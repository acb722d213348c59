"""The features by which the partition's trees group predictions."""

import numpy as np
from numba import prange

from capture_ros.arrays import Array, kernel, threaded_kernel, wrapped


@kernel
def abs_differences(first: Array, second: Array, is_angle: bool, out: Array) -> None:
    """Fill `out` (n,) with |`first` - `second`|, the short way round if `is_angle`."""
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
    _, size, samples = path.shape
    controls = actions.shape[1]
    change = np.empty(samples, np.float32)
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
            abs_differences(path[step + 1, state], path[step, state], is_angle[state], change)
            row = out[size + controls + state]
            for i in range(samples):
                row[i] = max(row[i], change[i])
    travel = out[-1]
    for axis, state in enumerate(axes):
        abs_differences(path[-1, state], path[0, state], is_angle[state], change)
        row = out[2 * size + controls + axis]
        for i in range(samples):
            row[i] = scales[axis, i]
            travel[i] += (change[i] / scales[axis, i]) ** 2
    for i in range(samples):
        travel[i] = np.sqrt(travel[i])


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
    out = np.empty((steps, feature_count(path.shape[1], controls, len(axes)), samples), np.float32)
    for index in prange(steps):
        step = np.int64(index)
        first = max(0, step + 1 - window)
        window_path = path[first : step + 2]
        window_actions = actions[first : step + 1]
        _step_features(window_path, window_actions, axes, is_angle, scales[step], out[step])
    return out
