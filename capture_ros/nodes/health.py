"""A node's statuses on /diagnostics."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node
from std_msgs.msg import Header

from capture_ros.nodes.spinning import STEADY

OK, WARN, ERROR, STALE = (
    getattr(DiagnosticStatus, name) for name in ("OK", "WARN", "ERROR", "STALE")
)
STALE_PERIODS = 3
_LATELY = 5.0  # seconds for which an overrun stays a warning


class Status(NamedTuple):
    """One line of the diagnostics."""

    level: bytes
    message: str
    values: tuple[tuple[str, object], ...] = ()


class Health:
    """Publishes every status once a second. Any node has `input` and `overruns`."""

    def __init__(self, node: Node, period: float) -> None:
        self._node, self.period, self.needs_input = node, period, True
        self._heard = self._overran = -math.inf
        self._deadlines = self._overruns = 0
        self.statuses: dict[str, Callable[[], Status]] = {
            "input": self._input,
            "overruns": self._timing,
        }
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        node.create_timer(1.0, self.publish, clock=STEADY)

    def heard(self) -> None:
        """Note a valid input."""
        self._heard = time.monotonic()

    def deadline(self, met: bool) -> None:
        """Note whether a step's work was done within its period."""
        self._deadlines += 1
        if not met:
            self._overruns, self._overran = self._overruns + 1, time.monotonic()

    def _input(self) -> Status:
        age = time.monotonic() - self._heard
        if age == math.inf:
            return Status(WARN if self.needs_input else OK, "none yet")
        if age > STALE_PERIODS * self.period:
            return Status(STALE, f"none for {age:.1f} s")
        return Status(OK, "fresh")

    def _timing(self) -> Status:
        level = WARN if time.monotonic() - self._overran < _LATELY else OK
        counts = ("overruns", self._overruns), ("deadlines", self._deadlines)
        return Status(level, f"{self._overruns:,} of {self._deadlines:,} deadlines missed", counts)

    def publish(self) -> None:
        """Publish now."""
        node, owner = self._node, self._node.get_fully_qualified_name()
        array = DiagnosticArray(header=Header(stamp=node.get_clock().now().to_msg()))
        for name, status in self.statuses.items():
            level, message, values = status()
            one = DiagnosticStatus(level=level, name=f"{owner}: {name}", message=message)
            one.hardware_id = node.get_namespace()
            one.values = [KeyValue(key=key, value=str(value)) for key, value in values]
            array.status.append(one)
        self._publisher.publish(array)
