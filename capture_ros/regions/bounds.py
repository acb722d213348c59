"""Boxes around regions. A batch of boxes is (2, …, c): the lower corners, and the upper ones."""

import numpy as np

from capture_ros.arrays import Array, kernel, wrapped
from capture_ros.regions.space import Space


def reach_boxes(
    particles: Array, scales: Array, is_angle: Array, k: int, thresholds: Array
) -> Array:
    """Boxes (2, kinds, n, c) around the points within `thresholds` (n, kinds), in any stratum.

    `particles` are (n, L, c), and `scales` (n, c). An angle's interval stays in one piece, so it
    may pass ±π.
    """
    epsilon = 2.0**-23 if particles.itemsize == 4 else 2.0**-52
    particles, scales = particles.astype(np.float64, "C"), scales.astype(np.float64, "C")
    return _reach(particles, scales, is_angle, k, np.ascontiguousarray(thresholds), epsilon)


def bounding_boxes(
    space: Space, particles: Array, scales: Array, is_angle: Array, k: int, thresholds: Array
) -> tuple[Array, Array]:
    """Boxes (n, c) around the regions; NaN where one is empty."""
    boxes = reach_boxes(particles, scales, is_angle, k, thresholds)
    if is_angle.any():
        _turn_into(space, boxes, is_angle)
    return _enclose(space.clip_kinds(boxes))


def _turn_into(space: Space, boxes: Array, is_angle: Array) -> None:
    """Where a space bounds an angle, move its intervals by whole turns to lie within the bounds.

    Clipping would otherwise cut off the part of a region that is across ±π.
    """
    everything = np.full((2, len(space.kinds), 1, len(is_angle)), np.inf)
    everything[0] = -np.inf
    (least,), (most,) = _enclose(space.clip_kinds(everything))
    for axis in np.flatnonzero(is_angle & (np.isfinite(least) | np.isfinite(most))):
        lower, upper = boxes[..., axis]
        first = np.ceil((least[axis] - upper) / (2 * np.pi))
        last = np.floor((most[axis] - lower) / (2 * np.pi))
        lower += 2 * np.pi * first
        upper += 2 * np.pi * last


@kernel
def _reach(
    particles: Array, scales: Array, is_angle: Array, k: int, thresholds: Array, epsilon: float
) -> Array:
    (samples, count, size), kinds = particles.shape, thresholds.shape[1]
    boxes, values = np.empty((2, kinds, samples, size)), np.empty(count)
    for i, axis in np.ndindex(samples, size):
        values[:] = particles[i, :, axis]
        if is_angle[axis]:
            centre = values[0]
            for value in values:
                centre += wrapped(value - values[0]) / count
            for p in range(count):
                values[p] = wrapped(centre) + wrapped(values[p] - centre)
        for last in range(1, count):  # for so few, this beats `sort`
            place, value = last, values[last]
            while place and values[place - 1] > value:
                values[place], place = values[place - 1], place - 1
            values[place] = value
        for kind in range(kinds):
            radius = thresholds[i, kind] * scales[i, axis]
            # The score is rounded to the particles' precision, so the box gives way by as much.
            reach = radius + 4 * epsilon * (radius + max(-values[0], values[-1]))
            lower, upper = values[k - 1] - reach, values[-k] + reach
            if is_angle[axis] and values[-1] - values[0] + 2 * radius >= 2 * np.pi:
                lower, upper = -np.pi, np.pi
            boxes[0, kind, i, axis], boxes[1, kind, i, axis] = lower, upper
    return boxes


@kernel
def _enclose(boxes: Array) -> tuple[Array, Array]:
    _, kinds, samples, size = boxes.shape
    lower, upper = np.full((samples, size), np.nan), np.full((samples, size), np.nan)
    for kind, i in np.ndindex(kinds, samples):
        empty = False
        for axis in range(size):
            empty |= boxes[0, kind, i, axis] > boxes[1, kind, i, axis]
        for axis in range(0 if empty else size):
            lower[i, axis] = np.fmin(lower[i, axis], boxes[0, kind, i, axis])
            upper[i, axis] = np.fmax(upper[i, axis], boxes[1, kind, i, axis])
    return lower, upper
