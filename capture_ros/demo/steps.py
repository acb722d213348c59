"""The work of one control step, as the nodes and the loop without ROS 2 both do it."""

import gc
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.demo.settings import PilotSettings, PlantSettings, ServerSettings
from capture_ros.errors import InputError
from capture_ros.planning import Plan, Planner
from capture_ros.regions import Inputs, Region, RegionMonitor, RegionPredictor
from capture_ros.regions.forecast import Forecast
from capture_ros.tasks import Mission, Outcome, Plant, Task
from capture_ros.tasks.plant import Percept

_PLANT, _PLANNER, _PREDICTOR, _MONITOR = range(2, 6)  # streams of a seed; a log takes stream 1


class Observation(NamedTuple):
    """The plant's `state` (d,) at a step, and the action (m,) that was `applied` to reach it."""

    episode: int
    step: int
    state: Array
    applied: Array
    outcome: Outcome = Outcome.RUNNING
    percept: Percept | None = None

    @property
    def measured(self) -> Array:
        """The state as the robot knows it."""
        return self.percept.state if self.percept else self.state

    def follows(self, before: "Observation | None") -> bool:
        """Whether this is one step after `before`."""
        return before is not None and (self.episode, self.step - 1) == before[:2]

    def repeats(self, before: "Observation | None") -> bool:
        """Whether this is `before` again, as a plant that stands still sends it."""
        return (
            before is not None
            and self[:2] == before[:2]
            and np.array_equal(self.state, before.state)
        )

    def ending(self, period: float) -> str:
        """How the episode ended, in words."""
        return f"Episode {self.episode + 1}: {self.outcome.value} after {self.step * period:.1f} s"


class Simulation:
    """A plant that counts its episodes and steps."""

    def __init__(self, task: Task, settings: PlantSettings) -> None:
        self.plant: Plant = task.plant()
        self.steps, self._seed, self._idle = 0, settings.seed, np.zeros(len(task.spec.action))
        self._drift = tuple(settings.drift.replace(",", " ").split())
        self._drift_step = settings.drift_step
        for name in {*self._drift} - {*self.plant.drifts}:
            known = ", ".join(self.plant.drifts) or "none"
            raise InputError(f"drift: '{name}' is not one of this plant's, which are {known}")

    def begin(self, episode: int) -> Observation:
        """Start an episode. Its noise depends on the seed and its number alone."""
        state = self.plant.reset(np.random.default_rng([self._seed, _PLANT, episode]))
        percept = self.plant.perceive()
        # A robot that is steered by setpoints has one from the start.
        applied = self.plant.safe_action() if percept else self._idle
        self.now = Observation(episode, 0, state, applied, percept=percept)
        return self.now

    def step(self, action: Array) -> Observation:
        """Apply an action for one period."""
        if self.steps == self._drift_step:
            self.plant.drifted = self._drift
        state, now, self.steps = self.plant.step(action), self.now, self.steps + 1
        self.now = Observation(
            now.episode, now.step + 1, state, action, self.plant.outcome, self.plant.perceive()
        )
        return self.now


class Pilot:
    """A planner that carries its plan from each step to the next."""

    def __init__(
        self, predictor: RegionPredictor, mission: Mission, settings: PilotSettings
    ) -> None:
        self._settings = settings
        self.use(predictor, mission)
        self._last: tuple[Observation, Plan] | None = None
        for step in range(2):
            self.plan(_rehearsal(predictor)._replace(step=step))
        self._last = None
        gc.freeze()  # loading the kernels left many objects, and scanning them would stall a step

    def use(self, predictor: RegionPredictor, mission: Mission) -> None:
        """Plan with these from the next step on, starting from the last plan."""
        self._planner = Planner(predictor, mission.problem, self._settings, self._settings.method)

    def plan(self, now: Observation) -> Plan:
        """The plan for this step. A repeated observation gets the same plan again."""
        if self._last and now.repeats(self._last[0]):
            return self._last[1]
        previous = self._last[1] if self._last and now.follows(self._last[0]) else None
        rng = np.random.default_rng([self._settings.seed, _PLANNER, now.episode, now.step])
        plan = self._planner.plan(now.state, rng, previous, now.applied)
        self._last = now, plan
        return plan


def region_monitor(predictor: RegionPredictor, settings: ServerSettings) -> RegionMonitor:
    """The monitor that the settings ask for, with its kernels loaded."""
    trial, now = RegionMonitor(predictor, np.random.default_rng(0)), _rehearsal(predictor)
    for _ in range(2):
        trial.observe(now.applied, now.state)
    rng = np.random.default_rng([settings.seed, _MONITOR])
    return RegionMonitor(predictor, rng, settings.adapts)


def forecast_plan(
    predictor: RegionPredictor, now: Observation, actions: Array, seed: int
) -> Forecast:
    """The particles for as many of a plan's `actions` (T, m) as are calibrated."""
    rng = np.random.default_rng([seed, _PREDICTOR, now.episode, now.step])
    ahead = actions[: predictor.calibration.steps, :, None]
    return predictor.informed.forecast(Inputs(now.state[:, None], ahead, now.applied[:, None]), rng)


def regions_of(predictor: RegionPredictor, forecast: Forecast) -> list[Region]:
    """The region at each step of a forecast from `forecast_plan`."""
    batch = predictor.informed.around(forecast)
    return [batch.region(step) for step in range(len(forecast.actions))]


def _rehearsal(predictor: RegionPredictor) -> Observation:
    """A state from the calibration, for loading the kernels before the robot moves."""
    probes = predictor.calibration.probes
    return Observation(0, 0, probes["starts"][:, 0], probes["previous"][:, 0])


def warm_up(predictor: RegionPredictor) -> None:
    """Load the kernels that regions need."""
    now = _rehearsal(predictor)
    forecast = forecast_plan(predictor, now, predictor.calibration.probes["actions"][:, :, 0], 0)
    region = regions_of(predictor, forecast)[0]
    region.contains(region.particles), region.bounds()
