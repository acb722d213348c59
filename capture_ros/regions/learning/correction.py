"""A ridge regression for each step ahead, of what the recurrent model leaves unexplained."""

import numpy as np

from capture_ros.arrays import Array

_PENALTIES = (np.inf, 1.0, 1e-2, 1e-6)  # for each example, from no correction to a free one
_MIN_GAIN = 0.97  # a smaller penalty must cut the held-out error to this fraction
_REWEIGHTINGS = 3


def fit_correction(design: Array, residuals: Array, penalties: Array) -> Array:
    """The weights (d, F) that give `residuals` (d, n) from a `design` (F, n), robustly.

    Each state has its one of `penalties` (d,).
    """
    weights = np.zeros((len(residuals), len(design)))
    if np.isinf(penalties).all():
        return weights
    for penalty, solution in _solutions(design, residuals).items():
        weights[penalties == penalty] = solution[penalties == penalty]
    return weights


def choose_penalties(training: tuple[Array, Array], held_out: tuple[Array, Array]) -> Array:
    """Each state's penalty (d,). `training` and `held_out` are each a design and its residuals."""
    design, residuals = held_out
    chosen = np.full(len(residuals), np.inf)
    if not design.shape[1]:
        return chosen
    least = np.abs(residuals).mean(axis=1)
    for penalty, solution in _solutions(*training).items():
        errors = np.abs(residuals - solution @ design).mean(axis=1)
        is_better = errors < _MIN_GAIN * least
        chosen[is_better] = penalty
        least[is_better] = errors[is_better]
    return chosen


def _solutions(design: Array, residuals: Array) -> dict[float, Array]:
    """The weights for each finite penalty. Examples with large errors count for less."""
    if design.shape[1] < 2:
        return {}
    design = design.astype(np.float64)
    identity = np.eye(len(design))
    sizes = np.abs(residuals).mean(axis=1, keepdims=True) + 1e-30
    errors = residuals
    for _ in range(_REWEIGHTINGS):
        badness = (np.abs(errors) / sizes).mean(axis=0)
        trust = 1 / (badness + 0.3 * badness.mean() + 1e-30)
        roots = np.sqrt(trust / trust.sum())
        weighted = design * roots
        gram = weighted @ weighted.T
        moments = weighted @ (residuals * roots).T
        solutions = {
            penalty: np.linalg.solve(gram + penalty * identity, moments).T
            for penalty in _PENALTIES[1:]
        }
        errors = residuals - solutions[_PENALTIES[-1]] @ design
        sizes = np.abs(errors).mean(axis=1, keepdims=True) + 1e-30
    return solutions
