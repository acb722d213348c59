"""The `trajectory_checker` node."""

import time
from pathlib import Path
from typing import Any

from capture_ros import msg, srv
from capture_ros.arrays import Array
from capture_ros.bands import Band, BandMonitor, Verdict
from capture_ros.bands.storage import decode_bands
from capture_ros.demo.guard import setpoint_offset
from capture_ros.demo.settings import CheckerSettings
from capture_ros.files.archive import digest, read_fitted
from capture_ros.nodes import convert
from capture_ros.nodes.base import LATCHED, StackNode
from capture_ros.nodes.coverage import CoverageTopic
from capture_ros.nodes.live import LiveState, PlantSteps
from capture_ros.nodes.markers import MarkerTopic
from capture_ros.tasks.solids import band_shapes, obstacle_shapes


class TrajectoryCheckerNode(StackNode[CheckerSettings]):
    """Answers checks, publishes the band from each state, and watches the bands' coverage."""

    def __init__(self, **options: Any) -> None:
        super().__init__("trajectory_checker", **options)
        spec = self.task.spec
        self._load(self.task.fitted("bands", self.settings.fitted))
        self.needs_calibration()
        self._axes = spec.axes(spec.position or spec.state[:3])
        self._publisher = self.create_publisher(msg.IntervalBand, "band", 1)
        self._markers = MarkerTopic(self, "band")
        MarkerTopic(self, "obstacles", LATCHED).show(lambda: obstacle_shapes(spec.obstacles))
        self._coverage = CoverageTopic(self, lambda: self._bands.monitor, ())
        self.serve(srv.CheckTrajectory, "~/check", self._on_check)
        self.serve(srv.Load, "~/load", lambda request, reply: self._load(Path(request.path)))
        PlantSteps(self, self._on_step)
        self.listen(msg.State, "state", self._on_state, 1)
        LiveState(self, self._publish, self._on_step)
        self.on_alpha(self._aim)
        self.ready(f", at alpha = {self._bands.monitor.alpha:g}")

    def _load(self, path: Path) -> None:
        data = read_fitted(path)
        predictor = decode_bands(data, self.task.black_box, path)
        self._file, self._own_alpha = digest(data), predictor.alpha
        self._bands = BandMonitor(predictor, self.settings.adapt)
        self._aim()

    def _aim(self) -> None:
        self._bands.aim_at(self.settings.alpha or self._own_alpha)
        self._rename()

    def _rename(self) -> None:
        monitor = self._bands.monitor
        name = digest(f"{self._file} {monitor.alpha}".encode())
        self.calibration = convert.revised(name, monitor.count if monitor.adapting else 0)

    def _on_step(self, action: Array, state: Array, follows: bool) -> None:
        count = self._bands.monitor.count
        self._bands.observe(setpoint_offset(self.task.spec, action), state, follows)
        if self._bands.monitor.count > count:
            self._rename()
            self._coverage.publish()

    def _message(self, band: Band) -> msg.IntervalBand:
        predictor = self._bands.checker.predictor
        return convert.band_message(self.header(), band, predictor, self.calibration)

    def _on_check(self, request: Any, reply: Any) -> None:
        reply.verdict, reply.time = Verdict.UNKNOWN.value, float("nan")
        began, obstacles = time.perf_counter(), convert.obstacles(request.obstacles)
        found = self._bands.checker.check(request.state, request.setpoint, obstacles)
        reply.band = self._message(found.band)
        reply.verdict, reply.time = found.verdict.value, float(found.time)
        setattr(reply, "constraint" if found.verdict == Verdict.UNSAFE else "message", found.reason)
        self.finish_step(began)

    def _on_state(self, message: msg.State) -> None:
        if self._publisher.get_subscription_count() or self._markers.watched:
            now = convert.observation(message, self.task.spec)
            self._publish(now.measured, now.applied)

    def _publish(self, state: Array, action: Array) -> None:
        spec, checker = self.task.spec, self._bands.checker
        band = checker.check(state, setpoint_offset(spec, action)).band
        self._publisher.publish(self._message(band))
        self._markers.show(
            lambda: band_shapes(
                band, checker.predictor.control_points(band), self._axes, spec.radius
            )
        )
