"""The guarded flight in one process, without ROS 2."""

import asyncio
from collections.abc import Callable
from contextlib import closing

from capture_ros.arrays import Array
from capture_ros.bands import Band, BandMonitor, BandPredictor, Verdict, load_bands
from capture_ros.demo.flight_recording import FlightRecording
from capture_ros.demo.loop import record_episodes
from capture_ros.demo.stack import StackSettings
from capture_ros.roa import Label, Verifier, load_verifier
from capture_ros.runtime import Observation
from capture_ros.runtime.guard import Guard, SetpointChoice
from capture_ros.runtime.settings import CheckerSettings, NavigatorSettings, VerifierSettings
from capture_ros.tasks import Task
from capture_ros.world import World


def served_bands(task: Task, settings: CheckerSettings) -> BandPredictor:
    """The bands of `task` that a checker with these `settings` would serve, at their alpha."""
    predictor = load_bands(task.fitted("bands", settings.fitted), task.black_box)
    return predictor.at_alpha(settings.alpha or predictor.alpha)


def served_verifier(task: Task, settings: VerifierSettings) -> Verifier:
    """The verifier of `task` that a node with these `settings` would serve."""
    return load_verifier(task.fitted("roa", settings.fitted), task.black_box)


class MonitoredGuard:
    """What the navigator and its two servers do together.

    Args:
        verifier: As it is served.
        predictor: The bands as they are served.
        checker: The trajectory checker's settings.
        navigator: The navigator's.
        events: A loop on which to run the guard, which on ROS 2 awaits services.

    Attributes:
        bands: The monitor, whose checker has any widening.
    """

    def __init__(
        self,
        verifier: Verifier,
        predictor: BandPredictor,
        checker: CheckerSettings,
        navigator: NavigatorSettings,
        events: asyncio.AbstractEventLoop,
    ) -> None:
        self.bands = BandMonitor(predictor, checker.adapt)
        self._verifier = verifier
        self._events = events
        self._guard = Guard(predictor.black_box, self._verify, self._check, navigator)

    def choose(self, now: Observation) -> SetpointChoice:
        """The setpoint at `now`, once the step that led there is scored."""
        self.observe(now)
        return self._events.run_until_complete(self._guard.choose(now))

    def observe(self, now: Observation) -> None:
        """Score the step that led to `now`."""
        self.bands.observe(now.applied, now.state, follows=now.stamp > 0)

    async def _verify(self, error: Array) -> bool:
        return bool(self._verifier.query(error).labels[0] == Label.SUCC)

    async def _check(self, state: Array, setpoint: Array, world: World) -> Band | None:
        result = self.bands.checker.check(state, setpoint, world)
        return result.band if result.verdict == Verdict.SAFE else None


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
    verifier = served_verifier(task, settings.roa_verifier)
    checker = settings.trajectory_checker
    recording = FlightRecording(task)
    with closing(asyncio.new_event_loop()) as events:
        guard = MonitoredGuard(
            verifier, served_bands(task, checker), checker, settings.navigator, events
        )

        def conclude(now: Observation) -> None:
            guard.observe(now)
            recording.count_alarms(guard.bands.monitor.alarms)

        def decide(now: Observation) -> tuple[Array, SetpointChoice]:
            choice = guard.choose(now)
            recording.count_alarms(guard.bands.monitor.alarms)
            return choice.setpoint, choice

        record_episodes(settings.plant, decide, conclude, recording, watch, stopped, first)
    return recording
