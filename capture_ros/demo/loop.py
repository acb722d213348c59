"""The closed loop in one process, without ROS 2."""

import time
from collections.abc import Callable
from itertools import count, islice
from typing import Any

from capture_ros.arrays import Array
from capture_ros.demo.recording import Recording
from capture_ros.demo.region_recording import Decision, RegionRecording
from capture_ros.demo.settings import PlantSettings, StackSettings
from capture_ros.demo.simulation import Observation, Simulation
from capture_ros.demo.steps import Pilot, forecast_plan, region_monitor, regions_of, warm_up
from capture_ros.regions import RegionPredictor
from capture_ros.tasks import Outcome, Task


def run_episodes(
    plant: PlantSettings,
    decide: Callable[[Observation], tuple[Array, Any]],
    conclude: Callable[[Observation], None],
    recording: Recording[Any],
    watch: Callable[[Observation], None],
    stopped: Callable[[], bool],
    first: int,
) -> None:
    """Run the episodes from the `first`, showing each state to `watch`, until `stopped`.

    The state that ends an episode goes to `conclude`, and every other to `decide`.
    """
    simulation = Simulation(recording.task, plant)
    pause = 0.0 if plant.lockstep else plant.interval(recording.task)
    for episode in islice(count(first), plant.episodes or None):
        now = simulation.begin(episode)
        recording.add_state(now)
        while now.outcome == Outcome.RUNNING:
            if stopped():
                return
            began = time.perf_counter()
            action, decision = decide(now)
            now = simulation.step(action)
            time.sleep(max(0.0, began + pause - time.perf_counter()))
            recording.add_state(now)
            recording.add_decision(decision, now)
            watch(now)
        conclude(now)


def run_loop(
    task: Task,
    predictor: RegionPredictor,
    settings: StackSettings,
    watch: Callable[[Observation], None] = lambda now: None,
    stopped: Callable[[], bool] = lambda: False,
    first: int = 0,
) -> RegionRecording:
    """Episodes under the planner."""
    mission, recording = task.mission(), RegionRecording(task)
    pilot = Pilot(predictor, mission, settings.planner)
    regions = region_monitor(predictor, settings.region_server)

    def observe(now: Observation) -> None:
        regions.observe(now.applied, now.state, follows=now.step > 0)
        recording.count_alarms(regions.monitor.alarms)
        if regions.monitor.adapting:
            pilot.use(regions.predictor, mission)

    def decide(now: Observation) -> tuple[Array, Decision]:
        began, plan = time.perf_counter(), pilot.plan(now)
        observe(now)  # after the plan, which on ROS 2 does not wait for the monitor
        forecast = forecast_plan(predictor, now, plan.actions, settings.predictor.seed)
        ahead = regions_of(regions.predictor, forecast)
        return plan.action, Decision(plan.path, ahead, 1e3 * (time.perf_counter() - began))

    warm_up(predictor)
    run_episodes(settings.plant, decide, observe, recording, watch, stopped, first)
    return recording
