"""Cubic B-splines: knots by activity, and intervals for the control points."""

from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array, kernel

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


@kernel
def knots_for(times: Array, mean: Array, unit: Array) -> Array:
    """Knots whose density is sqrt(activity / (8 tolerance)), from the `mean` (T, d)."""
    step = times[1] - times[0]
    total, most = np.zeros(len(times)), min(_MOST_DENSITY, 1 / (_SAMPLES_EACH_SPAN * step))
    for index in range(1, len(times)):
        at, activity = min(index, len(times) - 2), 0.0
        for axis in range(len(unit)):
            bend = mean[at - 1, axis] - 2 * mean[at, axis] + mean[at + 1, axis]
            activity = max(activity, abs(bend) / unit[axis])
        density = np.sqrt(activity / (8 * _TOLERANCE)) / step
        total[index] = total[index - 1] + step * min(max(density, _LEAST_DENSITY), most)
    spans = max(1, int(total[-1]))
    knots, index = np.full(spans + 7, times[-1]), 0
    knots[:4] = times[0]
    for span in range(1, spans):
        level = total[-1] * span / spans
        while total[index + 1] < level:
            index += 1
        knots[span + 3] = times[index] + step * (level - total[index]) / (
            total[index + 1] - total[index]
        )
    return knots


@kernel
def fit_matrices(times: Array, knots: Array) -> tuple[Array, Array]:
    """The basis B (T, m), by the Cox-de Boor recursion, and its pseudo-inverse (m, T)."""
    count = len(knots) - 4
    basis, gram, span = np.zeros((len(times), count)), np.zeros((count, count)), 3
    for row, time in enumerate(times):
        while span < count - 1 and time >= knots[span + 1]:
            span += 1
        values = basis[row, span - 3 : span + 1]
        values[0] = 1
        for degree in range(1, 4):
            carried = 0.0
            for j in range(degree):
                left, right = knots[span + 1 - degree + j], knots[span + 1 + j]
                share = values[j] / (right - left)
                values[j], carried = carried + (right - time) * share, (time - left) * share
            values[degree] = carried
        for j in range(4):
            for k in range(4):
                gram[span - 3 + j, span - 3 + k] += values[j] * values[k]
    return basis, np.linalg.inv(gram) @ basis.T


@kernel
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
