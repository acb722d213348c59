"""The mean and the spread of clouds of particles."""

import math

import numpy as np
from numba import prange

from capture_ros.arrays import Array, borrowing, inlined, kernel, threaded_kernel
from capture_ros.lanes import WIDTH, Lanes, aligned, broadcast, fma, load, offset, store, where

_TINY = 1e-18  # whose square is still a number in single precision


@kernel
def _mean_lanes(particles: Array, is_angle: Array, first: int, path: Array) -> None:
    """Each is found around the first particle, which serves angles and far states alike."""
    steps, size, count, samples = particles.shape
    shift = aligned((WIDTH,))
    for step, state in np.ndindex(steps, size):
        origin = (step, state, 0, first)
        wraps = bool(is_angle[state])
        total = broadcast(0)
        for p in range(1, count):
            total += offset(particles, (step, state, p, first), particles, origin, wraps)
        store(shift, (0,), total / count)
        for i in range(min(WIDTH, samples - first)):
            lane = np.uintp(first + i)
            path[step + 1, state, lane] = particles[step, state, 0, lane] + shift[i]


@threaded_kernel
def mean_path(starts: Array, particles: Array, is_angle: Array) -> Array:
    """The `starts` (d, n), and then the means of `particles` (T, d, L, n): (T + 1, d, n).

    `is_angle` (d,) marks the states that wrap.
    """
    steps, size, _, samples = particles.shape
    path = aligned((steps + 1, size, samples), particles.dtype)
    for state, i in np.ndindex(size, samples):
        path[0, state, i] = starts[state, i]
    for block in prange(-(-samples // WIDTH)):
        _mean_lanes(particles, is_angle, int(np.int64(block)) * WIDTH, path)
    return path


@borrowing
def _covariance(
    particles: Array, path: Array, step: int, x: int, y: int, is_angle: bool, first: int
) -> Lanes:
    """Of two states, which are the same one if they are angles."""
    total = broadcast(0)
    for p in range(particles.shape[2]):
        one = offset(particles, (step, x, p, first), path, (step + 1, x, first), is_angle)
        other = one
        if x != y:
            other = offset(particles, (step, y, p, first), path, (step + 1, y, first), False)
        total = fma(one, other, total)
    return total * (1 / particles.shape[2])


@inlined
def _principal_axes(along: Lanes, across: Lanes, both: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """From two variances and a covariance: the largest, the least, and the former's direction."""
    total = along + across
    excess = 0.5 * (along - across) / total
    both = both / total
    radius = math.sqrt(fma(excess, excess, both * both))
    longest = 0.5 + radius
    shortest = ((along / total) * (across / total) - both * both) / longest
    cos = where(excess < 0, abs(both), radius + excess + _TINY)
    sin = where(excess < 0, where(both < 0, excess - radius, radius - excess), both)
    inverse = 1 / math.sqrt(fma(cos, cos, sin * sin))
    return longest * total, shortest * total, cos * inverse, sin * inverse


@kernel
def _shape_lanes(
    clouds: tuple[Array, Array],
    axes: Array,
    is_angle: Array,
    plane: Array,
    rms_error: Array,
    limits: tuple[float, float],
    first: int,
    scales: Array,
    directions: Array,
) -> None:
    particles, path = clouds
    floor, cap = limits
    for step in range(len(particles)):
        known = min(step, len(rms_error) - 1)
        for axis, state in enumerate(axes):
            variance = _covariance(particles, path, step, state, state, is_angle[state], first)
            least = max(floor * rms_error[known, axis], _TINY)
            store(scales, (step, axis, first), variance + least * least)
        if len(plane):
            x, y = plane
            both = _covariance(particles, path, step, axes[x], axes[y], False, first)
            along = load(scales, (step, x, first))
            across = load(scales, (step, y, first))
            longest, shortest, cos, sin = _principal_axes(along, across, both)
            least = max(floor * min(rms_error[known, x], rms_error[known, y]), _TINY)
            store(scales, (step, x, first), longest)
            store(scales, (step, y, first), max(shortest, least * least))
            store(directions, (step, 0, first), cos)
            store(directions, (step, 1, first), sin)
        for axis in range(len(axes)):
            scale = math.sqrt(load(scales, (step, axis, first)))
            store(scales, (step, axis, first), min(cap * rms_error[known, axis], scale))


@threaded_kernel
def cloud_shapes(
    particles: Array,
    path: Array,
    axes: Array,
    is_angle: Array,
    plane: Array,
    rms_error: Array,
    floor: float,
    cap: float,
) -> tuple[Array, Array]:
    """The scales (T, c, n) and directions (T, 2 or 0, n) that `Forecast.shapes` describes.

    Args:
        particles: (T, d, L, n).
        path: (T + 1, d, n). The start, and then their means.
        axes: (c,). The configuration's indices in the state.
        is_angle: (d,).
        plane: Where x and y stand in the configuration, if regions turn; or empty.
        rms_error: (H, c). Later steps take the last.
        floor: The least scale, as a fraction of that error.
        cap: The greatest, likewise.
    """
    steps, _, _, samples = particles.shape
    scales = aligned((steps, len(axes), samples))
    directions = aligned((steps, len(plane), samples))
    for block in prange(-(-samples // WIDTH)):
        first = int(np.int64(block)) * WIDTH
        clouds = particles, path
        limits = floor, cap
        _shape_lanes(clouds, axes, is_angle, plane, rms_error, limits, first, scales, directions)
    return scales, directions
