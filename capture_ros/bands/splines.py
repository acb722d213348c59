"""Cubic B-splines: knots by activity, and least-squares fits.

Shapes are for T times, d states and m control points.
"""

from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array

_TOLERANCE = 0.01  # in normalised units
_MIN_DENSITY = 2.0  # knots a second
_MAX_DENSITY = 40.0
_SAMPLES_EACH_SPAN = 2.5  # with fewer, the least-squares fit becomes ill-conditioned


class ControlPoints(NamedTuple):
    """Intervals that hold the least-squares coefficients of every trajectory within a band.

    Attributes:
        knots: The clamped knots (m + 4,), in seconds.
        times: The Greville abscissae (m,), in seconds.
        lower: The least coefficients (m, d), in the states' units.
        upper: The greatest coefficients (m, d).
        residual: The true trajectory is within this (d,) of its own spline, at the band's rate.
    """

    knots: Array
    times: Array
    lower: Array
    upper: Array
    residual: Array


def knots_for(times: Array, mean: Array, unit: Array) -> Array:
    """Clamped knots (m + 4,), whose density is sqrt(activity / (8 tolerance)).

    Activity is the largest acceleration of the `mean` (T, d), counted in `unit` (d,). The `times`
    (T,) must be evenly spaced from 0.
    """
    period = times[1]
    slopes = mean[1:] - mean[:-1]
    bends = np.abs(slopes[1:] - slopes[:-1]).T.copy()  # a maximum over long rows is quicker
    activity = (bends / unit[:, None]).max(axis=0)
    per_period = np.maximum(np.sqrt(activity / (8 * _TOLERANCE)), _MIN_DENSITY * period)
    per_period = np.minimum(per_period, min(_MAX_DENSITY * period, 1 / _SAMPLES_EACH_SPAN))
    cumulative = np.concatenate([[0], per_period, per_period[-1:]]).cumsum()
    spans = max(1, int(cumulative[-1]))
    return np.interp(cumulative[-1] * (np.arange(-3, spans + 4) / spans), cumulative, times)


def fit_matrices(times: Array, knots: Array) -> tuple[Array, Array]:
    """The basis (T, m) on `knots` (m + 4,) at `times` (T,), and its pseudo-inverse (m, T).

    This is the Cox-de Boor recursion, on the four functions that are not zero at each time.
    """
    count = len(times)
    spans = knots[4:-4].searchsorted(times, side="right")
    nearby = knots[spans + np.arange(1, 7)[:, None]]
    values = np.ones((1, count))
    for degree in range(1, 4):
        left = nearby[3 - degree : 3]
        right = nearby[3 : 3 + degree]
        slopes = values / (right - left)
        values = np.zeros((degree + 1, count))
        values[:-1] = (right - times) * slopes
        values[1:] += (times - left) * slopes
    functions = np.zeros((len(knots) - 4, count))
    functions[spans + np.arange(4)[:, None], np.arange(count)] = values
    return functions.T, np.linalg.inv(functions @ functions.T) @ functions


def fit_residuals(times: Array, means: Array, paths: Array, unit: Array) -> Array:
    """How far (n, d) each of `paths` (n, T, d) gets from its least-squares spline.

    Its knots are those that `knots_for` gives for `times`, its one of `means` (n, T, d) and `unit`.
    """
    residuals = []
    for mean, path in zip(means, paths, strict=True):
        basis, inverse = fit_matrices(times, knots_for(times, mean, unit))
        residuals.append(np.abs(basis @ (inverse @ path) - path).max(axis=0))
    return np.array(residuals)
