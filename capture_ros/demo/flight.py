"""The guarded flight in one process, without ROS 2."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import closing

from capture_ros.arrays import Array
from capture_ros.bands import Band, BandMonitor, BandPredictor, Obstacle, Verdict, load_bands
from capture_ros.demo.flight_recording import FlightRecording
from capture_ros.demo.guard import Choice, Guard
from capture_ros.demo.loop import run_episodes
from capture_ros.demo.settings import CheckerSettings, StackSettings
from capture_ros.demo.simulation import Observation
from capture_ros.roa import Label, load_verifier
from capture_ros.tasks import Task


def served_bands(task: Task, settings: CheckerSettings) -> BandPredictor:
    """The bands that the settings name."""
    predictor = load_bands(task.fitted("bands", settings.fitted), task.black_box)
    return predictor.at_alpha(settings.alpha or predictor.alpha)


def run_flight(
    task: Task,
    settings: StackSettings,
    watch: Callable[[Observation], None] = lambda now: None,
    stopped: Callable[[], bool] = lambda: False,
    first: int = 0,
) -> FlightRecording:
    """As `run_loop`, with the guard in place of the planner."""
    verifier = load_verifier(task.fitted("roa", settings.roa_verifier.fitted), task.black_box)
    own = settings.trajectory_checker
    bands = BandMonitor(served_bands(task, own), own.adapt)

    async def verify(error: Array) -> bool:
        return bool(verifier.query(error).labels[0] == Label.SUCC)

    async def check(state: Array, setpoint: Array, obstacles: Sequence[Obstacle]) -> Band | None:
        found = bands.checker.check(state, setpoint, obstacles)
        return found.band if found.verdict == Verdict.SAFE else None

    guard = Guard(task.spec, verify, check, settings.navigator.method == "guarded")
    recording = FlightRecording(task)

    def observe(now: Observation) -> None:
        bands.observe(now.applied, now.measured, follows=now.step > 0)
        recording.count_alarms(bands.monitor.alarms)

    with closing(asyncio.new_event_loop()) as events:

        def decide(now: Observation) -> tuple[Array, Choice]:
            began = time.perf_counter()
            observe(now)
            choice = events.run_until_complete(guard.choose(now))
            return choice.setpoint, choice._replace(
                milliseconds=1e3 * (time.perf_counter() - began)
            )

        run_episodes(settings.plant, decide, observe, recording, watch, stopped, first)
    return recording
