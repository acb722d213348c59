"""Model predictive path integral control on calibrated regions."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array, checked, kernel, weighted_sums, wrap
from capture_ros.errors import InputError
from capture_ros.planning.exposure import CLEAR, TOUCHING, UNBOUNDED, exposure
from capture_ros.planning.methods import METHODS, method_named
from capture_ros.planning.obstacles import with_task_hazards
from capture_ros.planning.problem import CheckedHazard, Problem, Rollouts
from capture_ros.planning.risk import failure
from capture_ros.planning.sampling import sample
from capture_ros.planning.settings import PlannerSettings
from capture_ros.planning.solids import Solids
from capture_ros.regions.batch import RegionBatch
from capture_ros.regions.memory import require_memory
from capture_ros.regions.model import Inputs
from capture_ros.regions.predictor import RegionPredictor
from capture_ros.regions.space import INFEASIBLE

_MOST_IMPATIENT = 5  # multiples of the patience
_TEMPERATURES = (1.0, 0.25, 4.0)


@dataclass(frozen=True, eq=False)
class Plan:
    """`actions` (T, m), the mean `path` (T + 1, d) that they give, and each term's weighted cost.

    It is `safe` if the region at every calibrated step is bounded and holds no hazard, and the mean
    path meets none. If it is `blocked`, no rollout would do, and the actions are the safe ones.
    A plan that is neither leads away from a hazard, or takes a risk that the problem allows.
    `delay` is how many seconds the robot has lately been held up.
    """

    actions: Array
    path: Array
    costs: dict[str, float]
    safe: bool
    controls: Array
    delay: float
    blocked: bool = False

    @property
    def action(self) -> Array:
        """The action (m,) to apply now."""
        return self.actions[0]


class _Start(NamedTuple):
    """The `state`, the `last` action, the state once that has `settled`, and if it is feasible."""

    state: Array
    last: Array
    settled: Array
    feasible: bool


class _Sampled(NamedTuple):
    """The samples' `rollouts` from a `start`, and their `totals` (n,) under these `weights`."""

    start: _Start
    rollouts: Rollouts
    totals: Array
    weights: Array


class _Choice(NamedTuple):
    """The `best` of some rollouts, with their unweighted `costs` and its regions' `exposure`."""

    rollouts: Rollouts
    best: int
    costs: Array
    exposure: Array


