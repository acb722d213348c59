"""Model predictive path integral control on calibrated regions."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array, checked
from capture_ros.errors import InputError
from capture_ros.planning.methods import METHODS, method_named
from capture_ros.planning.problem import Problem, Rollouts
from capture_ros.planning.risk import failure
from capture_ros.planning.settings import PlannerSettings
from capture_ros.regions.batch import RegionBatch
from capture_ros.regions.model import Inputs
from capture_ros.regions.predictor import RegionPredictor

_TIME_SCALES = (12, 5, 2)  # steps between the knots of each layer of noise
_AMPLITUDES = (0.15, 1.5)  # the range of the samples' own multiples of the noise
_MOST_CORRECTION = 1.3  # samples take random multiples of the correction, up to this
_MOST_IMPATIENT = 5  # multiples of the patience
_TEMPERATURES = np.array([[1.0], [0.25], [4.0]], dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Plan:
    """`actions` (T, m), the mean `path` (T + 1, d) that they give, and each term's weighted cost.

    If `safe` is false, every rollout met a hazard, and the actions are the safe ones. `delay` is
    how many seconds the robot has lately been held up.
    """

    actions: Array
    path: Array
    costs: dict[str, float]
    safe: bool
    controls: Array
    delay: float

    @property
    def action(self) -> Array:
        """The action (m,) to apply now."""
        return self.actions[0]


class Planner:
    """Plans one step at a time. It keeps no state: pass each plan back for the next."""

    def __init__(
        self,
        predictor: RegionPredictor,
        problem: Problem,
        settings: PlannerSettings | None = None,
        method: str = "capture",
    ) -> None:
        self.predictor, self.problem = predictor.informed, problem
        self.settings = settings = settings or PlannerSettings()
        self.terms = dict(problem.terms)
        if problem.hazards:
            self.terms["failure"] = failure
            self.terms[method] = method_named(method).risk(self.predictor.calibration, settings)
        for name in settings.weights.keys() - {*self.terms, *METHODS, "failure"}:
            raise InputError(f"weights: '{name}' is not one of {', '.join(self.terms)}")
        checked(problem.controls.lower, predictor.system.spec.action, "the controls' lower limit")
        self._weights = np.array([settings.weights.get(name, 1.0) for name in self.terms])
        self._is_risk = np.array([name == method for name in self.terms])
        self._basis = _noise_basis(settings.horizon)
        # Once glibc has freed a block this large, it keeps smaller ones for reuse. Otherwise
        # every plan would fault its particles' pages in afresh.
        np.empty(30 * 2**20, np.uint8)

    def plan(
        self,
        state: ArrayLike,
        rng: np.random.Generator,
        previous: Plan | None = None,
        applied: ArrayLike | None = None,
    ) -> Plan:
        """The plan from `state` (d,), sampled around the one made a step earlier.

        Give the action that was `applied` in that step if it was not the plan's.
        """
        state = checked(state, self.predictor.system.spec.state, "state")
        rest = np.tile(self.problem.controls.rest, (self.settings.horizon, 1))
        nominal, correction, last = rest, np.zeros_like(rest), np.zeros_like(rest[0])
        delay = 0.0
        if previous is not None:
            nominal = np.concatenate([previous.controls[1:], previous.controls[-1:]])
            correction = self.problem.controls.correct(state - previous.path[1], len(rest))
            last, delay = previous.action, self._delay(previous, state)
        if applied is not None:
            last = checked(applied, self.predictor.system.spec.action, "the applied action")
        weights = self._weights * np.where(
            self._is_risk, np.exp(-delay / self.settings.patience), 1
        )
        samples = self._sample(state, nominal, correction, rng)
        rollouts, costs = self.evaluate(state, last, samples, rng)
        totals = weights @ costs
        usable = np.isfinite(totals)
        clear = usable & (rollouts.steps_clear() == len(rest))
        safe = bool(clear.any())
        candidates = rest[:, :, None]
        if safe:
            totals = np.where(usable, totals, np.inf)
            excess = (totals - totals.min()) / self.settings.temperature
            shares = np.exp(-np.minimum(excess / _TEMPERATURES, 60)).astype(np.float32)
            means = samples @ (shares / shares.sum(axis=1, keepdims=True)).T
            candidates = np.dstack([means, samples[:, :, np.where(clear, totals, np.inf).argmin()]])
        # The mean of two good plans may cross a hazard, so the means must earn their place.
        rollouts, costs = self.evaluate(state, last, np.ascontiguousarray(candidates), rng)
        totals = np.nan_to_num(weights @ costs, nan=np.inf)
        totals[-1] += self.settings.temperature
        best = int(np.lexsort((totals, rollouts.steps_clear() < len(rest)))[0])
        return Plan(
            actions=rollouts.forecast.actions[:, :, best].astype(np.float64),
            path=rollouts.forecast.path[:, :, best].astype(np.float64),
            costs=dict(zip(self.terms, (weights * costs[:, best]).tolist(), strict=True)),
            safe=safe,
            controls=candidates[:, :, best],
            delay=delay,
        )

    def evaluate(
        self, state: Array, last: Array, controls: Array, rng: np.random.Generator
    ) -> tuple[Rollouts, Array]:
        """Each term's cost (terms, n) for `controls` (T, m, n) after the action `last`."""
        samples = controls.shape[2]
        starts, previous = (np.repeat(part[:, None], samples, axis=1) for part in (state, last))
        actions = self.problem.controls.actions(
            self.predictor.system.model.settled(state, last), controls
        )
        forecast = self.predictor.forecast(Inputs(starts, actions, previous), rng)
        regions = RegionBatch(forecast, self.predictor.calibration, np.ones(samples, bool))
        rollouts = Rollouts(controls, regions, self.problem.hazards)
        costs = np.empty((len(self.terms), samples))
        for row, (name, term) in enumerate(self.terms.items()):
            try:
                cost = term(rollouts)
            except InputError:
                raise
            except Exception as error:
                raise InputError(f"the cost term '{name}' raised {error!r}") from error
            if getattr(cost, "shape", None) != (samples,):
                raise InputError(f"the cost term '{name}' must return an array of shape (n,)")
            costs[row] = cost
        return rollouts, costs

    def _delay(self, previous: Plan, state: Array) -> float:
        remaining, settings = self.problem.remaining, self.settings
        if remaining is None:
            return 0.0
        gain = remaining(previous.path[0]) - remaining(state)
        delay = previous.delay + self.predictor.system.spec.period - gain / settings.pace
        # Close to the goal there is little left to gain, so waiting there costs no caution.
        most = min(_MOST_IMPATIENT * settings.patience, remaining(state) / settings.pace)
        return float(np.clip(delay, 0, most))

    def _sample(
        self, state: Array, nominal: Array, correction: Array, rng: np.random.Generator
    ) -> Array:
        """The nominal sequence, a braking one, and opposite pairs around corrected nominals."""
        controls, count = self.problem.controls, self.settings.samples
        steps, size = nominal.shape
        pairs = (count - 2) // 2
        knots = rng.standard_normal((self._basis.shape[1], size * pairs), dtype=np.float32)
        spread = self.settings.noise * (controls.upper - controls.lower) / 2
        amplitudes = np.linspace(*_AMPLITUDES, pairs, dtype=np.float32)
        noise = (self._basis @ knots).reshape(steps, size, pairs) * np.outer(spread, amplitudes)
        samples = np.repeat(nominal[:, :, None].astype(np.float32), count, axis=2)
        shift = (
            correction[:, :, None].astype(np.float32)
            * rng.random(pairs, dtype=np.float32)
            * _MOST_CORRECTION
        )
        samples[:, :, :pairs] += shift + noise
        samples[:, :, pairs : 2 * pairs] += shift - noise
        samples[:, :, -1] = controls.brake(state, steps)
        return samples.clip(controls.lower[:, None], controls.upper[:, None], out=samples)


def _noise_basis(steps: int) -> Array:
    """Hat functions (T, knots) at several time scales, giving each step unit variance."""
    times = np.arange(steps)[:, None]
    hats = [
        np.maximum(0, 1 - np.abs(times - np.arange(0, steps + width - 1, width)) / width)
        for width in _TIME_SCALES
    ]
    basis = np.hstack(hats)
    return (basis / np.linalg.norm(basis, axis=1, keepdims=True)).astype(np.float32)
