"""The nonconformity score: the scaled distance from a point to its k-th nearest particle."""

import numpy as np
from numba import prange

from capture_ros.arrays import Array, kernel, squared_norm, threaded_kernel, wrapped

_Turning = tuple[Array, Array] | None


@kernel
def _score_step(
    particles: Array,
    axes: Array,
    is_angle: Array,
    scales: Array,
    k: int,
    points: Array,
    turning: _Turning,
    step: int,
    out: Array,
) -> None:
    samples = len(out)
    nearest = np.full((k, samples), np.inf, particles.dtype)
    square = np.empty(samples, particles.dtype)
    weights = np.reciprocal(scales)
    for particle in range(particles.shape[1]):
        x = y = -1
        if turning is None:
            square[:] = 0
        else:
            (x, y), directions = turning
            for i in range(samples):
                dx = points[x, i] - particles[axes[x], particle, i]
                dy = points[y, i] - particles[axes[y], particle, i]
                cos = directions[step, 0, i]
                sin = directions[step, 1, i]
                along = (cos * dx + sin * dy) * weights[x, i]
                square[i] = squared_norm(along, (cos * dy - sin * dx) * weights[y, i])
        for axis in range(len(axes)):
            predicted = particles[axes[axis], particle]
            point = points[axis]
            weight = weights[axis]
            if is_angle[axes[axis]]:
                for i in range(samples):
                    square[i] += (wrapped(point[i] - predicted[i]) * weight[i]) ** 2
            elif axis != x and axis != y:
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
    particles: Array,
    axes: Array,
    is_angle: Array,
    scales: Array,
    k: int,
    points: Array,
    turning: _Turning = None,
) -> Array:
    """The score (T, n) of one point for each of T steps and n samples.

    Args:
        particles: (T, d, L, n): L particles of d states.
        axes: (c,). The configuration's indices in the state.
        is_angle: (d,). Whether each state wraps at ±π.
        scales: (T, c, n). Differences are divided by these.
        k: Which nearest particle counts, from 1 to L.
        points: (T, c, n).
        turning: Where regions turn, the places (2,) of x and y in the configuration, and the
            direction (T, 2, n) along which the scale of x lies.
    """
    scores = np.empty((len(points), points.shape[2]), particles.dtype)
    for step in prange(len(points)):
        _score_step(
            particles[step],
            axes,
            is_angle,
            scales[step],
            k,
            points[step],
            turning,
            step,
            scores[step],
        )
    return scores
