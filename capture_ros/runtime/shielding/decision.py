"""What a shield did, and why."""

from enum import Enum
from typing import NamedTuple

from capture_ros.arrays import Array


class Verdict(str, Enum):
    """What became of the wanted action."""

    PASSED = "passed"
    LIMITED = "limited"  # to the controls, and to what the log speaks for
    CHANGED = "changed"  # for the nearest one from which the robot can still stop
    CREEPING = "creeping"  # too near to something for any tube, and moving no nearer
    STOPPED = "stopped"  # as nothing else passed
    FAULT = "fault"  # stopped, for bad or stale input, or an unbounded tube


class Decision(NamedTuple):
    """The answer for one period.

    Attributes:
        action: (m,). What to send to the robot.
        verdict: How it compares with the wanted action.
        reason: Why, in words; empty if that passed.
        point: The x and y, in the state's frame, that the wanted action's tube met; or None.
    """

    action: Array
    verdict: Verdict
    reason: str = ""
    point: Array | None = None
