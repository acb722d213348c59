"""A goal or a path that a wheeled robot was given, and whether it is getting anywhere."""

import math

import numpy as np

from capture_ros.arrays import Array
from capture_ros.regions.pose import turned

_CELL = 0.25  # metres; entering a new square of this side is progress, even on a detour
_ROUTE_SHARE = 0.25  # of the time without progress, for which there may be no route


class Errand:
    """One goal or path.

    Args:
        target: x and y, and perhaps a heading; or a path (n, 2).
        frame: The frame that it is in; empty for the odometry's.
        give_up: Seconds without progress after which it has failed.
    """

    def __init__(self, target: Array, frame: str, give_up: float) -> None:
        self._target = target
        self._give_up = give_up
        self._visited: set[tuple[int, int]] = set()
        self._progressed = self._had_route = math.inf
        self.frame = frame

    def placed(self, pose: tuple[float, float, float]) -> Array:
        """The target in the odometry's frame, in which its own has this `pose`."""
        target = self._target.copy()
        target[..., :2] = np.stack(turned(target[..., 0], target[..., 1], pose[2]), -1) + pose[:2]
        target[..., 2:] += pose[2]
        return target

    def note(self, time: float, position: Array) -> None:
        """Record that the robot is at this `position` (2,) at `time` seconds."""
        cell = math.floor(position[0] / _CELL), math.floor(position[1] / _CELL)
        if cell not in self._visited:
            self._visited.add(cell)
            self._progressed = time

    def failure(self, time: float, lacks_route: bool) -> str:
        """Why to give up at `time` seconds, if the planner `lacks_route` or not; else empty."""
        self._had_route = min(self._had_route, time) if lacks_route else time
        if time - self._had_route > _ROUTE_SHARE * self._give_up:
            return "there is no route"
        if time - self._progressed > self._give_up:
            return f"no progress for {self._give_up:g} s"
        return ""
