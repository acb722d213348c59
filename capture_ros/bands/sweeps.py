"""When a box that slides along chords first touches a shape. Every test errs towards touching.

Chords run from `starts` to `ends` (k, p), with the box's `halves` (k, p). A shape's `values` are
(m, 1, ·), and each test gives the share (m, k) of each chord at the first touch, or infinity.
"""

from itertools import product

import numpy as np

from capture_ros.arrays import Array, wrap


def rises(first: Array, last: Array) -> Array:
    """The share of the way at which a linear function is first 0 or more."""
    return np.where(first < 0, np.where(last < 0, np.inf, first / (first - last)), 0.0)


def _box(starts: Array, ends: Array, halves: Array, radius: float, values: Array) -> Array:
    size, reach = starts.shape[1], halves + radius
    # A chord that does not move along an axis is within that slab for ever, or never.
    speeds = np.where(ends == starts, 1e-100, ends - starts)
    first = (values[..., :size] - reach - starts - 1e-12) / speeds
    second = (values[..., size:] + reach - starts + 1e-12) / speeds
    enter = np.minimum(first, second).max(axis=2, initial=0)
    return np.where(enter <= np.maximum(first, second).min(axis=2, initial=1), enter, np.inf)


def _sphere(starts: Array, ends: Array, halves: Array, radius: float, values: Array) -> Array:
    offsets, speeds = starts - values[..., :-1], ends - starts
    reach = values[..., -1] + radius + np.sqrt(np.einsum("kp,kp->k", halves, halves))
    excess = np.einsum("mkp,mkp->mk", offsets, offsets) - reach**2
    along, length = np.einsum("mkp,kp->mk", offsets, speeds), np.einsum("kp,kp->k", speeds, speeds)
    shares = excess / (np.sqrt(along**2 - length * excess) - along)
    return np.where(excess <= 0, 0.0, np.where((along < 0) & (shares <= 1), shares, np.inf))


def _half_space(starts: Array, ends: Array, halves: Array, radius: float, values: Array) -> Array:
    normals = values[:, 0, :-1]
    reach = np.abs(normals) @ halves.T - values[..., -1]
    reach += radius * np.sqrt((normals**2).sum(axis=1, keepdims=True))
    return rises(normals @ starts.T + reach, normals @ ends.T + reach)


_TESTS = {"box": _box, "sphere": _sphere, "half_space": _half_space}


def _near(shape: str, lower: Array, upper: Array, values: Array) -> Array:
    """Whether each shape (m,) may reach the box between two corners (p,)."""
    size = len(lower)
    if shape == "box":
        return ((values[:, :size] <= upper) & (values[:, size:] >= lower)).min(axis=1)
    vectors, last = values[:, :size], values[:, size]
    if shape == "sphere":
        return np.maximum(lower - vectors, vectors - upper).max(axis=1) <= last
    return np.maximum(vectors * lower, vectors * upper).sum(axis=1) >= last


def first_touch(
    centres: Array,
    halves: Array,
    radius: float,
    shapes: dict[str, Array],
    is_angle: Array | None = None,
) -> tuple[float, str, int]:
    """When, in chords, a ball within `halves` of `centres` (T, p) may first touch; and what.

    `shapes` holds the values (m, ·) of each shape's obstacles. What is touched is a shape and row.
    Along an axis that `is_angle` (p,), obstacles repeat with every turn.
    """
    if is_angle is not None and is_angle.any():
        return _first_touch_turning(centres, halves, radius, shapes, is_angle)
    columns, reach = centres.T.copy(), halves.max() + radius + 1e-9
    lower, upper, best = columns.min(axis=1) - reach, columns.max(axis=1) + reach, (np.inf, "", 0)
    for shape, values in shapes.items():
        if len(rows := np.flatnonzero(_near(shape, lower, upper, values))):
            with np.errstate(all="ignore"):
                shares = _TESTS[shape](
                    centres[:-1], centres[1:], halves, radius, values[rows, None]
                )
            chords, row = earliest(shares)
            best = min(best, (chords, shape, int(rows[row])))
    return best


def _first_touch_turning(
    centres: Array, halves: Array, radius: float, shapes: dict[str, Array], is_angle: Array
) -> tuple[float, str, int]:
    """Chords and obstacles are brought within ±π, and each chord is tried a turn either way too."""
    starts, steps = wrap(centres[:-1], is_angle), np.diff(centres, axis=0)
    reach = np.abs(steps) / 2 + halves + radius
    best = (np.inf, "", 0)
    for shape, values in shapes.items():
        values = _within_a_turn(shape, values, is_angle)
        for turns in product(*((-1, 0, 1) if turning else (0,) for turning in is_angle)):
            turned = starts + 2 * np.pi * np.array(turns)
            with np.errstate(all="ignore"):
                shares = _TESTS[shape](turned, turned + steps, halves, radius, values[:, None])
            if shape == "half_space":  # it ends at ±π
                beyond = np.abs(turned + steps / 2) - reach > np.pi
                shares[:, (beyond & is_angle).any(axis=1)] = np.inf
            chords, row = earliest(shares)
            best = min(best, (chords, shape, row))
    return best


def _within_a_turn(shape: str, values: Array, is_angle: Array) -> Array:
    """The same obstacles (m, ·), with their middles within ±π."""
    size = len(is_angle)
    if shape == "box":
        middles = (values[:, :size] + values[:, size:]) / 2
        return values + np.tile(wrap(middles, is_angle) - middles, 2)
    return wrap(values, np.append(is_angle, False)) if shape == "sphere" else values


def earliest(shares: Array) -> tuple[float, int]:
    """The first touch among `shares` (m, k), in chords, and its row."""
    chords = shares + np.arange(shares.shape[1])
    return float(chords.min()), int(chords.argmin()) // shares.shape[1]
