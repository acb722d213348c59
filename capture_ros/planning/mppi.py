"""Model predictive path integral control on calibrated regions."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array, checked, kernel
from capture_ros.errors import InputError
from capture_ros.planning.methods import METHODS, method_named
from capture_ros.planning.problem import Problem, Rollouts
from capture_ros.planning.risk import failure
from capture_ros.planning.sampling import sample
from capture_ros.planning.settings import PlannerSettings
from capture_ros.regions.batch import RegionBatch
from capture_ros.regions.model import Inputs
from capture_ros.regions.predictor import RegionPredictor

_MOST_IMPATIENT = 5  # multiples of the patience
_TEMPERATURES = (1.0, 0.25, 4.0)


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
        self._rest = np.tile(problem.controls.rest, (settings.horizon, 1))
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
        rest = self._rest
        nominal, correction, last = rest, np.zeros(rest.shape), np.zeros(rest.shape[1])
        delay = 0.0
        if previous is not None:
            nominal = np.concatenate([previous.controls[1:], previous.controls[-1:]])
            correction = self.problem.controls.correct(state - previous.path[1], len(rest))
            last, delay = previous.action, self._delay(previous, state)
        if applied is not None:
            last = checked(applied, self.predictor.system.spec.action, "the applied action")
        weights = self._weights * math.exp(-delay / self.settings.patience) ** self._is_risk
        samples = sample(self.problem.controls, self.settings, state, nominal, correction, rng)
        settled = self.predictor.system.model.settled(state, last)
        rollouts, costs = self._evaluate(state, last, settled, samples, rng)
        shares, safe = _shares(
            np.einsum("k,kn->n", weights, costs), rollouts.clear, self.settings.temperature
        )
        candidates = (
            np.einsum("tmn,kn->tmk", samples, shares, order="C")
            if safe
            else rest[:, :, None].copy()
        )
        # The mean of two good plans may cross a hazard, so the means must earn their place.
        rollouts, costs = self._evaluate(state, last, settled, candidates, rng)
        totals = weights @ costs
        totals[-1] += self.settings.temperature
        best = int(np.lexsort((totals, ~rollouts.clear))[0])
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
        return self._evaluate(
            state, last, self.predictor.system.model.settled(state, last), controls, rng
        )

    def _evaluate(
        self, state: Array, last: Array, settled: Array, controls: Array, rng: np.random.Generator
    ) -> tuple[Rollouts, Array]:
        samples = controls.shape[2]
        starts, previous = state[:, None].repeat(samples, 1), last[:, None].repeat(samples, 1)
        actions = self.problem.controls.actions(settled, controls)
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
        return float(min(max(delay, 0), most))


@kernel
def _shares(totals: Array, clear: Array, temperature: float) -> tuple[Array, bool]:
    """Each sample's share (4, n) in the means, and then in the best clear one, if there is any."""
    shares, best, least = np.zeros((len(_TEMPERATURES) + 1, len(totals)), np.float32), -1, np.inf
    for i in range(len(totals)):
        if np.isfinite(totals[i]):
            least = min(least, totals[i])
            if clear[i] and (best < 0 or totals[i] < totals[best]):
                best = i
    for row, multiple in enumerate(_TEMPERATURES):
        for i in range(len(totals)):
            excess = (totals[i] - least) / (multiple * temperature)
            if 0 <= excess < 20:
                shares[row, i] = np.exp(np.float32(-excess))
        shares[row] /= shares[row].sum()
    shares[-1, best] = 1
    return shares, best >= 0
