"""Telling people what a monitor finds."""

from collections.abc import Callable, Sequence
from typing import Any

from capture_ros import msg
from capture_ros.conformal import CoverageStatus, Monitor
from capture_ros.nodes import convert
from capture_ros.nodes.base import StackNode
from capture_ros.nodes.health import ERROR, OK, WARN, Status
from capture_ros.nodes.listening import QUEUE

_DIAGNOSTICS = {
    CoverageStatus.NOMINAL: (OK, "no sign of under-coverage"),
    CoverageStatus.ALARM: (ERROR, "under-coverage: the robot is not as it was calibrated"),
    CoverageStatus.RECOVERED: (WARN, "the coverage is back after an alarm"),
}


class CoverageTopic:
    """The topic `coverage`, and the status of that name.

    Args:
        node: The publisher.
        monitor: Gives the node's current monitor.
        kinds: The kinds of stratum to report, after "all".
    """

    def __init__(
        self, node: StackNode[Any], monitor: Callable[[], Monitor], kinds: Sequence[str]
    ) -> None:
        self._node = node
        self._monitor = monitor
        self._kinds = ["all", *kinds]
        self._publisher = node.create_publisher(msg.Coverage, "coverage", QUEUE)
        self._published_status = CoverageStatus.NOMINAL
        node.health.statuses["coverage"] = self._diagnostic

    def publish_change(self) -> None:
        """Publish if the status is new, as after a restart or a new calibration."""
        if self._monitor().status != self._published_status:
            self.publish()

    def publish(self) -> None:
        """Publish, and report a change of status on /diagnostics at once."""
        node = self._node
        monitor = self._monitor()
        message = convert.coverage_message(node.header(), node.calibration, monitor, self._kinds)
        self._publisher.publish(message)
        if monitor.status != self._published_status:
            self._published_status = monitor.status
            node.get_logger().warning(f"Coverage: {self._diagnostic().message}")
            node.health.publish()

    def _diagnostic(self) -> Status:
        monitor = self._monitor()
        level, message = _DIAGNOSTICS[monitor.status]
        untested = monitor.untested()
        if 2 * untested.hits > untested.count:
            level = max(level, WARN)
            message += f"; {untested.hits} of the last {untested.count} predictions were unbounded"
        if monitor.adapting:
            message += f"; widened by up to {monitor.factors.max():.3g} times"
        tallies = zip(self._kinds, monitor.coverage(), strict=False)
        shares = [(kind, tally.share) for kind, tally in tallies]
        return Status(level, message, (("target", 1 - monitor.alpha), *shares))
