"""When a box that slides along chords first touches a shape. Every test errs towards touching.

k chords in p dimensions run from `starts` to `ends` (k, p), and the box has `half_widths` (k, p).
The `values` of m shapes are (m, 1, ·). Each test gives the fraction (m, k) of each chord at the
first touch, or infinity. All is NumPy, so that the checker need compile nothing.
"""

from itertools import product

import numpy as np

from capture_ros.arrays import Array, wrap


def zero_crossing(first: Array, last: Array) -> Array:
    """The fraction of the way from `first` to `last` at which a line is first 0 or more, or inf."""
    return np.where(first < 0, np.where(last < 0, np.inf, first / (first - last)), 0.0)


def earliest(fractions: Array) -> tuple[float, int]:
    """The time in chords of the first touch among `fractions` (m, k), and its row."""
    times = fractions + np.arange(fractions.shape[1])
    return float(times.min()), int(times.argmin()) // fractions.shape[1]


def _box(starts: Array, ends: Array, half_widths: Array, radius: float, values: Array) -> Array:
    size = starts.shape[1]
    reach = half_widths + radius
    # A chord that does not move along an axis is within that slab for ever, or never.
    moves = np.where(ends == starts, 1e-100, ends - starts)
    at_lower = (values[..., :size] - reach - starts - 1e-12) / moves
    at_upper = (values[..., size:] + reach - starts + 1e-12) / moves
    enters = np.minimum(at_lower, at_upper).max(axis=2, initial=0)
    leaves = np.maximum(at_lower, at_upper).min(axis=2, initial=1)
    return np.where(enters <= leaves, enters, np.inf)


def _sphere(starts: Array, ends: Array, half_widths: Array, radius: float, values: Array) -> Array:
    offsets = starts - values[..., :-1]
    moves = ends - starts
    reach = values[..., -1] + radius + np.sqrt(np.einsum("kp,kp->k", half_widths, half_widths))
    excess = np.einsum("mkp,mkp->mk", offsets, offsets) - reach**2
    along = np.einsum("mkp,kp->mk", offsets, moves)
    squared_lengths = np.einsum("kp,kp->k", moves, moves)
    fractions = excess / (np.sqrt(along**2 - squared_lengths * excess) - along)
    reaches = (along < 0) & (fractions <= 1)
    return np.where(excess <= 0, 0.0, np.where(reaches, fractions, np.inf))


def _half_space(
    starts: Array, ends: Array, half_widths: Array, radius: float, values: Array
) -> Array:
    normals = values[:, 0, :-1]
    reach = np.abs(normals) @ half_widths.T - values[..., -1]
    reach += radius * np.sqrt((normals**2).sum(axis=1, keepdims=True))
    return zero_crossing(normals @ starts.T + reach, normals @ ends.T + reach)


_TESTS = {"box": _box, "sphere": _sphere, "half_space": _half_space}


def _may_reach(shape: str, lower: Array, upper: Array, values: Array) -> Array:
    """Whether each shape (m,) may reach the box between two corners (p,)."""
    if shape == "box":  # a map has thousands, and NumPy is slow along short rows
        lows, highs = values.T.copy().reshape(2, len(lower), -1)
        return ((lows <= upper[:, None]) & (highs >= lower[:, None])).min(axis=0)
    vectors = values[:, : len(lower)]
    if shape == "sphere":
        return np.maximum(lower - vectors, vectors - upper).max(axis=1) <= values[:, -1]
    return np.maximum(vectors * lower, vectors * upper).sum(axis=1) >= values[:, -1]


def first_touch(
    centres: Array,
    half_widths: Array,
    radius: float,
    table: dict[str, Array],
    is_angle: Array | None = None,
) -> tuple[float, str, int]:
    """When a ball that stays within a tube may first touch an obstacle, and which.

    Args:
        centres: The tube's centre line (k + 1, p).
        half_widths: The tube's along each chord (k, p).
        radius: The ball's.
        table: Each shape's values (m, ·), from `World.table`.
        is_angle: The axes (p,) along which obstacles repeat with every turn.

    Returns:
        The time in chords, and the obstacle's shape and row; or (inf, "", 0).
    """
    if is_angle is not None and is_angle.any():
        return _first_touch_with_angles(centres, half_widths, radius, table, is_angle)
    columns = centres.T.copy()
    reach = half_widths.max() + radius + 1e-9
    lower = columns.min(axis=1) - reach
    upper = columns.max(axis=1) + reach
    first = (np.inf, "", 0)
    for shape, values in table.items():
        rows = np.flatnonzero(_may_reach(shape, lower, upper, values))
        if len(rows):
            with np.errstate(all="ignore"):
                fractions = _TESTS[shape](
                    centres[:-1], centres[1:], half_widths, radius, values[rows, None]
                )
            time, row = earliest(fractions)
            first = min(first, (time, shape, int(rows[row])))
    return first


def _first_touch_with_angles(
    centres: Array, half_widths: Array, radius: float, table: dict[str, Array], is_angle: Array
) -> tuple[float, str, int]:
    """Chords and obstacles are brought within ±π, and each chord is tried a turn either way too."""
    starts = wrap(centres[:-1], is_angle)
    moves = np.diff(centres, axis=0)
    reach = np.abs(moves) / 2 + half_widths + radius
    first = (np.inf, "", 0)
    for shape, values in table.items():
        values = _within_a_turn(shape, values, is_angle)[:, None]
        for turns in product(*((-1, 0, 1) if wraps else (0,) for wraps in is_angle)):
            turned = starts + 2 * np.pi * np.array(turns)
            with np.errstate(all="ignore"):
                fractions = _TESTS[shape](turned, turned + moves, half_widths, radius, values)
            if shape == "half_space":  # it ends at ±π
                beyond = np.abs(turned + moves / 2) - reach > np.pi
                fractions[:, (beyond & is_angle).any(axis=1)] = np.inf
            time, row = earliest(fractions)
            first = min(first, (time, shape, row))
    return first


def _within_a_turn(shape: str, values: Array, is_angle: Array) -> Array:
    """The same obstacles (m, ·), with their middles within ±π."""
    if shape == "box":
        lower, upper = np.hsplit(values, 2)
        middles = (lower + upper) / 2
        return values + np.tile(wrap(middles, is_angle) - middles, 2)
    return wrap(values, np.append(is_angle, False)) if shape == "sphere" else values
