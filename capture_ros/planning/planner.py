"""Model predictive path integral control on calibrated regions."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array, checked, kernel, wrapped
from capture_ros.crew import Crew, with_threads
from capture_ros.draws import BulkGenerator
from capture_ros.errors import InputError
from capture_ros.planning.discs import Discs
from capture_ros.planning.hazards import WorldHazard, with_task_hazards
from capture_ros.planning.methods import METHODS, method_named
from capture_ros.planning.mppi import Choice, Update
from capture_ros.planning.objective import Objective
from capture_ros.planning.problem import CheckedHazard, CostTerm, Hazard, Problem, Rollouts
from capture_ros.planning.risk import RiskTerm
from capture_ros.planning.sampling import sample_controls
from capture_ros.planning.settings import PlannerSettings
from capture_ros.planning.terms import GoalCost, PathCost
from capture_ros.planning.terms.ceiling import Ceilings
from capture_ros.regions.dead_time import MAX_DEAD_TIME
from capture_ros.regions.functions import FunctionModel
from capture_ros.regions.memory import require_memory
from capture_ros.regions.predictor import RegionPredictor
from capture_ros.world import World

_MAX_STALL = 5  # multiples of the patience


@dataclass(frozen=True, eq=False)
class Plan:
    """T steps for a robot of d states and m actions.

    A plan that is neither safe nor blocked leads away from a hazard, or takes a risk that the
    problem allows.

    Attributes:
        actions: (T, m).
        path: The mean states (T + 1, d) that they give, from the current one.
        costs: Each term's weighted cost.
        safe: Whether the region at every calibrated step is bounded and holds no hazard, and the
            mean path meets none; and the first action keeps the task's `ceilings`.
        controls: The sampled controls (T, m) behind the actions, which the next plan starts from.
        stall_time: For how many seconds the robot has lately fallen behind the settings' `pace`.
        blocked: Whether no rollout would do, so that the actions are the controls' braking ones.
        past: (K, d + m). The states before this plan's, oldest first, each with its action. There
            are at least as many as the model can use.
    """

    actions: Array
    path: Array
    costs: dict[str, float]
    safe: bool
    controls: Array
    stall_time: float
    blocked: bool = False
    past: Array | None = None

    @property
    def action(self) -> Array:
        """The action (m,) to apply now."""
        return self.actions[0]


class Planner:
    """Plans one step at a time. It keeps no state: pass each plan back for the next.

    Args:
        predictor: The calibrated regions. Their task's `obstacles`, `limits` and `ceilings` apply.
        problem: The controls, cost terms and hazards.
        settings: How to sample and weigh rollouts; the defaults if None.
        method: The risk term, or the name of one in `METHODS`.

    Raises:
        InputError: The settings, controls or hazards do not suit the task, or the calibration does
            not suit the risk term.
    """

    def __init__(
        self,
        predictor: RegionPredictor,
        problem: Problem,
        settings: PlannerSettings | None = None,
        method: RiskTerm | str = "capture",
    ) -> None:
        system = predictor.system
        self.predictor = predictor.with_history
        self._any_query = predictor
        self.settings = settings = settings or PlannerSettings()
        self._ceilings = Ceilings(predictor, settings.horizon)
        self.problem = problem = replace(
            problem,
            terms=self._ceilings.added_to(problem.terms),
            controls=problem.controls.for_actions(system.spec.action),
            hazards=with_task_hazards(problem.hazards, system),
        )
        self.risk = method if isinstance(method, RiskTerm) else method_named(method)
        calibration = self.predictor.calibration
        self.risk.require_suitable(calibration)
        if settings.horizon <= calibration.dead_time:
            raise InputError(
                f"horizon: commands act {calibration.dead_time} periods late; plan further ahead"
            )
        require_memory(system, settings.samples, settings.horizon, calibration.particles)
        self._hazards = [self._checked(hazard) for hazard in problem.hazards]
        self._hazard_terms: dict[str, CostTerm] = {
            "failure": _failure,
            self.risk.name: partial(self.risk.cost, settings=settings),
        }
        terms = self._terms(self._hazards)
        for name in settings.weights.keys() - {*terms, *self._hazard_terms, *METHODS}:
            raise InputError(f"weights: '{name}' is not one of {', '.join(terms)}")
        self._weights = _with_caution(settings, problem, self.risk.name)
        self._rest = np.tile(problem.controls.rest, (settings.horizon, 1))
        self._calibrated_steps = min(calibration.steps, settings.horizon)
        self._crew = Crew()
        # Once glibc has freed a block this large, it keeps smaller ones for reuse. Otherwise
        # every plan would fault its particles' pages in afresh.
        np.empty(30 * 2**20, np.uint8)

    def plan(
        self,
        state: ArrayLike,
        rng: np.random.Generator,
        previous: Plan | None = None,
        applied: ArrayLike | None = None,
        world: World | None = None,
    ) -> Plan:
        """Plan from a measured state.

        Args:
            state: (d,), in the order of the task's names.
            rng: For the samples and the model's noise.
            previous: The plan made one period earlier, around which this one samples.
            applied: The action (m,) applied in that period, if it was not that plan's.
            world: More to avoid in this call, in the state's frame, over the task's `position` and
                grown by its `radius`. It is taken to stand still until the horizon.

        Raises:
            InputError: The state, the action or the world does not suit the task, or a cost term
                or hazard misbehaves.
        """
        system = self.predictor.system
        controls = self.problem.controls
        state = checked(state, system.spec.state, "state")
        if previous is None:
            nominal = self._rest
            correction = np.zeros(nominal.shape)
            last_action = np.zeros(nominal.shape[1])
            stall_time = 0.0
        else:
            nominal = np.concatenate([previous.controls[1:], previous.controls[-1:]])
            error = _error(state, previous.path, system.is_angle)
            correction = controls.correct(error, len(self._rest))
            last_action = previous.action
            stall_time = self._stall_time(previous, state)
        if applied is not None:
            last_action = checked(applied, system.spec.action, "the applied action")
        sequences = sample_controls(controls, self.settings, state, nominal, correction, rng)
        past = self._past(previous, last_action)
        objective = self.objective(state, last_action, world, stall_time, past)
        noise = BulkGenerator(rng.bit_generator) if isinstance(system.model, FunctionModel) else rng
        samples = self._crew.run(objective.evaluate, sequences, noise, True)
        update = Update(objective, samples, self.settings.temperature, self._calibrated_steps, rng)
        choice = with_threads(1, update.choose, self.problem.remaining is not None)
        blocked = choice is None
        if choice is None:
            braking = np.ascontiguousarray(sequences[:, :, -1:])
            choice = Choice(objective.evaluate(braking, rng), 0, False)
        (rollouts, costs, _), best, safe = choice
        terms = zip(
            objective.terms, objective.weights.tolist(), costs[:, best].tolist(), strict=True
        )
        return Plan(
            actions=rollouts.forecast.actions[:, :, best].astype(np.float64),
            path=rollouts.forecast.path[:, :, best].astype(np.float64),
            costs={name: weight and weight * cost for name, weight, cost in terms},
            safe=safe and self._ceilings.hold(rollouts, best),
            controls=rollouts.controls[:, :, best],
            stall_time=stall_time,
            blocked=blocked,
            past=past,
        )

    def objective(
        self,
        state: Array,
        last_action: Array,
        world: World | None = None,
        stall_time: float = 0.0,
        past: Array | None = None,
    ) -> Objective:
        """What a plan would minimise, for scoring control sequences of your own.

        Args:
            state: (d,), from which they start.
            last_action: The action (m,) that led to it.
            world: As for `plan`.
            stall_time: In seconds. Risk weighs 1/e as much for each `patience` of it.
            past: As in `Plan`. By default, only the last action is known.

        Raises:
            InputError: `world` is not a `World`.
        """
        if not (world is None or isinstance(world, World)):
            raise InputError(f"world: give a World, not a {type(world).__name__}")
        hazards = self._hazards
        if world:
            constraints = self.predictor.system.constraints
            hazards = [*hazards, WorldHazard(world, constraints.position, constraints.radius)]
        terms = self._terms(hazards)
        weights = np.array([self._weights.get(name, 1.0) for name in terms])
        if hazards:  # then the last term is the risk
            weights[-1] *= math.exp(-stall_time / self.settings.patience)
        if past is None:
            past = np.concatenate([state, last_action])[None]
        return Objective(
            self._any_query, self.problem.controls, terms, weights, hazards, state, past
        )

    def _past(self, previous: Plan | None, last_action: Array) -> Array | None:
        """The `previous` plan's past, and then its own start.

        It is long enough for any dead time, as a refit may bring one before the next plan.
        """
        if previous is None:
            return None
        memory = max(self.predictor.memory, MAX_DEAD_TIME + 1)
        latest = np.concatenate([previous.path[0], last_action])[None]
        return (
            latest if previous.past is None else np.concatenate([previous.past, latest])[-memory:]
        )

    def _checked(self, hazard: Hazard) -> Hazard:
        """Refuse bad shapes before the robot moves. Any other hazard is checked at each call."""
        system = self.predictor.system
        shapes = hazard.for_system(system) if isinstance(hazard, Discs) else hazard
        if not isinstance(shapes, WorldHazard):
            return CheckedHazard(hazard)
        shapes.geometry(system)
        return hazard

    def _terms(self, hazards: list[Hazard]) -> Mapping[str, CostTerm]:
        """The problem's cost terms, and then the planner's own two if there are `hazards`."""
        if not hazards:
            return self.problem.terms
        for name in self.problem.terms.keys() & self._hazard_terms:
            raise InputError(f"the cost term '{name}' has the name of one of the planner's own")
        return {**self.problem.terms, **self._hazard_terms}

    def _stall_time(self, previous: Plan, state: Array) -> float:
        """The last plan's, plus a period, less the time that the progress since would take."""
        remaining = self.problem.remaining
        if remaining is None:
            return 0.0
        pace = self.settings.pace
        progress = remaining(previous.path[0]) - remaining(state)
        stall_time = previous.stall_time + self.predictor.system.spec.period - progress / pace
        # Close to the goal there is little left to gain, so waiting there costs no caution.
        longest = min(_MAX_STALL * self.settings.patience, remaining(state) / pace)
        return float(min(max(stall_time, 0), longest))