class Planner:
    """Plans one step at a time. It keeps no state: pass each plan back for the next.

    It keeps clear of the problem's hazards, and of the `obstacles` and `limits` of the predictor's
    task. Raises InputError for settings, controls or hazards that do not suit that task.
    """

    def __init__(
        self,
        predictor: RegionPredictor,
        problem: Problem,
        settings: PlannerSettings | None = None,
        method: str = "capture",
    ) -> None:
        self.predictor, system = predictor.with_history, predictor.system
        self.settings = settings = settings or PlannerSettings()
        self.problem = problem = replace(
            problem,
            controls=problem.controls.for_actions(system.spec.action),
            hazards=with_task_hazards(problem.hazards, system),
        )
        calibration = self.predictor.calibration
        require_memory(system, settings.samples, settings.horizon, calibration.particles)
        self._hazards = [
            one if isinstance(one, Solids) else CheckedHazard(one) for one in problem.hazards
        ]
        for hazard in self._hazards:
            if isinstance(hazard, Solids):
                hazard.placed(system)  # refuses a bad one before the robot moves
        self.terms, risk = dict(problem.terms), method_named(method).risk
        if problem.hazards:
            for name in self.terms.keys() & {"failure", method}:
                raise InputError(f"the cost term '{name}' has the name of one of the planner's own")
            self.terms |= {"failure": failure, method: risk(calibration, settings)}
        for name in settings.weights.keys() - {*self.terms, *METHODS, "failure"}:
            raise InputError(f"weights: '{name}' is not one of {', '.join(self.terms)}")
        self._weights = np.array([settings.weights.get(name, 1.0) for name in self.terms])
        self._is_risk = np.array([name == method for name in self.terms])
        self._rest = np.tile(problem.controls.rest, (settings.horizon, 1))
        self._calibrated = min(calibration.steps, settings.horizon)
        self._cautious = bool(problem.hazards) and problem.remaining is None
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
        system, controls, rest = self.predictor.system, self.problem.controls, self._rest
        state = checked(state, system.spec.state, "state")
        nominal, correction, last = rest, np.zeros(rest.shape), np.zeros(rest.shape[1])
        delay = 0.0
        if previous is not None:
            nominal = np.concatenate([previous.controls[1:], previous.controls[-1:]])
            error = wrap(state - previous.path[1], system.is_angle)
            correction = controls.correct(error, len(rest))
            last, delay = previous.action, self._delay(previous, state)
        if applied is not None:
            last = checked(applied, system.spec.action, "the applied action")
        weights = self._weights * math.exp(-delay / self.settings.patience) ** self._is_risk
        samples = sample(controls, self.settings, state, nominal, correction, rng)
        start = self._start(state, last)
        rollouts, costs = self._evaluate(start, samples, rng)
        sampled = _Sampled(start, rollouts, _totals(weights, costs), weights)
        choice = self._cheapest(sampled, rng) or self._least_exposed(sampled, rng)
        blocked = choice is None
        if choice is None:
            rollouts, costs = self._evaluate(start, rest[:, :, None].copy(), rng)
            choice = _Choice(rollouts, 0, costs, np.array([UNBOUNDED]))
        rollouts, best, costs, exposed = choice
        shares = zip(self.terms, weights.tolist(), costs[:, best].tolist(), strict=True)
        return Plan(
            actions=rollouts.forecast.actions[:, :, best].astype(np.float64),
            path=rollouts.forecast.path[:, :, best].astype(np.float64),
            costs={name: weight and weight * cost for name, weight, cost in shares},
            safe=not any(exposed[: self._calibrated].tolist()),
            controls=rollouts.controls[:, :, best],
            delay=delay,
            blocked=blocked,
        )

    def _cheapest(self, sampled: _Sampled, rng: np.random.Generator) -> _Choice | None:
        """The plan by cost alone, if its own regions will do. They mostly will, and are few."""
        shares, found = _shares(sampled.totals, sampled.rollouts.clear, self.settings.temperature)
        if not found:
            return None
        rollouts, costs, totals = self._average(sampled, shares, rng)
        best = int(np.lexsort((totals, ~rollouts.clear))[0])
        if not (rollouts.clear[best] and totals[best] < np.inf):
            return None
        steps = self.settings.horizon if self._cautious else self._calibrated
        exposed = exposure(rollouts, steps)[:, best]
        if self.problem.hazards and max(exposed.tolist()) > (CLEAR if self._cautious else TOUCHING):
            return None
        return _Choice(rollouts, best, costs, exposed)

    def _least_exposed(self, sampled: _Sampled, rng: np.random.Generator) -> _Choice | None:
        """The plan from the samples whose regions touch a hazard least, if any will do."""
        _, rollouts, totals, _ = sampled
        ranks = self._ranks(rollouts, exposure(rollouts, self.settings.horizon), totals)
        if ranks.min() == np.inf:
            return None
        kept = ranks == ranks.min()
        shares, _ = _shares(np.where(kept, totals, np.inf), kept, self.settings.temperature)
        rollouts, costs, totals = self._average(sampled, shares, rng)
        exposed = exposure(rollouts, self.settings.horizon)
        ranks = self._ranks(rollouts, exposed, totals)
        best = int(np.lexsort((totals, ranks))[0])
        return _Choice(rollouts, best, costs, exposed[:, best]) if ranks[best] < np.inf else None

    def _ranks(self, rollouts: Rollouts, exposed: Array, totals: Array) -> Array:
        """Counts (n,) of the regions that are not clear, in which the calibrated ones come first.

        Infinite for a rollout that is neither safe, nor bounded and on its way out of danger.
        """
        near, far = np.split(exposed, [self._calibrated])
        touches = (near != CLEAR).sum(axis=0)
        escapes = (exposed[-1] == CLEAR) & (near != UNBOUNDED).all(axis=0)
        usable = rollouts.clear & (totals < np.inf) & ((touches == 0) | escapes)
        return np.where(usable, len(exposed) * touches + (far != CLEAR).sum(axis=0), np.inf)

    def _average(
        self, sampled: _Sampled, shares: Array, rng: np.random.Generator
    ) -> tuple[Rollouts, Array, Array]:
        """The rollouts, costs and totals of the means, and last of the best sample.

        The mean of two good plans may cross a hazard, so the means must earn their place.
        """
        means = np.einsum("tmn,kn->tmk", sampled.rollouts.controls, shares, order="C")
        rollouts, costs = self._evaluate(sampled.start, means, rng)
        totals = _totals(sampled.weights, costs)
        totals[-1] += self.settings.temperature
        return rollouts, costs, totals

    def evaluate(
        self, state: Array, last: Array, controls: Array, rng: np.random.Generator
    ) -> tuple[Rollouts, Array]:
        """Each term's cost (terms, n) for `controls` (T, m, n) after the action `last`."""
        return self._evaluate(self._start(state, last), controls, rng)

    def _start(self, state: Array, last: Array) -> _Start:
        system = self.predictor.system
        kind = system.space.locate(state[system.axes][None]).kinds[0]
        return _Start(state, last, system.model.settled(state, last), kind != INFEASIBLE)

    def _evaluate(
        self, start: _Start, controls: Array, rng: np.random.Generator
    ) -> tuple[Rollouts, Array]:
        state, last, settled, feasible = start
        samples = controls.shape[2]
        starts, previous = state[:, None].repeat(samples, 1), last[:, None].repeat(samples, 1)
        actions = self.problem.controls.actions(settled, controls)
        forecast = self.predictor.forecast(Inputs(starts, actions, previous), rng)
        regions = RegionBatch(
            forecast, self.predictor.calibration, np.array([feasible]).repeat(samples)
        )
        rollouts = Rollouts(controls, regions, self._hazards)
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
def _totals(weights: Array, costs: Array) -> Array:
    """Each rollout's cost (n,); infinite if that is not finite. A weight of 0 leaves a term out."""
    totals = weighted_sums(weights.reshape(1, -1), costs)[0]
    return np.where(np.isfinite(totals), totals, np.inf)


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
