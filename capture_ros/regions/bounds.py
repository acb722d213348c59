"""Bounding boxes of regions.

A batch of boxes is (2, …, c): the lower corners and then the upper ones, in c dimensions.
"""

import math

import numpy as np

from capture_ros.arrays import Array, kernel, wrapped
from capture_ros.regions.space import Space


def upright(scales: Array, plane: tuple[int, ...], headings: Array | float) -> Array:
    """How far turned ellipses reach along each of the c dimensions: `scales` (c, …) as they lie.

    Their axes in the `plane`, if there is one, point at `headings` (…).
    """
    if not plane:
        return scales
    x, y = plane
    cos = np.cos(headings)
    sin = np.sin(headings)
    reach = scales.copy()
    reach[x] = np.hypot(cos * scales[x], sin * scales[y])
    reach[y] = np.hypot(sin * scales[x], cos * scales[y])
    return reach


def reach_boxes(
    particles: Array, scales: Array, is_angle: Array, k: int, thresholds: Array
) -> Array:
    """Boxes around the points whose score is within each kind's threshold, in any stratum.

    Args:
        particles: (n, L, c): L particles for each of n regions.
        scales: (n, c). The lengths by which the score divides.
        is_angle: (c,). An angle's interval stays in one piece, so it may pass ±π.
        k: The score is the distance to the k-th nearest particle.
        thresholds: (n, kinds).

    Returns:
        The boxes (2, kinds, n, c).
    """
    epsilon = 2.0**-23 if particles.itemsize == 4 else 2.0**-52
    values = particles.swapaxes(1, 2).astype(np.float64, "C")
    _gather_angles(values, is_angle)
    values.sort()
    scales = scales.astype(np.float64, "C")
    return _reach(values, scales, is_angle, k, np.ascontiguousarray(thresholds), epsilon)


def bounding_boxes(
    space: Space, particles: Array, scales: Array, is_angle: Array, k: int, thresholds: Array
) -> tuple[Array, Array]:
    """The lower and upper corners (n, c) of boxes around n regions in `space`; NaN if empty.

    `particles`, `scales`, `is_angle`, `k` and `thresholds` are as for `reach_boxes`.
    """
    boxes = reach_boxes(particles, scales, is_angle, k, thresholds)
    if is_angle.any():
        _unwrap_into(space, boxes, is_angle)
    return _enclose(space.clip_kinds(boxes))


def _unwrap_into(space: Space, boxes: Array, is_angle: Array) -> None:
    """Where a space bounds an angle, move its intervals by whole turns to lie within the bounds.

    Clipping would otherwise cut off the part of a region that is across ±π.
    """
    everything = np.full((2, len(space.kinds), 1, len(is_angle)), np.inf)
    everything[0] = -np.inf
    (space_lower,), (space_upper,) = _enclose(space.clip_kinds(everything))
    for axis in np.flatnonzero(is_angle & (np.isfinite(space_lower) | np.isfinite(space_upper))):
        lower, upper = boxes[..., axis]
        first_turn = np.ceil((space_lower[axis] - upper) / math.tau)
        last_turn = np.floor((space_upper[axis] - lower) / math.tau)
        lower += math.tau * first_turn
        upper += math.tau * last_turn


@kernel
def _gather_angles(particles: Array, is_angle: Array) -> None:
    """Move the angles among `particles` (n, c, L) by whole turns, to lie about their centre."""
    samples, size, count = particles.shape
    for axis in range(size):
        for i in range(samples if is_angle[axis] else 0):
            values = particles[i, axis]
            centre = values[0]
            for value in values:
                centre += wrapped(value - values[0]) / count
            for p in range(count):
                values[p] = wrapped(centre) + wrapped(values[p] - centre)


@kernel
def _reach(
    ordered: Array, scales: Array, is_angle: Array, k: int, thresholds: Array, epsilon: float
) -> Array:
    """`reach_boxes`, for particles (n, c, L) that are `ordered` along each dimension."""
    samples, size, _ = ordered.shape
    kinds = thresholds.shape[1]
    boxes = np.empty((2, kinds, samples, size))
    for i, axis in np.ndindex(samples, size):
        values = ordered[i, axis]
        for kind in range(kinds):
            radius = thresholds[i, kind] * scales[i, axis]
            # The score is rounded to the particles' precision, so the box is padded by as much.
            reach = radius * (1 + 2.0**-20) + 4 * epsilon * max(-values[0], values[-1])
            lower = values[k - 1] - reach
            upper = values[-k] + reach
            if is_angle[axis] and values[-1] - values[0] + 2 * radius >= math.tau:
                lower = -np.pi
                upper = np.pi
            boxes[0, kind, i, axis] = lower
            boxes[1, kind, i, axis] = upper
    return boxes


@kernel
def _enclose(boxes: Array) -> tuple[Array, Array]:
    """The corners (n, c) of one box around each sample's non-empty `boxes` (2, kinds, n, c)."""
    _, kinds, samples, size = boxes.shape
    lower = np.full((samples, size), np.nan)
    upper = lower.copy()
    for kind, i in np.ndindex(kinds, samples):
        empty = False
        for axis in range(size):
            empty |= boxes[0, kind, i, axis] > boxes[1, kind, i, axis]
        for axis in range(0 if empty else size):
            lower[i, axis] = np.fmin(lower[i, axis], boxes[0, kind, i, axis])
            upper[i, axis] = np.fmax(upper[i, axis], boxes[1, kind, i, axis])
    return lower, upper
