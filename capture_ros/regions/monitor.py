"""Keeping regions true while the robot runs."""

from collections import deque
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array, checked
from capture_ros.conformal import GroupedScores, Monitor, scores_needed
from capture_ros.errors import InputError
from capture_ros.regions.calibration import Calibration, Judged
from capture_ros.regions.model import Inputs
from capture_ros.regions.predictor import RegionPredictor

_KEPT, _FEWEST = 2000, 100  # steps to recalibrate from


class RegionMonitor:
    """Scores each executed step. `predictor` is the one to use, and widens after an alarm."""

    def __init__(
        self, predictor: RegionPredictor, rng: np.random.Generator, adapt: bool = True
    ) -> None:
        self.predictor, self._rng, steps = predictor, rng, predictor.calibration.steps
        rows, kinds = steps * len(predictor.calibrations), len(predictor.system.space.kinds)
        # A delay or a drag hardly shows in one step, so the furthest is tested too.
        self._tested = sorted({0, steps - 1})
        strided = [(row, row + 1) for row in self._tested]
        self.monitor = Monitor(predictor.calibration.alpha, rows, kinds, adapt, strided)
        self._run: deque[tuple[Array, Array]] = deque(maxlen=steps)
        self._recent: deque[tuple[Array, Array]] = deque(maxlen=_KEPT)

    @property
    def factors(self) -> Array:
        """As `RegionPredictor.widened` takes them."""
        shape = self.predictor.calibration.partition.roots.shape
        return self.monitor.factors.reshape(-1, *shape)[::-1]

    def set_alpha(self, alpha: float) -> None:
        """Change the miscoverage rate, under the monitor's factors."""
        self.predictor = self.predictor.at_alpha(alpha)
        self.monitor.set_alpha(alpha)
        self._widen()

    def _widen(self) -> None:
        if self.monitor.adapting:
            self.predictor = self.predictor.widened(self.factors)

    def begin(self, state: ArrayLike, previous: ArrayLike | None = None) -> None:
        """Start a run at `state` (d,): the first, or one after a reset or a gap."""
        idle = np.zeros(len(self.predictor.system.spec.action))
        self.observe(idle if previous is None else previous, state, follows=False)

    def observe(self, action: ArrayLike, state: ArrayLike, follows: bool = True) -> None:
        """Take the `action` (m,) of one period, and the `state` (d,) that it led to.

        Unless that `follows` the last state, it begins a run.
        """
        now = self._checked(action, state)
        if not follows:
            self._run.clear()
        if self._run:
            self._score(now)
        self._run.appendleft(now)

    def _checked(self, action: ArrayLike, state: ArrayLike) -> tuple[Array, Array]:
        spec = self.predictor.system.spec
        return checked(action, spec.action, "action"), checked(state, spec.state, "state")

    def _score(self, now: tuple[Array, Array]) -> None:
        """Sample h starts h + 1 steps ago, so its region at step h is for this state."""
        steps, known = self.predictor.calibration.steps, len(self._run)
        actions, states = map(np.array, zip(now, *self._run, strict=True))
        ahead, ago = np.arange(steps), np.arange(steps).clip(max=known - 1)
        since = actions[(ago - ahead[:, None]).clip(min=0)].swapaxes(1, 2)
        inputs = Inputs(states[ago + 1].T, since, actions[ago + 1].T)
        points = np.tile(states[0, self.predictor.system.axes, None], (steps, 1, steps))
        views = list(dict.fromkeys([self.predictor.with_history, self.predictor]))
        judged = [view.judge(inputs, points, self._rng) for view in views]
        kinds, groups, scores = (
            np.array(part)[:, ahead, ahead] for part in zip(*judged, strict=True)
        )
        scores = np.where(kinds < 0, np.inf, np.nan_to_num(scores, nan=np.inf))
        scores[:, known:] = np.nan
        ratios = [
            _ratios(view.calibration, *own)
            for view, *own in zip(views, groups, scores, strict=True)
        ]
        tested = Judged(*(part[0, self._tested] for part in (kinds, groups, scores)))
        p_values = _p_values(views[0].calibration, tested)
        self.monitor.observe(p_values.tolist(), kinds.ravel(), np.ravel(ratios))
        self._recent.appendleft((groups[::-1], np.where(kinds < 0, np.nan, scores)[::-1]))
        self._widen()

    def recalibrated(self, steps: int = 0) -> RegionPredictor:
        """Calibrated on the latest `steps` alone; by default, on all since the last alarm began."""
        recent = [*self._recent][: steps or self.monitor.since_alarm]
        needed = max(_FEWEST, scores_needed(self.monitor.alpha))
        if len(recent) < needed:
            raise InputError(
                f"recalibrating takes {needed} steps, and there are {len(recent)}; "
                "let the robot run, or ask for more steps"
            )
        groups, scores = (np.stack(part, axis=-1) for part in zip(*recent, strict=True))
        fresh = map(_rescored, self.predictor.calibrations, groups, scores)
        return RegionPredictor(self.predictor.system, *fresh)


def _p_values(calibration: Calibration, judged: Judged) -> Array:
    """NaN where nothing was tested. An infeasible outcome misses even an unbounded region."""
    unbounded = np.isinf(calibration.thresholds[judged.groups]) & (judged.kinds >= 0)
    return np.where(np.isnan(judged.scores) | unbounded, np.nan, calibration.p_values(judged))


def _ratios(calibration: Calibration, groups: Array, scores: Array) -> Array:
    """NaN where the fit left a region unbounded, which says nothing of the factors."""
    with np.errstate(all="ignore"):
        ratios = np.where(scores == 0, 0, scores / calibration.thresholds[groups])
    return np.where(np.isinf(calibration.fitted_thresholds[groups]), np.nan, ratios)


def _rescored(calibration: Calibration, groups: Array, scores: Array) -> Calibration:
    """Recent steps are few, so a tree's leaves pool them, and keep their proportions."""
    old, trees = calibration.fitted_thresholds, calibration.trees
    units = np.where(np.isfinite(old) & (old > 0), old, 1.0)
    usable = ~np.isnan(scores) & (groups != calibration.uncalibrated_group)
    ratios, owners = (scores / units[groups])[usable], trees[groups[usable]]
    leaves = calibration.partition.leaves
    pooled = [units[leaf] * ratios[owners == trees[leaf]] for leaf in leaves]
    labels = np.repeat(leaves, [*map(len, pooled)])
    return replace(
        calibration,
        scores=GroupedScores.collect(np.concatenate(pooled), labels, len(calibration.scores)),
        counts=np.bincount(owners, minlength=len(trees))[calibration.partition.roots],
        widening=None,
    )
