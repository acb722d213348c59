"""Adam along the principal axes of each matrix's gradients, as in SOAP (arXiv 2409.11321).

A stand-in must be far more exact than a learned model, which plain Adam is slow to make it.
"""

from collections.abc import Callable, Sequence

import numpy as np

from capture_ros.arrays import Array
from capture_ros.progress import tracked
from capture_ros.regions.learning.adam import descend

_REFRESH = 20  # iterations between updates of the axes
_MEMORY = 0.98


def descend_turned(
    matrices: Sequence[Array],
    gradient: Callable[[], Sequence[Array]],
    iterations: int,
    rate: float,
    label: str,
) -> None:
    """As `descend`, for float32 `matrices`, with their `gradient`, `iterations` and `rate`.

    Its progress bar has this `label`.
    """
    axes = [[np.eye(side, dtype=np.float32) for side in matrix.shape] for matrix in matrices]
    moments = [[1e-12 * side for side in pair] for pair in axes]
    steps = [np.zeros_like(matrix) for matrix in matrices]
    counter = iter(tracked(range(iterations), label))

    def turned_gradient() -> list[Array]:
        for matrix, step, (left, right) in zip(matrices, steps, axes, strict=True):
            matrix += left @ step @ right.T
            step[:] = 0
        count = next(counter)
        turned = []
        for slope, pair, own in zip(gradient(), axes, moments, strict=True):
            for side, oriented in enumerate((slope, slope.T)):
                if count % 2 == 0:
                    own[side] = _MEMORY * own[side] + oriented @ oriented.T
                if count % _REFRESH == 0:
                    pair[side] = _nearer_eigenvectors(own[side], pair[side])
            turned.append(pair[0].T @ slope @ pair[1])
        return turned

    descend(steps, turned_gradient, iterations, rate)
    next(counter, None)  # which ends the bar


def _nearer_eigenvectors(moments: Array, axes: Array) -> Array:
    """One step of subspace iteration. It keeps the order and signs, and so Adam's averages."""
    vectors, triangle = np.linalg.qr(moments @ axes + 1e-7 * moments.trace() * axes)
    return np.where(triangle.diagonal() < 0, -vectors, vectors)
