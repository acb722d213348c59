"""The `trajectory_checker` node."""

import time
from pathlib import Path
from typing import Any

from capture_ros import msg, srv
from capture_ros.arrays import Array
from capture_ros.bands import Band, BandMonitor, Verdict
from capture_ros.bands.storage import decode_bands
from capture_ros.demo.settings import CheckerSettings
from capture_ros.files.archive import digest, read_fitted
from capture_ros.nodes import convert
from capture_ros.nodes.base import LATCHED
from capture_ros.nodes.coverage import CoverageTopic
from capture_ros.nodes.live import LiveState, PlantSteps
from capture_ros.nodes.markers import MarkerTopic
from capture_ros.nodes.saved_state import SavedState, SavingNode
from capture_ros.trajectories.setpoints import setpoint_of
from capture_ros.viz.solids import band_shapes, obstacle_shapes


class TrajectoryCheckerNode(SavingNode[CheckerSettings]):
    """Answers checks, publishes the band from each state, and watches the bands' coverage.

    One that never `restarts` is part of a single run, and saves no state.
    """

    def __init__(self, restarts: bool = True, **options: Any) -> None:
        super().__init__("trajectory_checker", **options)
        spec = self.task.spec
        fitted = read_fitted(path := self.task.fitted("bands", self.settings.fitted))
        self._use(fitted, path)
        self.saved = SavedState(self, fitted, lambda: self._bands.monitor, restarts)
        self.saved.restore(lambda data: self._use(data, "the saved calibration"))
        self._aim()
        self.needs_calibration()
        self._axes = spec.axes(spec.position or spec.state[:3])
        self._publisher = self.create_publisher(msg.IntervalBand, "band", 1)
        self._markers = MarkerTopic(self, "band")
        MarkerTopic(self, "obstacles", LATCHED).show(lambda: obstacle_shapes(spec.obstacles))
        self._coverage = CoverageTopic(self, lambda: self._bands.monitor, ())
        self.serve(srv.CheckTrajectory, "~/check", self._on_check)
        self.serve(srv.Load, "~/load", self._on_load)
        PlantSteps(self, self._on_step)
        self.listen(msg.State, "state", self._on_state, 1)
        LiveState(self, self._publish, self._on_step)
        self.on_alpha(self._aim)
        self._coverage.publish_change()
        self.ready(f", at alpha = {self._bands.monitor.alpha:g}")

    def _use(self, fitted: bytes, source: object) -> None:
        with self.task.black_box.apart():
            predictor = decode_bands(fitted, self.task.black_box, source)
        self._file, self._own_alpha = digest(fitted), predictor.alpha
        self._bands = BandMonitor(predictor, self.settings.adapt)

    async def _on_load(self, request: Any, reply: Any) -> None:
        fitted = read_fitted(path := Path(request.path))
        self._use(fitted, path)
        self._aim()
        self._coverage.publish_change()
        await self.saved.replace(fitted)

    def _aim(self) -> None:
        self._bands.set_alpha(self.settings.alpha or self._own_alpha)
        self._rename()

    def _rename(self) -> None:
        monitor = self._bands.monitor
        name = digest(f"{self._file} {monitor.alpha}".encode())
        self.calibration = convert.revised(name, monitor.count if monitor.adapting else 0)

    def _on_step(self, action: Array, state: Array, follows: bool) -> None:
        count = self._bands.monitor.count
        self._bands.observe(setpoint_of(self.task.spec, action), state, follows)
        if self._bands.monitor.count > count:
            self.saved.note_outcome()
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
        band = checker.check(state, setpoint_of(spec, action)).band
        self._publisher.publish(self._message(band))
        self._markers.show(
            lambda: band_shapes(
                band, checker.predictor.control_points(band), self._axes, spec.radius
            )
        )
