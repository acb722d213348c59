"""Monitoring the regions' coverage while the robot runs, and restoring it after a drift."""

from collections import deque
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array, checked
from capture_ros.conformal import GroupedScores, Monitor, scores_needed
from capture_ros.errors import InputError
from capture_ros.regions.calibration import Calibration, Nonconformity
from capture_ros.regions.model import Inputs
from capture_ros.regions.predictor import RegionPredictor

_MAX_RECALIBRATION_STEPS = 2000
_MIN_RECALIBRATION_STEPS = 100


class RegionMonitor:
    """Scores each executed step against the regions that were predicted for it.

    Args:
        predictor: The regions as they were fitted.
        rng: The source of the model's noise.
        adapt: Whether to widen the regions after an alarm.

    Attributes:
        predictor: The regions to use now, with any widening.
        monitor: The drift test, with its alarms and its running coverage.
    """

    def __init__(
        self, predictor: RegionPredictor, rng: np.random.Generator, adapt: bool = True
    ) -> None:
        self.predictor = predictor
        self._rng = rng
        steps, kinds = predictor.calibration.partition.roots.shape
        # A delay or a drag hardly shows in one step, so the furthest is tested too.
        self._tested_steps = sorted({0, steps - 1})
        strided = [(row, row + 1) for row in self._tested_steps]
        rows = steps * len(predictor.calibrations)
        self.monitor = Monitor(predictor.calibration.alpha, rows, kinds, adapt, strided)
        # Both have the newest first: (action, state) pairs of this run, and (groups, scores).
        self._history: deque[tuple[Array, Array]] = deque(maxlen=steps)
        self._recent_scores: deque[tuple[Array, Array]] = deque(maxlen=_MAX_RECALIBRATION_STEPS)

    @property
    def factors(self) -> Array:
        """The widening (calibrations, steps ahead, kinds), as `RegionPredictor.widened` takes."""
        shape = self.predictor.calibration.partition.roots.shape
        return self.monitor.factors.reshape(-1, *shape)[::-1]

    def set_alpha(self, alpha: float) -> None:
        """Change the miscoverage rate to `alpha`. The monitor's factors still apply."""
        self.predictor = self.predictor.at_alpha(alpha)
        self.monitor.set_alpha(alpha)
        self._widen()

    def _widen(self) -> None:
        if self.monitor.adapting:
            self.predictor = self.predictor.widened(self.factors)

    def begin(self, state: ArrayLike, previous: ArrayLike | None = None) -> None:
        """Start a run at `state` (d,): the first, or one after a reset or a gap.

        `previous` (m,) is the action that led there; zeros by default.
        """
        idle = np.zeros(len(self.predictor.system.spec.action))
        self.observe(idle if previous is None else previous, state, follows=False)

    def observe(self, action: ArrayLike, state: ArrayLike, follows: bool = True) -> None:
        """Record one period.

        Args:
            action: (m,). What was applied during it.
            state: (d,). The state that it led to.
            follows: Whether it directly follows the last state. If not, it begins a run.

        Raises:
            InputError: The action or the state has the wrong size, or is not finite.
        """
        spec = self.predictor.system.spec
        latest = checked(action, spec.action, "action"), checked(state, spec.state, "state")
        if not follows:
            self._history.clear()
        if self._history:
            self._score(latest)
        self._history.appendleft(latest)

    def _score(self, latest: tuple[Array, Array]) -> None:
        """Sample h starts h + 1 steps ago, so its region at step h is for the latest state."""
        steps = self.predictor.calibration.steps
        available = len(self._history)
        actions, states = map(np.array, zip(latest, *self._history, strict=True))
        ahead = np.arange(steps)
        ago = ahead.clip(max=available - 1)
        actions_since = actions[(ago - ahead[:, None]).clip(min=0)].swapaxes(1, 2)
        inputs = Inputs(states[ago + 1].T, actions_since, actions[ago + 1].T)
        points = np.tile(states[0, self.predictor.system.axes, None], (steps, 1, steps))
        predictors = list(dict.fromkeys([self.predictor.with_history, self.predictor]))
        results = [predictor.nonconformity(inputs, points, self._rng) for predictor in predictors]
        # Each is (predictors, steps).
        kinds, groups, scores = (
            np.array(field)[:, ahead, ahead] for field in zip(*results, strict=True)
        )
        scores = np.where(kinds < 0, np.inf, np.nan_to_num(scores, nan=np.inf))
        scores[:, available:] = np.nan
        calibrations = [predictor.calibration for predictor in predictors]
        ratios = list(map(_threshold_ratios, calibrations, groups, scores))
        tested = Nonconformity(*(field[0, self._tested_steps] for field in (kinds, groups, scores)))
        p_values = _p_values(calibrations[0], tested)
        self.monitor.observe(p_values.tolist(), kinds.ravel(), np.ravel(ratios))
        self._recent_scores.appendleft((groups[::-1], np.where(kinds < 0, np.nan, scores)[::-1]))
        self._widen()

    def recalibrated(self, steps: int = 0) -> RegionPredictor:
        """A predictor that is calibrated on recent steps alone, with the same model and trees.

        Args:
            steps: How many of the latest to use; by default, all since the last alarm began.

        Raises:
            InputError: Too few steps have been observed.
        """
        recent = [*self._recent_scores][: steps or self.monitor.since_alarm]
        needed = max(_MIN_RECALIBRATION_STEPS, scores_needed(self.monitor.alpha))
        if len(recent) < needed:
            raise InputError(
                f"recalibrating takes {needed} steps, and there are {len(recent)}; "
                "let the robot run, or ask for more steps"
            )
        groups, scores = (np.stack(field, axis=-1) for field in zip(*recent, strict=True))
        calibrations = map(_recalibrate, self.predictor.calibrations, groups, scores)
        return RegionPredictor(self.predictor.system, *calibrations)


def _p_values(calibration: Calibration, tested: Nonconformity) -> Array:
    """NaN where nothing was tested. An infeasible outcome misses even an unbounded region."""
    unbounded = np.isinf(calibration.thresholds[tested.groups]) & (tested.kinds >= 0)
    return np.where(np.isnan(tested.scores) | unbounded, np.nan, calibration.p_values(tested))


def _threshold_ratios(calibration: Calibration, groups: Array, scores: Array) -> Array:
    """Scores over thresholds. NaN where the fit left a region unbounded, as that tells nothing."""
    with np.errstate(all="ignore"):
        ratios = np.where(scores == 0, 0, scores / calibration.thresholds[groups])
    return np.where(np.isinf(calibration.fitted_thresholds[groups]), np.nan, ratios)


def _recalibrate(calibration: Calibration, groups: Array, scores: Array) -> Calibration:
    """Recent steps are few, so a tree's leaves pool them, and keep their thresholds' ratios."""
    thresholds = calibration.fitted_thresholds
    trees = calibration.trees
    leaves = calibration.partition.leaves
    units = np.where(np.isfinite(thresholds) & (thresholds > 0), thresholds, 1.0)
    usable = ~np.isnan(scores) & (groups != calibration.out_of_range_group)
    ratios = (scores / units[groups])[usable]
    roots = trees[groups[usable]]
    pooled = [units[leaf] * ratios[roots == trees[leaf]] for leaf in leaves]
    labels = np.repeat(leaves, [*map(len, pooled)])
    return replace(
        calibration,
        scores=GroupedScores.collect(np.concatenate(pooled), labels, len(calibration.scores)),
        counts=np.bincount(roots, minlength=len(trees))[calibration.partition.roots],
        widening=None,
    )
