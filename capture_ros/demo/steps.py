"""The work of one control step, as the nodes and the loop without ROS 2 both do it."""

import gc
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.demo.settings import PilotSettings
from capture_ros.planning import Plan, Planner
from capture_ros.regions import Inputs, Region, RegionPredictor
from capture_ros.regions.forecast import Forecast
from capture_ros.tasks import Mission, Outcome, Plant, Task
from capture_ros.tasks.plant import Percept

_PLANT, _PLANNER, _PREDICTOR = 2, 3, 4  # streams of a seed; collecting a log takes stream 1


class Observation(NamedTuple):
    """The plant's `state` (d,) at a step, and the action (m,) that was `applied` to reach it."""

    episode: int
    step: int
    state: Array
    applied: Array
    outcome: Outcome = Outcome.RUNNING
    percept: Percept | None = None

    def ending(self, period: float) -> str:
        """How the episode ended, in words."""
        return f"Episode {self.episode + 1}: {self.outcome.value} after {self.step * period:.1f} s"


class Simulation:
    """A plant that counts its episodes and steps."""

    def __init__(self, task: Task, seed: int) -> None:
        self.plant: Plant = task.plant()
        self._seed, self._idle = seed, np.zeros(len(task.spec.action))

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
        state, now = self.plant.step(action), self.now
        self.now = Observation(
            now.episode, now.step + 1, state, action, self.plant.outcome, self.plant.perceive()
        )
        return self.now


class Pilot:
    """A planner that carries its plan from each step to the next."""

    def __init__(
        self, predictor: RegionPredictor, mission: Mission, settings: PilotSettings
    ) -> None:
        self._planner = Planner(predictor, mission.problem, settings, settings.method)
        self._seed = settings.seed
        self._last: tuple[Observation, Plan] | None = None
        for step in range(2):
            self.plan(_rehearsal(predictor)._replace(step=step))
        self._last = None
        gc.freeze()  # loading the kernels left many objects, and scanning them would stall a step

    def plan(self, now: Observation) -> Plan:
        """The plan for this step. A repeated observation gets the same plan again."""
        previous = None
        if self._last and self._last[0].episode == now.episode:
            before, plan = self._last
            if before.step == now.step and np.array_equal(before.state, now.state):
                return plan
            previous = plan if before.step == now.step - 1 else None
        rng = np.random.default_rng([self._seed, _PLANNER, now.episode, now.step])
        plan = self._planner.plan(now.state, rng, previous, now.applied)
        self._last = now, plan
        return plan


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
