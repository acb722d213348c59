"""Adam, for the learned model's few thousand parameters. Fitting regions needs no torch."""

from collections.abc import Callable, Sequence

import numpy as np

from capture_ros.arrays import Array

_WARM_UP = 0.1  # of the iterations


def descend(
    parameters: Sequence[Array],
    gradient: Callable[[], Sequence[Array]],
    iterations: int,
    rate: float,
) -> None:
    """Move `parameters` in place, down a minibatch's `gradient`, for so many `iterations`.

    The step size rises to `rate`, and then falls to nothing along a cosine.
    """
    ends = np.cumsum([parameter.size for parameter in parameters])
    mean, square = np.zeros((2, ends[-1]), np.float32)
    for count in range(1, iterations + 1):
        flat = np.concatenate([slope.ravel() for slope in gradient()])
        if not np.isfinite(flat).all():
            continue
        mean += 0.1 * (flat - mean)
        square += 0.01 * (flat**2 - square)
        progress = count / iterations
        size = rate * min(progress / _WARM_UP, 1) * (1 + np.cos(np.pi * progress)) / 2
        step = size * mean / (1 - 0.9**count) / (np.sqrt(square / (1 - 0.99**count)) + 1e-8)
        for parameter, end in zip(parameters, ends, strict=True):
            parameter -= step[end - parameter.size : end].reshape(parameter.shape)
