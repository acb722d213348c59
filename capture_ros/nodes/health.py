"""A node's statuses on /diagnostics."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node
from std_msgs.msg import Header

from capture_ros.nodes.spinning import STEADY
from capture_ros.runtime.pace import Pace
from capture_ros.runtime.robot import STALE_PERIODS

OK, WARN, ERROR, STALE = (
    getattr(DiagnosticStatus, name) for name in ("OK", "WARN", "ERROR", "STALE")
)
_LATELY = 5.0  # seconds for which an overrun stays a warning


class Status(NamedTuple):
    """One line of the diagnostics: its `level`, `message`, and named `values`."""

    level: bytes
    message: str
    values: tuple[tuple[str, object], ...] = ()


class Health:
    """Publishes each status of a `node` once a second.

    Attributes:
        period: Seconds within which a step's work is due.
        pace: The speed of the robot's clock, on which that is judged.
        needs_input: Whether it is a warning that no input has come yet.
        statuses: A function for each status, by name. Any node has `input` and `overruns`.
    """

    def __init__(self, node: Node, period: float) -> None:
        self._node = node
        self.period = period
        self.pace = Pace()
        self.needs_input = True
        self._heard = self._overran = -math.inf
        self._deadlines = self._overruns = 0
        self.statuses: dict[str, Callable[[], Status]] = {
            "input": self._input,
            "overruns": self._timing,
        }
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        node.create_timer(1.0, self.publish, clock=STEADY)

    @property
    def real_period(self) -> float:
        """The real seconds that a period takes."""
        return self.period / self.pace.speed

    def heard(self) -> None:
        """Record that a valid input came just now."""
        self._heard = time.monotonic()

    def deadline(self, met: bool) -> None:
        """Count a deadline: whether it was `met`, with a step's work done within its period."""
        self._deadlines += 1
        if not met:
            self._overruns += 1
            self._overran = time.monotonic()

    def _input(self) -> Status:
        age = time.monotonic() - self._heard
        if age == math.inf:
            return Status(WARN if self.needs_input else OK, "none yet")
        if age > STALE_PERIODS * self.real_period:
            return Status(STALE, f"none for {age:.1f} s")
        return Status(OK, "fresh")

    def _timing(self) -> Status:
        level = WARN if time.monotonic() - self._overran < _LATELY else OK
        counts = ("overruns", self._overruns), ("deadlines", self._deadlines)
        return Status(level, f"{self._overruns:,} of {self._deadlines:,} deadlines missed", counts)

    def publish(self) -> None:
        """Publish every status now."""
        node = self._node
        array = DiagnosticArray(header=Header(stamp=node.get_clock().now().to_msg()))
        for name, status in self.statuses.items():
            level, message, values = status()
            line = DiagnosticStatus(level=level, message=message, hardware_id=node.get_namespace())
            line.name = f"{node.get_fully_qualified_name()}: {name}"
            line.values = [KeyValue(key=key, value=str(value)) for key, value in values]
            array.status.append(line)
        self._publisher.publish(array)
