"""The score: the scaled distance from a configuration to its k-th nearest particle."""

import numpy as np
from numba import prange

from capture_ros.arrays import Array, kernel, threaded_kernel, wrapped


@kernel
def _score_step(
    particles: Array, axes: Array, is_angle: Array, scales: Array, k: int, points: Array, out: Array
) -> None:
    samples = len(out)
    nearest = np.full((k, samples), np.inf, particles.dtype)
    square = np.empty(samples, particles.dtype)
    weights = np.reciprocal(scales)
    for particle in range(particles.shape[1]):
        square[:] = 0
        for axis in range(len(axes)):
            own, other, weight = particles[axes[axis], particle], points[axis], weights[axis]
            if is_angle[axes[axis]]:
                for i in range(samples):
                    square[i] += (wrapped(other[i] - own[i]) * weight[i]) ** 2
            else:
                for i in range(samples):
                    square[i] += ((other[i] - own[i]) * weight[i]) ** 2
        for place in range(k):  # an insertion sort with no branch, so that it vectorises
            held = nearest[place]
            for i in range(samples):
                held[i], square[i] = min(held[i], square[i]), max(held[i], square[i])
    for i in range(samples):
        out[i] = np.sqrt(nearest[k - 1, i])


@threaded_kernel
def kth_distances(
    particles: Array, axes: Array, is_angle: Array, scales: Array, k: int, points: Array
) -> Array:
    """Scores (T, n) of `points` (T, c, n) against `particles` (T, d, L, n).

    `axes` (c,) picks the configuration from the state. Differences are divided by
    `scales` (T, c, n).
    """
    scores = np.empty((len(points), points.shape[2]), particles.dtype)
    for step in prange(len(points)):
        _score_step(particles[step], axes, is_angle, scales[step], k, points[step], scores[step])
    return scores
