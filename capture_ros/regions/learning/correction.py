"""A ridge regression for each step ahead, of what the recurrent model leaves unexplained."""

import numpy as np

from capture_ros.arrays import Array
from capture_ros.regions.learning.dynamics import Motion
from capture_ros.regions.learning.encoding import Encoded
from capture_ros.regions.learning.layout import Layout

_MAX_FACTORS = 16  # of which all the products are taken
_CLIP = 4.0  # the size at which a factor stops growing
_PENALTIES = (np.inf, 1.0, 1e-2, 1e-6)  # for each example, from no correction to a free one
_MIN_GAIN = 0.97  # a smaller penalty must cut the held-out error to this fraction
_REWEIGHTINGS = 3


def step_features(layout: Layout, encoded: Encoded, motion: Motion, rate_unit: Array) -> Array:
    """What is known of each step (T, F, n): the `encoded` summary, and the `motion` so far.

    `layout` and `rate_unit` (q,) are the model's.
    """
    steps, _, samples = motion.travel.shape
    counts = np.arange(1, steps + 1, dtype=np.float32)[:, None, None]
    summary = np.broadcast_to(encoded.summary, (steps, *encoded.summary.shape))
    mean_rates = motion.travel / (counts * rate_unit.astype(np.float32)[:, None])
    mean_drives = motion.drives.cumsum(axis=0) / counts
    age = np.broadcast_to(np.log1p(encoded.age), (steps, 1, samples))
    latents = motion.latents[1:, : layout.rates.stop]
    parts = [summary, age, latents, motion.drives, mean_rates, mean_drives]
    return np.concatenate(parts, axis=1)


def with_products(layout: Layout, encoded: Encoded, features: Array) -> Array:
    """`features` (…, F, n), and the products of the start, the mean rates and the mean actions.

    `layout` and the `encoded` windows say where those stand.
    """
    known = len(encoded.context) + len(layout.direct)
    means = len(layout.integrated) + encoded.actions.shape[1]
    factors = features[..., [*range(1, known), *range(-means, 0)], :].clip(-_CLIP, _CLIP)
    count = factors.shape[-2] if factors.shape[-2] <= _MAX_FACTORS else 0
    products = [factors[..., [first], :] * factors[..., first:, :] for first in range(count)]
    return np.concatenate([features, *products], axis=-2)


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
