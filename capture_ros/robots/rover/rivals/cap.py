"""The plainest way to be careful: a limit on the speed."""

import math

from capture_ros.arrays import Array
from capture_ros.robots.rover.rivals.kinematics import Kinematics
from capture_ros.runtime import Decision, Verdict
from capture_ros.tasks import Task


class SpeedCap:
    """Keeps the base of `task` to this `share` of its top speed, and lets it turn as it likes."""

    def __init__(self, task: Task, share: float = 0.25) -> None:
        self._limit = share * Kinematics(task).upper[0]

    def step(
        self, time: float, state: Array, wanted: Array, scan: object, measured: float | None = None
    ) -> Decision:
        """What becomes of `wanted`. `time`, `state`, `scan` and `measured` are as for a shield."""
        speed = math.hypot(*wanted[:-1])
        if speed <= self._limit:
            return Decision(wanted, Verdict.PASSED, "", None)
        action = wanted.copy()
        action[:-1] *= self._limit / speed
        return Decision(action, Verdict.LIMITED, f"capped at {self._limit:.2g} m/s", None)