def _with_caution(settings: PlannerSettings, problem: Problem, risk: str) -> dict[str, float]:
    """The weights by name, under which the `risk` weighs `caution` times as much against progress.

    More risk buys safety for little time, but less of it saves none, as other terms then hold the
    robot back. So boldness raises the terms that draw it on, if the `problem` has any such.
    """
    factors = {risk: settings.caution}
    onward = [
        name
        for name, term in problem.terms.items()
        if name == "progress" or isinstance(term, GoalCost | PathCost)
    ]
    if onward and settings.caution < 1:
        factors = dict.fromkeys(onward, 1 / settings.caution)
    weights = settings.weights
    return weights | {name: factor * weights.get(name, 1.0) for name, factor in factors.items()}


@kernel
def _error(state: Array, path: Array, is_angle: Array) -> Array:
    """How far a `state` (d,) is from where the `path` (T + 1, d) of the last plan put it."""
    error = state - path[1]
    for axis in range(len(error)):
        error[axis] = wrapped(error[axis]) if is_angle[axis] else error[axis]
    return error


def _failure(rollouts: Rollouts) -> Array:
    """Zero if the mean path stays clear; otherwise up to 1, the sooner it meets a hazard."""
    return 1 - rollouts.steps_to_failure / len(rollouts.controls)
