"""Cost terms for hazards: from calibrated regions, or from a fixed margin."""

from functools import cache, lru_cache

import numpy as np
from numba import prange

from capture_ros.arrays import Array, threaded_kernel, weighted_sums
from capture_ros.conformal import GroupedScores
from capture_ros.planning.problem import Rollouts
from capture_ros.planning.settings import PlannerSettings
from capture_ros.regions.calibration import Calibration

_KNOTS = 128
_TAIL_SCORES = 20
_HIGHEST_P = 0.99  # keeps -log(1 - p) finite where a region is unbounded


@cache
def _powers(discount: float, steps: int) -> Array:
    return discount ** np.arange(steps, dtype=np.float32)[None]


def _discounted(risks: Array, discount: float) -> Array:
    return weighted_sums(_powers(discount, len(risks)), risks.astype(np.float32, copy=False))[0]


def failure(rollouts: Rollouts) -> Array:
    """Zero if the mean path stays clear; otherwise up to 1, the sooner it meets a hazard."""
    return 1 - rollouts.steps_outside / len(rollouts.controls)


class GradedRisk:
    """Charges -log(1 - p), where p is the p-value of the nearest point of any hazard."""

    def __init__(self, calibration: Calibration, settings: PlannerSettings) -> None:
        self.discount = settings.discount
        spacing, self.curves = _risk_curves(calibration.scores)
        # An unbounded group stays at the start of its curve, where the risk is highest.
        spacing = np.where(np.isinf(calibration.thresholds), np.inf, spacing * calibration.factors)
        self.spacing = spacing.astype(np.float32)

    def __call__(self, rollouts: Rollouts) -> Array:
        """The discounted risk (n,)."""
        regions, risks = rollouts.regions, np.zeros(rollouts.clearance.shape, np.float32)
        for _, points, kind in rollouts.encounters:
            scores = regions.scores(points).astype(np.float32, copy=False)
            _raise_to_curves(risks, scores, regions.groups(kind), self.spacing, self.curves)
        return _discounted(risks, self.discount)


class HitRisk:
    """Charges 1 for each step whose region holds the nearest point of a hazard."""

    def __init__(self, calibration: Calibration, settings: PlannerSettings) -> None:
        self._thresholds, self._discount = calibration.thresholds, settings.discount

    def __call__(self, rollouts: Rollouts) -> Array:
        """The discounted hits (n,)."""
        regions, hits = rollouts.regions, rollouts.clearance < 0
        for _, points, kind in rollouts.encounters:
            hits |= regions.scores(points) <= self._thresholds[regions.groups(kind)]
        return _discounted(hits, self._discount)


class MarginRisk:
    """Charges the square of the share of a fixed margin that the mean path gives up."""

    def __init__(self, calibration: Calibration, settings: PlannerSettings) -> None:
        self._margin, self._discount = settings.margin, settings.discount

    def __call__(self, rollouts: Rollouts) -> Array:
        """The discounted intrusion (n,)."""
        return _discounted(
            np.clip(1 - rollouts.clearance / self._margin, 0, 1) ** 2, self._discount
        )


@lru_cache(maxsize=2)  # an adapting planner is made anew at every step
def _risk_curves(scores: GroupedScores) -> tuple[Array, Array]:
    spacing, curves = zip(*(_risk_curve(scores, at) for at in range(len(scores) + 1)), strict=True)
    return np.array(spacing), np.array(curves, dtype=np.float32)


def _risk_curve(grouped: GroupedScores, group: int) -> tuple[float, Array]:
    """The spacing of a grid of scores, and a group's risk on that grid.

    Conformal p-values stop falling at the largest score, and would give the planner no reason to
    keep further off. So an exponential tail takes over for the last few scores.
    """
    scores = grouped.of(group)
    if not len(scores := scores[np.isfinite(scores)]):
        return 1.0, np.full(_KNOTS, -np.log1p(-_HIGHEST_P))
    tail = scores[-min(_TAIL_SCORES, len(scores)) :]
    decay = max(float(np.median(tail - tail[0])) / np.log(2), 1e-6)
    grid = np.linspace(0, tail[0] + 6 * decay, _KNOTS)
    p_values = grouped.p_values(np.minimum(grid, tail[0]), group)
    p_values *= np.exp(-np.maximum(grid - tail[0], 0) / decay)
    p_values[-1] = 0
    return grid[1], -np.log1p(-np.minimum(p_values, _HIGHEST_P))


@threaded_kernel
def _raise_to_curves(
    risks: Array, scores: Array, groups: Array, spacing: Array, curves: Array
) -> None:
    last, flat = np.float32(_KNOTS - 1.001), curves.ravel()
    for step in prange(len(scores)):
        own, group, risk = scores[step], groups[step], risks[step]
        for i in range(len(own)):
            place = own[i] / spacing[np.uint32(group[i])]
            place = place if place < last else last
            below = np.int32(place)
            low = flat[np.uint32(group[i] * _KNOTS + below)]
            high = flat[np.uint32(group[i] * _KNOTS + below + 1)]
            risk[i] = max(risk[i], low + (place - np.float32(below)) * (high - low))
