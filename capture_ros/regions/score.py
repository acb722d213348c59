"""The nonconformity score: the scaled distance from a point to its k-th nearest particle."""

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
            predicted = particles[axes[axis], particle]
            point = points[axis]
            weight = weights[axis]
            if is_angle[axes[axis]]:
                for i in range(samples):
                    square[i] += (wrapped(point[i] - predicted[i]) * weight[i]) ** 2
            else:
                for i in range(samples):
                    square[i] += ((point[i] - predicted[i]) * weight[i]) ** 2
        for rank in range(k):  # an insertion sort with no branch, so that it vectorises
            ranked = nearest[rank]
            for i in range(samples):
                larger = max(ranked[i], square[i])
                ranked[i] = min(ranked[i], square[i])
                square[i] = larger
    for i in range(samples):
        out[i] = np.sqrt(nearest[k - 1, i])


@threaded_kernel
def kth_distances(
    particles: Array, axes: Array, is_angle: Array, scales: Array, k: int, points: Array
) -> Array:
    """The score (T, n) of one point for each of T steps and n samples.

    Args:
        particles: (T, d, L, n): L particles of d states.
        axes: (c,). The configuration's indices in the state.
        is_angle: (d,). Whether each state wraps at ±π.
        scales: (T, c, n). Differences are divided by these.
        k: Which nearest particle counts, from 1 to L.
        points: (T, c, n).
    """
    scores = np.empty((len(points), points.shape[2]), particles.dtype)
    for step in prange(len(points)):
        _score_step(particles[step], axes, is_angle, scales[step], k, points[step], scores[step])
    return scores
