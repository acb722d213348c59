"""A demo's episodes in one process, without ROS 2."""

import gc
import time
from collections.abc import Callable
from functools import partial
from itertools import count, islice
from typing import Any

from capture_ros.arrays import Array
from capture_ros.demo.recording import Recording
from capture_ros.demo.region_recording import Decision, RegionRecording
from capture_ros.demo.stack import StackSettings
from capture_ros.planning import Plan, Planner, Problem
from capture_ros.regions import Region, RegionPredictor
from capture_ros.runtime import MpcController, Observation, run_episode
from capture_ros.runtime.regions import (
    along_plans,
    forecast_plan,
    region_monitor,
    regions_of,
    warm_up,
)
from capture_ros.runtime.settings import PlannerNodeSettings, PlantSettings, RegionServerSettings
from capture_ros.sim.robot import SimulatedRobot
from capture_ros.tasks import Outcome, Task
from capture_ros.tasks.first_use import fitted_or_calibrated


def served_regions(task: Task, settings: RegionServerSettings) -> RegionPredictor:
    """The regions of `task` that a server with these `settings` would serve, at their alpha."""
    predictor = fitted_or_calibrated(task, settings.fitted, settings.method)
    return predictor.at_alpha(settings.alpha) if settings.alpha else predictor


class MonitoredPlanner:
    """What the planner and the region server do together, each under its node's settings.

    Args:
        predictor: The regions as they are served.
        problem: What to plan for.
        planner: The planner's settings.
        server: The region server's.

    Attributes:
        regions: The monitor, whose predictor has any widening.
    """

    def __init__(
        self,
        predictor: RegionPredictor,
        problem: Problem,
        planner: PlannerNodeSettings,
        server: RegionServerSettings,
    ) -> None:
        self.regions = region_monitor(predictor, server.seed, server.adapts)
        self._new_planner = partial(
            Planner, problem=problem, settings=planner, method=planner.method
        )
        self._controller = MpcController(self._new_planner(self.regions.predictor), planner.seed)

    def plan(self, now: Observation) -> Plan:
        """The plan from `now`. As on ROS 2, it does not wait for the monitor to score that step."""
        plan = self._controller.plan(now)
        self.observe(now)
        return plan

    def regions_along(self, now: Observation, plan: Plan, seed: int) -> list[Region]:
        """The regions of the `plan` from `now`, as the nodes give them with this `seed`.

        There are none until an estimate has settled.
        """
        estimator = self._controller.estimator
        predictor = self.regions.predictor
        now = estimator.estimate(now)
        forecast = forecast_plan(predictor, now, plan.actions, seed, estimator.past)
        if not (forecast and estimator.is_settled):
            return []
        return regions_of(along_plans(predictor, now.step(predictor.system.spec.period)), forecast)

    def observe(self, now: Observation) -> None:
        """Score the step that led to `now`, and plan with any widening or refit from then on."""
        self.regions.observe(now.applied, now.state, follows=now.stamp > 0)
        if self.regions.monitor.adapting:
            self._controller.planner = self._new_planner(self.regions.predictor)


def record_episodes(
    plant: PlantSettings,
    decide: Callable[[Observation], tuple[Array, Any]],
    conclude: Callable[[Observation], None],
    recording: Recording[Any],
    watch: Callable[[Observation], None],
    stopped: Callable[[], bool],
    first: int,
) -> None:
    """Run a simulator's episodes, and record them.

    Args:
        plant: The simulator's settings, which say how many episodes.
        decide: From an observation to an action (m,), and the decision to record. That has a
            field `milliseconds`, which is filled in here.
        conclude: Is shown the observation that ends each episode, which `decide` is not.
        recording: Gets the true states and the decisions.
        watch: Is shown the observation that each step leads to.
        stopped: Is asked before each step whether to leave.
        first: The number of the first episode.
    """
    robot = SimulatedRobot.from_settings(recording.task, plant)
    decision = None

    def control(now: Observation) -> Array:
        nonlocal decision
        began = time.perf_counter()
        action, decision = decide(now)
        decision = decision._replace(milliseconds=1e3 * (time.perf_counter() - began))
        return action

    def record(now: Observation) -> None:
        recording.add_state(robot.truth())
        recording.add_decision(decision, robot.truth())
        watch(now)

    gc.freeze()  # loading the kernels left many objects, and scanning them would stall a step
    for episode in islice(count(first), plant.episodes or None):
        robot.reset(episode)
        recording.add_state(robot.truth())
        if run_episode(robot, control, record, stopped) == Outcome.RUNNING:
            return
        conclude(robot.observe())


def run_loop(
    task: Task,
    predictor: RegionPredictor,
    settings: StackSettings,
    watch: Callable[[Observation], None] = lambda now: None,
    stopped: Callable[[], bool] = lambda: False,
    first: int = 0,
) -> RegionRecording:
    """Episodes of `task` under the planner, with the regions of `predictor`, as `settings` say.

    `watch`, `stopped` and `first` are as for `record_episodes`.
    """
    recording = RegionRecording(task)
    problem = task.mission().problem
    planner = MonitoredPlanner(predictor, problem, settings.planner, settings.region_server)

    def conclude(now: Observation) -> None:
        planner.observe(now)
        recording.count_alarms(planner.regions.monitor.alarms)

    def decide(now: Observation) -> tuple[Array, Decision]:
        plan = planner.plan(now)
        recording.count_alarms(planner.regions.monitor.alarms)
        regions = planner.regions_along(now, plan, settings.predictor.seed)
        return plan.action, Decision(plan.path, regions)

    warm_up(predictor)
    record_episodes(settings.plant, decide, conclude, recording, watch, stopped, first)
    return recording
