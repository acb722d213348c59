"""The `trajectory_checker` node."""

import time
from typing import Any

from capture_ros import msg, srv
from capture_ros.arrays import Array
from capture_ros.bands import Band, BandMonitor, Verdict
from capture_ros.bands.storage import decode_bands
from capture_ros.files.archive import read_fitted
from capture_ros.files.samples import nanoseconds
from capture_ros.nodes import convert
from capture_ros.nodes.answers import check_answer, verdict_words
from capture_ros.nodes.base import LATCHED
from capture_ros.nodes.markers import AnswerTopic, MarkerTopic
from capture_ros.nodes.server import MonitoredServer
from capture_ros.runtime import Observation
from capture_ros.runtime.settings import CheckerSettings
from capture_ros.trajectories.constants import Constants
from capture_ros.trajectories.setpoints import setpoint_of
from capture_ros.viz.solids import band_shapes, obstacle_shapes


class TrajectoryCheckerNode(MonitoredServer[CheckerSettings]):
    """Answers checks, publishes the band from each state, and watches the bands' coverage.

    One that never `restarts` is part of a single run, and saves no state.
    """

    kind = "bands"
    tracker: BandMonitor

    def __init__(self, restarts: bool = True, **options: Any) -> None:
        super().__init__("trajectory_checker", **options)
        spec = self.task.spec
        self._axes = spec.axes(spec.position or spec.state[:3])
        self._bands = self.create_publisher(msg.IntervalBand, "band", 1)
        self._markers = MarkerTopic(self, "band")
        self._obstacles = MarkerTopic(self, "obstacles", LATCHED)
        self._answers = AnswerTopic(self, "check")
        self._live = AnswerTopic(self, "band_verdict")
        self._show_obstacles()
        path = self.task.fitted("bands", self.settings.fitted)
        self.start(read_fitted(path), path, (), restarts)
        self.serve(srv.CheckTrajectory, "~/check", self._on_check)
        self.listen(msg.State, "state", self._on_state, 1)

    def decode(self, fitted: bytes, source: object) -> None:
        """Answer from the bands in `fitted`. Raises InputError, which blames `source`."""
        with self.task.black_box.in_subprocess():
            predictor = decode_bands(fitted, self.task.black_box, source)
        self.tracker = BandMonitor(predictor, self.settings.adapt)

    def adopt_frame(self, frame: str) -> None:
        """As for any node; and the task's obstacles are in that `frame` too."""
        before = self.frame
        super().adopt_frame(frame)
        if self.frame != before:
            self._show_obstacles()

    def _show_obstacles(self) -> None:
        self._obstacles.show(lambda: obstacle_shapes(self.task.spec.obstacles))

    def on_step(self, action: Array, state: Array, follows: bool) -> None:
        """Score `state` (d,) under the setpoint in `action` (m,), if it `follows` the last."""
        super().on_step(setpoint_of(self.task.spec, action), state, follows)

    def on_observation(self, now: Observation) -> None:
        """Publish the band from `now` to the setpoint in force."""
        began = time.perf_counter()
        spec = self.task.spec
        checker = self.tracker.checker
        result = checker.check(now.state, setpoint_of(spec, now.applied))
        band = result.band
        self._live.show(lambda: ([], verdict_words("Now", result)))
        self._bands.publish(self._message(band, now.stamp))
        control_points = checker.predictor.control_points
        self._markers.show(
            lambda: band_shapes(band, control_points(band), self._axes, spec.radius), now.stamp
        )
        self.finish_step(began)

    def _message(
        self, band: Band, stamp: int | None = None, constants: Constants = None
    ) -> msg.IntervalBand:
        predictor = self.tracker.checker.predictor.given(constants)
        return convert.band_message(self.header(stamp), band, predictor, self.calibration)

    def _on_check(self, request: Any, reply: Any) -> None:
        began = time.perf_counter()
        reply.verdict = Verdict.UNKNOWN.value  # for a request that is refused
        reply.time = float("nan")
        world = convert.world(request.obstacles)
        constants = request.constants if len(request.constants) else None
        result = self.tracker.checker.check(request.state, request.setpoint, world, constants)
        reply.band = self._message(result.band, constants=constants)
        reply.verdict = result.verdict.value
        reply.time = float(result.time)
        if result.verdict == Verdict.UNSAFE:
            reply.constraint = result.reason
        else:
            reply.message = result.reason
        predictor = self.tracker.checker.predictor
        self._answers.show(lambda: check_answer(predictor, request, result, world, self._axes))
        self.finish_step(began)

    def _on_state(self, message: msg.State) -> None:
        if self._bands.get_subscription_count() or self._markers.watched:
            now = convert.observation(message, self.task.spec)
            self.on_observation(now._replace(stamp=nanoseconds(message.header.stamp)))
