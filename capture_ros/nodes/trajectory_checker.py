"""The `trajectory_checker` node."""

from typing import Any

from capture_ros import msg, srv
from capture_ros.arrays import Array
from capture_ros.bands import Verdict
from capture_ros.demo.flight import served_checker
from capture_ros.demo.guard import setpoint_offset
from capture_ros.demo.settings import CheckerSettings
from capture_ros.nodes import convert
from capture_ros.nodes.base import LATCHED, StackNode
from capture_ros.nodes.live import LiveState
from capture_ros.nodes.markers import MarkerTopic
from capture_ros.tasks.solids import band_shapes, obstacle_shapes


class TrajectoryCheckerNode(StackNode[CheckerSettings]):
    """Answers checks, and publishes the band from each state to the setpoint in force."""

    def __init__(self, **options: Any) -> None:
        super().__init__("trajectory_checker", **options)
        self._checker, spec = served_checker(self.task, self.settings), self.task.spec
        self._axes = spec.axes(spec.position or spec.state[:3])
        self._bands, self._markers = (
            self.create_publisher(msg.IntervalBand, "band", 1),
            MarkerTopic(self, "band"),
        )
        MarkerTopic(self, "obstacles", LATCHED).show(lambda: obstacle_shapes(spec.obstacles))
        self.serve(srv.CheckTrajectory, "~/check", self._on_check)
        self.listen(msg.State, "state", self._on_state, 1)
        LiveState(self, self._publish)
        self.get_logger().info(f"Ready, at alpha = {self._checker.predictor.alpha:g}")

    def _on_check(self, request: Any, reply: Any) -> None:
        reply.verdict, reply.time = Verdict.UNKNOWN.value, float("nan")
        found = self._checker.check(
            request.state, request.setpoint, convert.obstacles(request.obstacles)
        )
        reply.band = convert.band_message(self.header(), found.band, self._checker.predictor)
        reply.verdict, reply.time = found.verdict.value, float(found.time)
        setattr(reply, "constraint" if found.verdict == Verdict.UNSAFE else "message", found.reason)

    def _on_state(self, message: msg.State) -> None:
        if self._bands.get_subscription_count() or self._markers.watched:
            now = convert.observation(message, self.task.spec)
            self._publish(now.percept.state if now.percept else now.state, now.applied)

    def _publish(self, state: Array, action: Array) -> None:
        spec, predictor = self.task.spec, self._checker.predictor
        band = self._checker.check(state, setpoint_offset(spec, action)).band
        self._bands.publish(convert.band_message(self.header(), band, predictor))
        self._markers.show(
            lambda: band_shapes(band, predictor.control_points(band), self._axes, spec.radius)
        )
