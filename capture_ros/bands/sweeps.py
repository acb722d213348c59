"""When a box that slides along chords first touches a shape. Every test errs towards touching."""

import numpy as np

from capture_ros.arrays import Array, kernel

BOX, SPHERE, HALF_SPACE = range(3)  # in the order of files.obstacles.SHAPES


@kernel
def _rises(start: float, end: float) -> float:
    """The share of the way at which a linear function is first 0 or more, or infinity."""
    if not start < 0:
        return 0.0
    return np.inf if end < 0 else start / (start - end)


@kernel
def _box(start: Array, end: Array, half: Array, radius: float, values: Array) -> float:
    enter, leave, size = 0.0, 1.0, len(start)
    for axis in range(size):
        lower, upper = values[axis] - half[axis] - radius, values[size + axis] + half[axis] + radius
        speed = end[axis] - start[axis]
        if speed:
            first, second = (lower - start[axis]) / speed, (upper - start[axis]) / speed
            enter, leave = max(enter, min(first, second)), min(leave, max(first, second))
        elif not lower <= start[axis] <= upper:
            return np.inf
    return enter if enter <= leave else np.inf


@kernel
def _sphere(start: Array, end: Array, half: Array, radius: float, values: Array) -> float:
    length = along = square = corner = 0.0
    for axis in range(len(start)):
        offset, speed = start[axis] - values[axis], end[axis] - start[axis]
        length, along = length + speed * speed, along + speed * offset
        square, corner = square + offset * offset, corner + half[axis] ** 2
    excess = square - (values[len(start)] + radius + np.sqrt(corner)) ** 2
    if excess <= 0:
        return 0.0
    if along >= 0 or along * along < length * excess:
        return np.inf
    share = excess / (np.sqrt(along * along - length * excess) - along)
    return share if share <= 1 else np.inf


@kernel
def _half_space(start: Array, end: Array, half: Array, radius: float, values: Array) -> float:
    first = second = reach = square = 0.0
    for axis in range(len(start)):
        first, second = first + values[axis] * start[axis], second + values[axis] * end[axis]
        reach, square = reach + abs(values[axis]) * half[axis], square + values[axis] ** 2
    reach += radius * np.sqrt(square) - values[len(start)]
    return _rises(first + reach, second + reach)


@kernel
def _touch(
    shape: int, start: Array, end: Array, half: Array, radius: float, values: Array
) -> float:
    if shape == BOX:
        return _box(start, end, half, radius, values)
    if shape == SPHERE:
        return _sphere(start, end, half, radius, values)
    return _half_space(start, end, half, radius, values)


@kernel
def first_obstacle(
    centres: Array, halves: Array, radius: float, shapes: Array, values: Array
) -> tuple[float, int]:
    """When, in chords, a ball within `halves` of `centres` (T, p) may first touch; and what."""
    best, which, size = np.inf, -1, centres.shape[1]
    lower, upper = centres[0].copy(), centres[0].copy()
    for step in range(len(halves)):
        for axis in range(size):
            first, second, half = centres[step, axis], centres[step + 1, axis], halves[step, axis]
            lower[axis] = min(lower[axis], min(first, second) - half)
            upper[axis] = max(upper[axis], max(first, second) + half)
    middle, whole = (lower + upper) / 2, (upper - lower) / 2
    for index, shape in enumerate(shapes):
        if _touch(shape, middle, middle, whole, radius, values[index]) > 1:
            continue
        for step in range(len(halves)):
            if step >= best:
                break
            share = _touch(
                shape, centres[step], centres[step + 1], halves[step], radius, values[index]
            )
            if step + share < best:
                best, which = step + share, index
    return best, which


@kernel
def first_limit(mean: Array, tube: Array, lower: Array, upper: Array) -> tuple[float, int]:
    """When, in chords, the tube may first reach a limit; and which: 2 axis, plus 1 if upper."""
    best, which = np.inf, -1
    for axis in range(len(lower)):
        for side, (sign, limit) in enumerate(((-1.0, lower[axis]), (1.0, upper[axis]))):
            for step in range(len(tube) if np.isfinite(limit) else 0):
                start, end = (
                    sign * (mean[step, axis] - limit),
                    sign * (mean[step + 1, axis] - limit),
                )
                share = _rises(start + tube[step, axis], end + tube[step, axis])
                if step + share < best:
                    best, which = step + share, 2 * axis + side
    return best, which
