"""A careless path follower: pure pursuit at full speed, blind to delay, slip and its laser."""

import math

import numpy as np

from capture_ros.arrays import Array
from capture_ros.robots.rover.rivals.kinematics import Kinematics
from capture_ros.robots.rover.rivals.routes import Routes
from capture_ros.sim.course import Course
from capture_ros.tasks import Task

_LOOKAHEAD = 0.6  # m
_TURN_GAIN = 2.0  # rad/s for each radian off course
_DAMPING = 0.3  # s of the present turn rate that are taken off that angle
_FACING = math.pi / 4  # rad off course, beyond which it only turns
_PATIENCE = 2.0  # s for which a car waits to move `_PROGRESS`, before it backs up
_PROGRESS = 0.05  # m
_BACKING = 0.8  # s


class Follower:
    """Drives the base of `task` along the shortest path from `start` to `goal` in a known `course`.

    A `wheelbase` in metres makes it a car, which backs up when it is held still.
    """

    def __init__(
        self, task: Task, course: Course, start: Array, goal: Array, wheelbase: float | None = None
    ) -> None:
        self._base = Kinematics(task, wheelbase)
        half_width = max(abs(left) for _, left in task.spec.footprint)
        self._routes = Routes(course, np.asarray(start), np.asarray(goal), half_width)
        self._last_progress = -math.inf, np.full(2, np.inf)
        self._backs_until = -math.inf
        self._last_heading = -math.inf, 0.0

    def step(self, time: float, pose: Array) -> Array:
        """The action at `time`, in seconds, from the robot's `pose` in the course."""
        base = self._base
        dx, dy = self._routes.ahead(pose, _LOOKAHEAD) - pose[:2]
        bearing = math.remainder(math.atan2(dy, dx) - pose[2], math.tau)
        turn = _TURN_GAIN * (bearing - _DAMPING * self._turn_rate(time, pose[2]))
        if base.wheelbase:
            action = self._steer(time, pose[:2], bearing, base.wheelbase)
        elif len(base.upper) == 3:
            direction = np.array([math.cos(bearing), math.sin(bearing)])
            excess = np.maximum(direction / base.lower[:2], direction / base.upper[:2]).max()
            action = [*direction / excess, turn]
        else:
            action = [base.upper[0] * max(1 - abs(bearing) / _FACING, 0.0), turn]
        return np.clip(action, base.lower, base.upper)

    def _turn_rate(self, time: float, heading: float) -> float:
        then, was = self._last_heading
        self._last_heading = time, heading
        return math.remainder(heading - was, math.tau) / (time - then) if time > then else 0.0

    def _steer(self, time: float, position: Array, bearing: float, wheelbase: float) -> list[float]:
        since, place = self._last_progress
        if math.dist(position, place) > _PROGRESS:
            self._last_progress = time, position.copy()
        elif time - since > _PATIENCE:
            self._last_progress = time, position.copy()
            self._backs_until = time + _BACKING
        angle = math.atan(2 * wheelbase * math.sin(bearing) / _LOOKAHEAD)
        if time < self._backs_until:
            return [self._base.lower[0] / 2, -angle]
        return [self._base.upper[0] * max(1 - abs(bearing) / _FACING, 0.25), angle]
