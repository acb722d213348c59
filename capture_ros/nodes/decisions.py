"""Telling what a shield did and why: in a message, on /diagnostics and in the log."""

import math
import time
from collections import Counter
from typing import Any

from capture_ros import msg
from capture_ros.arrays import Array
from capture_ros.nodes import convert
from capture_ros.nodes.base import StackNode
from capture_ros.nodes.health import ERROR, OK, WARN, Status
from capture_ros.nodes.listening import LONGEST_REASON, QUEUE
from capture_ros.runtime import Decision, Shield, Verdict

_IDLE = "idle"
_LEVELS = {"passed": OK, _IDLE: OK, "fault": ERROR}
_SOONEST = 1.0  # seconds from one line of the log to the next
_REMINDER = 10.0  # the same, while the verdict stands


class DecisionReport:
    """Reports for a `node` the decisions of its `shield`."""

    def __init__(self, node: StackNode[Any], shield: Shield) -> None:
        self._node = node
        self._publisher = node.create_publisher(msg.Decision, "~/decision", QUEUE)
        self._verdict, self._reason = Verdict.FAULT.value, "nothing has been decided yet"
        self._counts = Counter[str]()
        self._logged = (-math.inf, "")  # when, and which verdict
        self._had_alarm = False
        self.shield = shield
        del node.health.statuses["input"]
        node.health.statuses |= {"decision": self.status, "calibration": self._calibration}

    def limit(self) -> str:
        """The speed limit, and the reason for it."""
        shield = self.shield
        if not shield.limit_reason:
            return "The log limits no speed"
        return f"The speed is limited to {shield.speed_limit:.2f} m/s: {shield.limit_reason}"

    def add(
        self, stamp: int, decision: Decision, wanted: Array | None, idle: str, work_ms: float
    ) -> None:
        """Report a `decision` on a `wanted` action, made at `stamp` nanoseconds in `work_ms`.

        Unless it is a fault, it is only a stop if there is a reason to be `idle`.
        """
        verdict, reason = decision.verdict.value, decision.reason[:LONGEST_REASON]
        if idle and decision.verdict != Verdict.FAULT:
            verdict, reason = _IDLE, idle
        self._verdict, self._reason = verdict, reason
        self._counts[verdict] += 1
        if self._publisher.get_subscription_count():
            message = msg.Decision(header=self._node.header(stamp), verdict=verdict, reason=reason)
            message.wanted = convert.floats([] if wanted is None else wanted)
            message.action = convert.floats(decision.action)
            message.point = convert.floats([] if decision.point is None else decision.point)
            message.speed_limit = float(self.shield.speed_limit)
            message.limit_reason = self.shield.limit_reason
            message.alarm = bool(self.shield.alarm)
            message.widening = float(self.shield.widening)
            message.work_ms = work_ms
            self._publisher.publish(message)
        self._log()

    def _log(self) -> None:
        logger = self._node.get_logger()
        if self.shield.alarm != self._had_alarm:
            self._had_alarm = self.shield.alarm
            logger.warning(f"Calibration: {self._calibration().message}")
            self._node.health.publish()
        when, logged = self._logged
        is_ok = _LEVELS.get(self._verdict) == OK
        wait = _SOONEST if self._verdict != logged else math.inf if is_ok else _REMINDER
        if time.monotonic() - when < wait:
            return
        self._logged = time.monotonic(), self._verdict
        if is_ok:
            logger.info(self.status().message)
        else:
            logger.warning(self.status().message)

    def status(self) -> Status:
        """The last verdict and its reason, with the count of each verdict."""
        message = f"{self._verdict}: {self._reason}" if self._reason else self._verdict
        return Status(_LEVELS.get(self._verdict, WARN), message, tuple(self._counts.items()))

    def _calibration(self) -> Status:
        shield = self.shield
        values = ("speed_limit", shield.speed_limit), ("widening", shield.widening)
        if shield.alarm:
            message = f"alarm: stops have left their tubes, now {shield.widening:.2f} times as wide"
            return Status(ERROR, message, values)
        return Status(WARN if shield.limit_reason else OK, self.limit(), values)
