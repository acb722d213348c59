"""Risk terms: what a rollout pays for coming near a hazard."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from numba import prange

from capture_ros.arrays import Array, kernel, threaded_kernel, weighted_sums
from capture_ros.conformal import GroupedScores
from capture_ros.errors import InputError
from capture_ros.lanes import WIDTH
from capture_ros.planning.problem import Rollouts
from capture_ros.planning.settings import PlannerSettings
from capture_ros.regions.calibration import Calibration, Grouping

_KNOTS = 128
_CACHED = 16  # calibrations, as several planners may take turns in one process
_TAIL_SCORES = 20
_HIGHEST_P = 0.99  # keeps -log(1 - p) finite where a region is unbounded


@dataclass(frozen=True)
class RiskTerm(ABC):
    """A way to treat uncertainty: a cost for hazards, and the calibration that the cost needs.

    A term of your own implements `step_risks`.

    Attributes:
        name: Its key in a plan's costs and in the settings' weights.
        grouping: The `grouping` that the regions must be fitted with.
        steps: How many steps ahead they must be fitted for; None for any number.
        adapts: Whether a demo widens the regions after a drift. A baseline's stay as fitted.
    """

    name: str
    grouping: Grouping = "local"
    steps: int | None = None
    adapts: bool = False

    @abstractmethod
    def step_risks(self, rollouts: Rollouts, settings: PlannerSettings) -> Array:
        """The risk (T, n) at each step of the `rollouts`, under the planner's `settings`."""

    def cost(self, rollouts: Rollouts, settings: PlannerSettings) -> Array:
        """The sum (n,) of the `rollouts`' step risks, discounted as the `settings` say."""
        risks = self.step_risks(rollouts, settings).astype(np.float32, copy=False)
        return weighted_sums(_discounts(settings.discount, len(risks)), risks)[0]

    def require_suitable(self, calibration: Calibration) -> None:
        """Raise InputError if the `calibration` has another grouping or number of steps."""
        groupings = _possible_groupings(calibration)
        if self.grouping not in groupings or self.steps not in (None, calibration.steps):
            raise InputError(
                f"method: '{self.name}' does not suit regions fitted with grouping "
                f"{' or '.join(groupings)} and steps {calibration.steps}; choose another, or refit "
                f"with fit_regions(..., grouping={self.grouping!r}, steps={self.steps})"
            )


class GradedRisk(RiskTerm):
    """Charges -log(1 - p), where p is the p-value of the nearest point of any hazard."""

    def step_risks(self, rollouts: Rollouts, settings: PlannerSettings) -> Array:
        """The greatest risk (T, n) among the `rollouts`' hazards, whatever the `settings`."""
        regions = rollouts.regions
        spacing, curves = risk_curves(regions.calibration)
        risks = np.zeros(rollouts.clearance.shape, np.float32)
        for _, points, kind in rollouts.encounters:
            scores = regions.scores(points)
            _raise_to_curves(risks, scores, regions.groups(kind), spacing, curves)
        return risks


class HitRisk(RiskTerm):
    """Charges 1 for each step whose region holds the nearest point of a hazard."""

    def step_risks(self, rollouts: Rollouts, settings: PlannerSettings) -> Array:
        """Whether each step (T, n) of the `rollouts` is a hit, whatever the `settings`."""
        regions = rollouts.regions
        hits = rollouts.clearance < 0
        for _, points, kind in rollouts.encounters:
            hits |= regions.scores(points) <= regions.calibration.thresholds[regions.groups(kind)]
        return hits


class MarginRisk(RiskTerm):
    """Charges the mean path for coming within a fixed margin of a hazard, and uses no region."""

    def step_risks(self, rollouts: Rollouts, settings: PlannerSettings) -> Array:
        """The square (T, n) of the share of the `settings`' margin that the `rollouts` give up."""
        return np.clip(1 - rollouts.clearance / settings.margin, 0, 1) ** 2


