"""Cubic B-splines: knots by activity, and intervals for the control points."""

from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array

_TOLERANCE = 0.01
_LEAST_DENSITY, _MOST_DENSITY = 2.0, 40.0  # knots a second
_SAMPLES_EACH_SPAN = 2.5  # with fewer, the least-squares fit becomes ill-conditioned


class ControlPoints(NamedTuple):
    """Clamped `knots` (m + 4,), the Greville `times` (m,), and intervals (m, d).

    The intervals hold the least-squares coefficients of every trajectory within the band. The true
    trajectory is within `residual` (d,) of its own spline, at the band's rate.
    """

    knots: Array
    times: Array
    lower: Array
    upper: Array
    residual: Array


def knots_for(times: Array, mean: Array, unit: Array) -> Array:
    """Knots whose density is sqrt(activity / (8 tolerance)), from the `mean` (T, d)."""
    step, slopes = times[1], mean[1:] - mean[:-1]
    activity = (np.abs(slopes[1:] - slopes[:-1]).T.copy() / unit[:, None]).max(axis=0)
    each = np.maximum(np.sqrt(activity / (8 * _TOLERANCE)), _LEAST_DENSITY * step)
    each = np.minimum(each, min(_MOST_DENSITY * step, 1 / _SAMPLES_EACH_SPAN))
    total = np.concatenate([[0], each, each[-1:]]).cumsum()
    spans = max(1, int(total[-1]))
    return np.interp(total[-1] * (np.arange(-3, spans + 4) / spans), total, times)


def fit_matrices(times: Array, knots: Array) -> tuple[Array, Array]:
    """The basis B (T, m), by the Cox-de Boor recursion, and its pseudo-inverse (m, T)."""
    spans = np.searchsorted(knots[4:-4], times, side="right")
    around, values = knots[spans + np.arange(1, 7)[:, None]], np.ones((1, len(times)))
    for degree in range(1, 4):
        left, right = around[3 - degree : 3], around[3 : 3 + degree]
        shares, values = values / (right - left), np.zeros((degree + 1, len(times)))
        values[:-1] = (right - times) * shares
        values[1:] += (times - left) * shares
    rows = np.zeros((len(knots) - 4, len(times)))
    rows[spans + np.arange(4)[:, None], np.arange(len(times))] = values
    return rows.T, np.linalg.inv(rows @ rows.T) @ rows


def control_intervals(
    times: Array, knots: Array, lower: Array, upper: Array
) -> tuple[Array, Array, Array]:
    """The Greville times, and B⁺ middle ± |B⁺| half-width."""
    inverse = fit_matrices(times, knots)[1]
    middle, radius = inverse @ (lower + upper) / 2, np.abs(inverse) @ (upper - lower) / 2
    return (knots[1:-3] + knots[2:-2] + knots[3:-1]) / 3, middle - radius, middle + radius


def fit_residuals(times: Array, means: Array, paths: Array, unit: Array) -> Array:
    """How far each of `paths` (n, T, d) gets from its spline on its mean's knots: (n, d)."""
    out = np.empty((len(paths), len(unit)))
    for index, (mean, path) in enumerate(zip(means, paths, strict=True)):
        basis, inverse = fit_matrices(times, knots_for(times, mean, unit))
        out[index] = np.abs(basis @ (inverse @ path) - path).max(axis=0)
    return out
