"""The nonconformity score: the scaled distance from a point to its k-th nearest particle.

Differences are taken in the particles' precision, and all that follows in single.
"""

import math

import numpy as np
from numba import prange

from capture_ros.arrays import Array, borrowing, kernel, threaded_kernel
from capture_ros.lanes import WIDTH, Lanes, aligned, broadcast, fma, load, offset, store

_Turning = tuple[Array, Array] | None


@borrowing
def _insert(nearest: Array, known: int, square: Lanes) -> None:
    """Sort a `square` among the `nearest`, after so many are `known`, with no branch."""
    for rank in range(min(known, len(nearest))):
        ranked = load(nearest, (rank,))
        store(nearest, (rank,), min(square, ranked))
        square = max(square, ranked)
    if known < len(nearest):
        store(nearest, (known,), square)


@kernel
def _score_lanes(
    particles: Array,
    axes: Array,
    is_angle: Array,
    scales: Array,
    k: int,
    points: Array,
    turning: _Turning,
    first: int,
    out: Array,
) -> None:
    nearest = aligned((k, WIDTH))
    weights = aligned((len(axes), WIDTH))
    for step in range(len(points)):
        for axis in range(len(axes)):
            store(weights, (axis,), 1 / load(scales, (step, axis, first)))
        for p in range(particles.shape[2]):
            x = y = -1
            square = broadcast(0)
            if turning is not None:
                x, y = turning[0]
                cos = load(turning[1], (step, 0, first))
                sin = load(turning[1], (step, 1, first))
                dx = offset(points, (step, x, first), particles, (step, axes[x], p, first), False)
                dy = offset(points, (step, y, first), particles, (step, axes[y], p, first), False)
                along = fma(cos, dx, sin * dy) * load(weights, (x,))
                across = fma(cos, dy, -sin * dx) * load(weights, (y,))
                square = fma(along, along, across * across)
            for axis, state in enumerate(axes):
                if axis != x and axis != y:
                    at = (step, state, p, first)
                    apart = offset(points, (step, axis, first), particles, at, is_angle[state])
                    apart *= load(weights, (axis,))
                    square = fma(apart, apart, square)
            _insert(nearest, p, square)
        store(out, (step, first), math.sqrt(load(nearest, (k - 1,))))


@threaded_kernel
def _scores(
    particles: Array,
    axes: Array,
    is_angle: Array,
    scales: Array,
    k: int,
    points: Array,
    turning: _Turning,
) -> Array:
    scores = aligned((len(points), points.shape[2]))
    for block in prange(-(-points.shape[2] // WIDTH)):
        first = int(np.int64(block)) * WIDTH
        _score_lanes(particles, axes, is_angle, scales, k, points, turning, first, scores)
    return scores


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
    particles = np.ascontiguousarray(particles)
    scales = np.ascontiguousarray(scales, np.float32)
    points = np.ascontiguousarray(points, particles.dtype)
    return _scores(particles, axes, is_angle, scales, k, points, turning)