@cache
def _discounts(discount: float, steps: int) -> Array:
    return discount ** np.arange(steps, dtype=np.float32)[None]


def _possible_groupings(calibration: Calibration) -> list[Grouping]:
    """The recorded grouping; or, for a file that has none, each that could give its trees."""
    if calibration.grouping:
        return [calibration.grouping]
    roots = calibration.partition.roots
    trees = len(np.unique(roots))
    groupings: list[Grouping] = ["local"] if trees == roots.size else []
    if trees == len(roots):  # all kinds share each step's tree
        groupings.append("unlabelled")
    if len(calibration.partition.leaves) == len(roots):  # and it is a single leaf
        groupings += ["global", "uncalibrated"]
    return groupings


@lru_cache(maxsize=_CACHED)
def risk_curves(calibration: Calibration) -> tuple[Array, Array]:
    """-log(1 - p) on a grid of scores from 0, for each of the G groups of a `calibration`.

    Returns:
        Each grid's spacing (G,), widened as the thresholds are, and the risks (G, knots).
    """
    spacing, curves = _fitted_curves(calibration.scores)
    # An unbounded group stays at the start of its curve, where the risk is highest.
    spacing = np.where(np.isinf(calibration.thresholds), np.inf, spacing * calibration.factors)
    return spacing.astype(np.float32), curves


@lru_cache(maxsize=_CACHED)  # an adapting calibration is new at every step, but not its scores
def _fitted_curves(scores: GroupedScores) -> tuple[Array, Array]:
    groups = range(len(scores) + 1)
    spacing, curves = zip(*(_fitted_curve(scores, group) for group in groups), strict=True)
    return np.array(spacing), np.array(curves, dtype=np.float32)


def _fitted_curve(grouped: GroupedScores, group: int) -> tuple[float, Array]:
    """The spacing of a grid of scores, and a group's risk on that grid.

    Conformal p-values stop falling at the largest score, and would give the planner no reason to
    keep further off. So an exponential tail takes over for the last few scores.
    """
    scores = grouped.of(group)
    tail = scores[np.isfinite(scores)][-_TAIL_SCORES:]
    if not len(tail):
        return 1.0, np.full(_KNOTS, -np.log1p(-_HIGHEST_P))
    decay = max(float(np.median(tail - tail[0])) / np.log(2), 1e-6)
    grid = np.linspace(0, tail[0] + 6 * decay, _KNOTS)
    p_values = grouped.p_values(np.minimum(grid, tail[0]), group)
    p_values *= np.exp(-np.maximum(grid - tail[0], 0) / decay)
    p_values[-1] = 0
    return grid[1], -np.log1p(-np.minimum(p_values, _HIGHEST_P))


@kernel
def _raise_block(
    risks: Array, scores: Array, groups: Array, spacing: Array, flat: Array, first: int
) -> None:
    last_knot = np.float32(_KNOTS - 1.001)
    for step in range(len(scores)):
        for lane in range(min(WIDTH, scores.shape[1] - first)):
            i = np.uintp(first + lane)
            group = groups[step, i]
            knot = scores[step, i] / spacing[np.uint32(group)]
            knot = knot if knot < last_knot else last_knot
            below = np.int32(knot)
            low = flat[np.uint32(group * _KNOTS + below)]
            high = flat[np.uint32(group * _KNOTS + below + 1)]
            risks[step, i] = max(risks[step, i], low + (knot - np.float32(below)) * (high - low))


@threaded_kernel
def _raise_to_curves(
    risks: Array, scores: Array, groups: Array, spacing: Array, curves: Array
) -> None:
    """Raise each of `risks` (T, n) to its group's curve at its score, interpolating linearly."""
    flat = curves.ravel()
    for block in prange(-(-scores.shape[1] // WIDTH)):
        _raise_block(risks, scores, groups, spacing, flat, int(np.int64(block)) * WIDTH)
