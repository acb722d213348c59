"""Monitoring the regions' coverage while the robot runs, and restoring it after a drift."""

from collections import deque
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array, checked
from capture_ros.conformal import CoverageStatus, Monitor, Reference, scores_needed
from capture_ros.errors import InputError
from capture_ros.regions.adapting.adapter import ModelAdapter, Refit
from capture_ros.regions.batch import RegionBatch
from capture_ros.regions.calibration import (
    Calibration,
    Nonconformity,
    tested_steps,
    threshold_ratios,
)
from capture_ros.regions.predictor import RegionPredictor
from capture_ros.regions.recalibration import recalibrate
from capture_ros.regions.trail import Trail

_MAX_RECALIBRATION_STEPS = 2000
_MIN_RECALIBRATION_STEPS = 100


class RegionMonitor:
    """Scores each executed step against the regions that were predicted for it.

    Steps at rest are tested apart, so that a parked robot neither hides a drift nor undoes the
    widening. If they raise an alarm themselves, they count with the others from then on.

    Args:
        predictor: The regions as they were fitted.
        rng: The source of the model's noise.
        adapt: Whether to widen the regions after an alarm, and to refit a given model.

    Attributes:
        predictor: The regions to use now, with any widening.
        monitor: The drift test, with its alarms and its running coverage.
        refits: How often the predictor has been replaced by one with a refitted model.
    """

    def __init__(
        self, predictor: RegionPredictor, rng: np.random.Generator, adapt: bool = True
    ) -> None:
        self.predictor = predictor
        self._rng = rng
        calibration = predictor.with_history.calibration
        steps, kinds = calibration.partition.roots.shape
        self._tested_steps = tested_steps(steps)
        strided = [(row, row + 1) for row in self._tested_steps]
        rows = steps * len(predictor.calibrations)
        in_motion, at_rest = _references(calibration)
        self.monitor = Monitor(calibration.alpha, rows, kinds, adapt, strided, in_motion)
        self._rest_monitor = Monitor(calibration.alpha, rows, kinds, False, strided, at_rest)
        self._last_monitor: Monitor | None = None
        self._trail = Trail(predictor)
        self.refits = 0
        can_refit = adapt and not (calibration.learned or calibration.upper_bounds)
        self._adapter = ModelAdapter(predictor, rng.spawn(1)[0]) if can_refit else None
        # The groups, scores and rest of each step, newest first.
        self._recent_scores: deque[tuple[Array, ...]] = deque(maxlen=_MAX_RECALIBRATION_STEPS)
        self._steps_since_alarm = 0

    @property
    def factors(self) -> Array:
        """The widening (calibrations, steps ahead, kinds), as `RegionPredictor.widened` takes."""
        shape = self.predictor.calibration.partition.roots.shape
        return self.monitor.factors.reshape(-1, *shape)[::-1]

    def set_alpha(self, alpha: float) -> None:
        """Change the miscoverage rate to `alpha`. The monitor's factors still apply."""
        self.predictor = self.predictor.at_alpha(alpha)
        if self._adapter:
            self._adapter.fitted = self._adapter.fitted.at_alpha(alpha)
        self.monitor.set_alpha(alpha)
        self._rest_monitor.set_alpha(alpha)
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
            state: (d,). The state that it led to. With a sensor, it is that period's measurement.
            follows: Whether it directly follows the last state. If not, it begins a run.

        Raises:
            InputError: The action or the state has the wrong size, or is not finite.
        """
        step = self._trail.add(action, state, follows)
        if not follows:
            self._last_monitor = None
        if step is None:
            return
        follows = self._trail.shown > 1
        is_moving = follows and not self._score(step.measured)
        if self._adapter:
            changed = self.monitor.changed * (is_moving and self._last_monitor is self.monitor)
            if refit := self._adapter.observe(step, follows, is_moving, changed):
                self._swap(refit)

    def _swap(self, refit: Refit) -> None:
        """Go on with a refitted model. The robot is not as it was fitted, so that is an alarm."""
        before = self.predictor.fit.dead_time
        self.predictor = predictor = refit.predictor
        self.refits += 1
        if self._trail.filter and (settings := predictor.calibration.filter):
            self._trail.filter.use(settings, predictor.fit)
        rows = predictor.calibration.steps * len(predictor.calibrations)
        for monitor in (self.monitor, self._rest_monitor):
            monitor.recalibrated(rows, keep_factors=not refit.scores)
        if not self.monitor.alarms or predictor.fit.dead_time != before:
            self.monitor.declare_alarm()
        self._recent_scores.clear()
        self._recent_scores.extendleft(refit.scores)
        self._steps_since_alarm = len(refit.scores)
        self._widen()

    def ahead(self, action: ArrayLike, rng: np.random.Generator | int = 0) -> RegionBatch:
        """The regions from the latest state, at every step, while `action` (m,) is in force.

        They use this run's history, and allow for later actions that are not known yet. With a
        sensor, they are unbounded until its estimate has settled.
        `rng` is a generator or a seed, for the model's noise.

        Raises:
            InputError: No state has been observed, or the action is bad.
        """
        if not self._trail:
            raise InputError("no state has been observed; call begin first")
        predictor = self.predictor.holding()
        action = checked(action, predictor.system.spec.action, "action")
        states, past = self._trail.states_and_past(only_shown=False)
        actions = np.tile(action[:, None], (predictor.calibration.steps, 1, 1))
        predictor, inputs = predictor.recalling(states[-1, :, None], actions, past[1:, :, None])
        batch = predictor.regions_from(predictor.forecast(inputs, np.random.default_rng(rng)))
        batch.valid &= self._trail.is_settled
        return batch

    def _score(self, measured: Array) -> bool:
        """Score a `measured` state (d,), and return whether it was predicted to be at rest.

        Sample h starts h + 1 steps before it, so its region at step h is for that state.
        """
        system = self.predictor.system
        states, past = self._trail.states_and_past(only_shown=True)
        ahead = np.arange(self.predictor.calibration.steps)
        first_rows = len(states) - 2 - ahead
        rows = first_rows.clip(min=0)
        later = (rows + 1 + ahead[:, None]).clip(max=len(states) - 1)
        actions = past[later, states.shape[1] :].swapaxes(1, 2)
        points = np.tile(measured[system.axes, None], (len(ahead), 1, len(ahead)))
        results = []
        predictors = list(dict.fromkeys([self.predictor.with_history, self.predictor]))
        for predictor in predictors:
            memory = predictor.memory
            earlier = (rows - np.arange(memory)[::-1, None]).clip(min=0)
            _, inputs = predictor.recalling(states[rows].T, actions, past[earlier].swapaxes(1, 2))
            result = predictor.nonconformity(inputs, points, self._rng)
            kinds, groups, scores, resting = (field[ahead, ahead] for field in result[:4])
            scores = np.where(kinds < 0, np.inf, np.nan_to_num(scores, nan=np.inf))
            scores[first_rows < (memory if memory > 1 else 0)] = np.nan
            results.append(Nonconformity(kinds, groups, scores, resting, result.first_errors[:, 0]))
        self._judge([predictor.calibration for predictor in predictors], results)
        return bool(results[-1].resting[0])

    def _judge(self, calibrations: list[Calibration], results: list[Nonconformity]) -> None:
        """Test, adapt and remember. Each of `results` (H,) is for its one of `calibrations`."""
        kinds, groups, scores, resting, errors = map(np.array, zip(*results, strict=True))
        ratios = np.ravel(list(map(_threshold_ratios, calibrations, groups, scores)))
        # Without its history, a step is tested as it was served.
        with_history, *without = map(self._p_values, calibrations, results)
        p_values = np.where(np.isnan(with_history), [with_history, *without][-1], with_history)
        error = None if np.isnan(with_history[0]) else errors[0]
        # An unbounded step goes to the monitor that warns of those.
        is_apart = resting[-1, 0] and not (self._rest_monitor.alarms or np.isnan(p_values[0]))
        monitor = self._rest_monitor if is_apart else self.monitor
        if monitor is not self._last_monitor:
            monitor.begin_run()
        self._last_monitor = monitor
        alarms = self.monitor.alarms
        monitor.observe(p_values.tolist(), kinds.ravel(), ratios, error=error)
        if is_apart and monitor.alarms:
            self.monitor.declare_alarm()
        self._steps_since_alarm = (self._steps_since_alarm + 1) * (self.monitor.alarms == alarms)
        usable_scores = np.where(kinds < 0, np.nan, scores)
        self._recent_scores.appendleft((groups[::-1], usable_scores[::-1], resting[::-1]))
        self._widen()

    def _p_values(self, calibration: Calibration, result: Nonconformity) -> Array:
        """NaN where nothing was tested. An infeasible outcome misses even an unbounded region."""
        kinds, groups, scores = (field[self._tested_steps] for field in result[:3])
        unbounded = np.isinf(calibration.thresholds[groups]) & (kinds >= 0)
        p_values = calibration.p_values(kinds, groups, scores)
        return np.where(np.isnan(scores) | unbounded, np.nan, p_values)

    def recalibrated(self, steps: int = 0) -> RegionPredictor:
        """A predictor that is calibrated on recent steps alone, with the same model and trees.

        Args:
            steps: How many of the latest to use; by default, all since the last alarm began.

        Raises:
            InputError: Too few steps have been observed; or, during an alarm, too few in motion.
        """
        recent = [*islice(self._recent_scores, steps or self._steps_since_alarm)]
        needed = max(_MIN_RECALIBRATION_STEPS, scores_needed(self.monitor.alpha))
        if len(recent) < needed:
            raise InputError(
                f"recalibrating takes {needed} steps, and there are {len(recent)}; "
                "let the robot run, or ask for more steps"
            )
        moving = sum(not resting[0, 0] for _, _, resting in recent)
        is_about_motion = (
            self.monitor.status == CoverageStatus.ALARM and not self._rest_monitor.alarms
        )
        if is_about_motion and 2 * moving < needed:
            raise InputError(
                f"the alarm is about motion, and only {moving} of those steps have any; "
                "drive the robot, and then recalibrate"
            )
        fields = (np.stack(field, axis=-1) for field in zip(*recent, strict=True))
        calibrations = [
            recalibrate(calibration, groups, scores, resting, needed)
            for calibration, groups, scores, resting in zip(
                self.predictor.calibrations, *fields, strict=True
            )
        ]
        return RegionPredictor(self.predictor.system, *calibrations)


def _references(calibration: Calibration) -> list[list[Reference]]:
    """What each tested step's p-values rest on: in motion, and then at rest."""
    rest_counts = calibration.rest_counts
    counts = (
        calibration.counts - rest_counts,
        np.where(rest_counts, rest_counts, calibration.counts),
    )
    dependence = iter(calibration.dependence)
    steps = tested_steps(calibration.steps)
    return [[Reference(part[step], next(dependence)) for step in steps] for part in counts]


def _threshold_ratios(calibration: Calibration, groups: Array, scores: Array) -> Array:
    """Scores over the thresholds in force. One that was widened without end gives zero."""
    thresholds = np.minimum(calibration.thresholds, np.finfo(float).max)
    is_unbounded = np.isinf(calibration.fitted_thresholds)
    return threshold_ratios(scores, np.where(is_unbounded, np.inf, thresholds)[groups])
