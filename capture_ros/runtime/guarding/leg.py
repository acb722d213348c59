"""The leg that the robot is on, and whether it is getting anywhere."""

import numpy as np

from capture_ros.arrays import Array


class Leg:
    """The way to a `waypoint` (s,) from a `start` (s,).

    Attributes:
        is_plain: Whether the setpoint should only move straight to the waypoint.
    """

    def __init__(self, start: Array, waypoint: Array) -> None:
        self.start = start
        self.waypoint = waypoint
        self.is_plain = False
        self._nearest = np.inf
        self._idle = 0

    def note(self, position: Array, setpoint: Array, progress: float, patience: int) -> None:
        """Take a period's `position` (s,) and `setpoint` (s,).

        After `patience` periods in which the robot has not come nearer by `progress`, the other
        way of choosing is tried, unless the setpoint is the waypoint itself.
        """
        left = float(np.linalg.norm(position - self.waypoint))
        self._idle += 1
        if left < self._nearest - progress:
            self._nearest, self._idle = left, 0
        elif self._idle >= patience:
            self.is_plain = not self.is_plain or np.allclose(setpoint, self.waypoint)
            self._idle = 0
