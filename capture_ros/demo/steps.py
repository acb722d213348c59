"""The work of one control step, as the nodes and the loop without ROS 2 both do it."""

import gc
from pathlib import Path

import numpy as np

from capture_ros.arrays import Array
from capture_ros.demo.settings import PilotSettings, ServerSettings
from capture_ros.demo.simulation import Observation
from capture_ros.planning import Plan, Planner
from capture_ros.regions import Inputs, Region, RegionMonitor, RegionPredictor, load_regions
from capture_ros.regions.forecast import Forecast
from capture_ros.tasks import Mission, Task
from capture_ros.tasks.first_use import calibrated

_PLANNER, _PREDICTOR, _MONITOR = range(3, 6)  # streams of a seed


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
    return predictor.with_history.forecast(
        Inputs(now.state[:, None], ahead, now.applied[:, None]), rng
    )


def regions_of(predictor: RegionPredictor, forecast: Forecast) -> list[Region]:
    """The region at each step of a forecast from `forecast_plan`."""
    batch = predictor.with_history.regions_from(forecast)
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


def served_regions(task: Task, settings: ServerSettings) -> RegionPredictor:
    """The fitted file that the settings name, or else the method's own calibration."""
    if settings.fitted:
        predictor = load_regions(Path(settings.fitted).expanduser(), task.system)
    else:
        predictor = calibrated(task, settings.method)
    return predictor.at_alpha(settings.alpha) if settings.alpha else predictor
