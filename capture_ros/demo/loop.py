"""The closed loop in one process, without ROS 2."""

import time
from collections.abc import Callable
from itertools import count, islice

from capture_ros.demo.recording import Decision, Recording
from capture_ros.demo.settings import StackSettings
from capture_ros.demo.steps import (
    Observation,
    Pilot,
    Simulation,
    forecast_plan,
    regions_of,
    warm_up,
)
from capture_ros.regions import RegionPredictor
from capture_ros.tasks import Outcome, Task


def run_loop(
    task: Task,
    predictor: RegionPredictor,
    settings: StackSettings,
    watch: Callable[[Observation], None] = lambda now: None,
    stopped: Callable[[], bool] = lambda: False,
    first: int = 0,
) -> Recording:
    """Run the episodes from the `first`, showing each state to `watch`, until `stopped`."""
    plant, recording = settings.plant, Recording(task)
    simulation = Simulation(task, plant.seed)
    pilot = Pilot(predictor, task.mission(), settings.planner)
    pause = 0.0 if plant.lockstep else plant.interval(task)

    warm_up(predictor)
    for episode in islice(count(first), plant.episodes or None):
        now = simulation.begin(episode)
        recording.add_state(now)
        while now.outcome == Outcome.RUNNING:
            if stopped():
                return recording
            began = time.perf_counter()
            plan = pilot.plan(now)
            forecast = forecast_plan(predictor, now, plan.actions, settings.predictor.seed)
            regions = regions_of(predictor, forecast)
            decision = Decision(plan.path, regions, 1e3 * (time.perf_counter() - began))
            now = simulation.step(plan.action)
            time.sleep(max(0.0, began + pause - time.perf_counter()))
            recording.add_state(now)
            recording.add_decision(decision, now)
            watch(now)
    return recording
