"""The guarded flight in one process, without ROS 2."""

import asyncio
from collections.abc import Callable
from contextlib import closing

from capture_ros.arrays import Array
from capture_ros.bands import Band, BandMonitor, BandPredictor, Verdict, load_bands
from capture_ros.demo.flight_recording import FlightRecording
from capture_ros.demo.loop import record_episodes
from capture_ros.demo.stack import StackSettings
from capture_ros.roa import Label, load_verifier
from capture_ros.runtime import Observation
from capture_ros.runtime.guard import Guard, SetpointChoice
from capture_ros.runtime.settings import CheckerSettings
from capture_ros.tasks import Task
from capture_ros.world import World


def served_bands(task: Task, settings: CheckerSettings) -> BandPredictor:
    """The bands of `task` that a checker with these `settings` would serve, at their alpha."""
    predictor = load_bands(task.fitted("bands", settings.fitted), task.black_box)
    return predictor.at_alpha(settings.alpha or predictor.alpha)


def run_flight(
    task: Task,
    settings: StackSettings,
    watch: Callable[[Observation], None] = lambda now: None,
    stopped: Callable[[], bool] = lambda: False,
    first: int = 0,
) -> FlightRecording:
    """Episodes of `task` under the guard, as `settings` say.

    `watch`, `stopped` and `first` are as for `record_episodes`.
    """
    verifier = load_verifier(task.fitted("roa", settings.roa_verifier.fitted), task.black_box)
    predictor = served_bands(task, settings.trajectory_checker)
    bands = BandMonitor(predictor, settings.trajectory_checker.adapt)

    async def verify(error: Array) -> bool:
        return bool(verifier.query(error).labels[0] == Label.SUCC)

    async def check(state: Array, setpoint: Array, world: World) -> Band | None:
        result = bands.checker.check(state, setpoint, world)
        return result.band if result.verdict == Verdict.SAFE else None

    guard = Guard(task.spec, verify, check, settings.navigator.method == "guarded")
    recording = FlightRecording(task)

    def monitor(now: Observation) -> None:
        bands.observe(now.applied, now.state, follows=now.stamp > 0)
        recording.count_alarms(bands.monitor.alarms)

    with closing(asyncio.new_event_loop()) as events:

        def decide(now: Observation) -> tuple[Array, SetpointChoice]:
            monitor(now)
            choice = events.run_until_complete(guard.choose(now))
            return choice.setpoint, choice

        record_episodes(settings.plant, decide, monitor, recording, watch, stopped, first)
    return recording
