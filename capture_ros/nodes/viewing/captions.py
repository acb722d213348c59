"""The status beside the scene, in words, from the topics of the other nodes."""

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticStatus

from capture_ros import msg
from capture_ros.files.signals import Signals
from capture_ros.nodes.base import StackNode
from capture_ros.nodes.health import ERROR, OK, WARN
from capture_ros.nodes.viewing.feed import is_fresh
from capture_ros.viz.colours import BAD, GOOD, INK, TRAIL, WARY
from capture_ros.viz.panel import Line

_TONES = {OK: GOOD, WARN: WARY, ERROR: BAD}
_VERDICTS = {"passed": GOOD, "idle": TRAIL, "fault": BAD, "stopped": BAD}


class Caption(NamedTuple):
    """The `words` for the last message of a `form` on a `topic`, or `waiting` while there is none.

    Unless it `lasts`, a message is soon too old to show.
    """

    form: type
    topic: str
    words: Callable[[Any, Signals], list[Line]]
    waiting: str = ""
    lasts: bool = False

    def follow(self, node: StackNode[Any]) -> Callable[[], list[Line]]:
        """Have a `node` subscribe, and give a function for the present lines."""
        latest: list[tuple[float, Any]] = [(-math.inf, None)]

        def keep(message: Any) -> None:
            latest[0] = time.monotonic(), message

        def lines() -> list[Line]:
            heard, message = latest[0]
            if message and (self.lasts or is_fresh(node, heard)):
                return self.words(message, node.task.spec)
            return [Line(self.waiting, TRAIL)]

        node.listen(self.form, self.topic, keep, 1)
        return lines


def _coverage(message: msg.Coverage, spec: Signals) -> list[Line]:
    lines = []
    if len(message.counts) and message.counts[0]:
        share, target = message.coverage[0], 1 - message.alpha
        text = f"Coverage {share:.0%} of the last {message.counts[0]}; target {100 * target:.4g}%"
        lines.append(Line(text))
    if message.standing == "alarm":
        lines.append(Line(f"Alarm: too many misses; widened {message.widening:.2g}x", BAD))
    elif message.standing == "recovered":
        lines.append(Line(f"Recovered; widened {message.widening:.2g}x", WARY))
    return lines


def _plan(message: msg.Command, spec: Signals) -> list[Line]:
    if message.safe:
        return [Line("Plan: SAFE, no region holds a hazard", GOOD)]
    return [Line("Plan: not shown to be safe", WARY)]


def _setpoint(message: msg.Setpoint, spec: Signals) -> list[Line]:
    if not message.band:
        return [Line("Setpoint: UNCHECKED", WARY)]
    if message.age:
        return [Line("Setpoint: HELD, as no new one passed", WARY)]
    return [Line("Setpoint: ACCEPTED. Its band is clear, and the verifier says Succ", GOOD)]


def _shield(message: msg.Decision, spec: Signals) -> list[Line]:
    lines = [Line(f"Shield: {message.verdict.upper()}", _VERDICTS.get(message.verdict, WARY))]
    if message.alarm:
        lines.append(Line(f"Alarm: tubes are {message.widening:.2g}x as wide", BAD))
    lines.append(Line(message.reason and f"Why: {message.reason}"))
    for label, action in (("Asked", message.wanted), ("Sent", message.action)):
        if len(action):
            values = (
                f"{name} {value:.2f}" for name, value in zip(spec.action, action, strict=False)
            )
            lines.append(Line(f"{label}: {', '.join(values)}"))
    if message.limit_reason:
        lines.append(Line(f"Speed limit {message.speed_limit:.2f} m/s"))
    return lines


def _driver(message: msg.Decision, spec: Signals) -> list[Line]:
    if message.verdict == "idle":
        return [Line("No goal: click 2D Goal Pose, then drag", TRAIL)]
    if message.verdict in ("fault", "stopped"):
        return [Line(f"Planner: {message.reason}", WARY)]
    return [Line("Planner: driving to the goal")]


def _answer(message: DiagnosticStatus, spec: Signals) -> list[Line]:
    verdict, *details = message.message.split("\n")
    return [Line(verdict, _TONES.get(message.level, INK)), *map(Line, details)]


def answer(name: str, waiting: str = "", lasts: bool = True) -> Caption:
    """The words that go with `markers/NAME`, for a `name`; `waiting` and `lasts` are as above."""
    return Caption(DiagnosticStatus, f"captions/{name}", _answer, waiting, lasts)


COVERAGE = Caption(msg.Coverage, "coverage", _coverage, "Coverage: nothing has been scored", True)
PLAN = Caption(msg.Command, "command", _plan, "Waiting for a plan")
SETPOINT = Caption(msg.Setpoint, "setpoint", _setpoint, "Waiting for the navigator")
SHIELD = Caption(msg.Decision, "shield/decision", _shield, "Nothing is heard from the shield")
DRIVER = Caption(msg.Decision, "planner/decision", _driver, "Nothing is heard from the planner")
