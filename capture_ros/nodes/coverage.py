"""Telling people what a monitor finds."""

from collections.abc import Callable, Sequence
from typing import Any

from capture_ros import msg
from capture_ros.conformal import CoverageStatus, Monitor
from capture_ros.nodes import convert
from capture_ros.nodes.base import QUEUE, StackNode
from capture_ros.nodes.health import ERROR, OK, WARN, Status

_STANDINGS = {
    CoverageStatus.NOMINAL: (OK, "no sign of under-coverage"),
    CoverageStatus.ALARM: (ERROR, "under-coverage: the robot is not as it was calibrated"),
    CoverageStatus.RECOVERED: (WARN, "the coverage is back after an alarm"),
}


class CoverageTopic:
    """The topic `coverage` and the status of that name, for the node's current `monitor`."""

    def __init__(
        self, node: StackNode[Any], monitor: Callable[[], Monitor], kinds: Sequence[str]
    ) -> None:
        self._node, self._monitor, self._kinds = node, monitor, ["all", *kinds]
        self._publisher = node.create_publisher(msg.Coverage, "coverage", QUEUE)
        self._standing = CoverageStatus.NOMINAL
        node.health.statuses["coverage"] = self._status

    def publish_change(self) -> None:
        """Publish if the standing is new, as after a restart or a new calibration."""
        if self._monitor().status != self._standing:
            self.publish()

    def publish(self) -> None:
        """Publish, and report a change of standing at once."""
        node, monitor = self._node, self._monitor()
        self._publisher.publish(
            convert.coverage_message(node.header(), node.calibration, monitor, self._kinds)
        )
        if monitor.status != self._standing:
            self._standing = monitor.status
            node.get_logger().warning(f"Coverage: {self._status().message}")
            node.health.publish()

    def _status(self) -> Status:
        monitor = self._monitor()
        level, message = _STANDINGS[monitor.status]
        untested = monitor.untested()
        if 2 * untested.hits > untested.count:
            level = max(level, WARN)
            message += f"; {untested.hits} of the last {untested.count} predictions were unbounded"
        if monitor.adapting:
            message += f"; widened by up to {monitor.factors.max():.3g} times"
        shares = [
            (name, one.share) for name, one in zip(self._kinds, monitor.coverage(), strict=False)
        ]
        return Status(level, message, (("target", 1 - monitor.alpha), *shares))
