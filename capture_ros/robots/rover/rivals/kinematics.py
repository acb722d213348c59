"""What a controller with no model knows of a base: its maker's figures."""

import math

import numpy as np

from capture_ros.arrays import Array
from capture_ros.tasks import Task


class Kinematics:
    """The actions of a `task`: a speed, a sideways speed if there are three, and then a turn rate.

    With a `wheelbase` in metres, the last is the steering angle of a car.

    Attributes:
        lower: The least value of each action (m,).
        upper: The greatest.
    """

    def __init__(self, task: Task, wheelbase: float | None = None) -> None:
        self.wheelbase = wheelbase
        self.lower, self.upper = np.array([task.spec.controls[name] for name in task.spec.action]).T

    def twist(self, action: Array) -> tuple[float, float, float]:
        """The speeds ahead and to the left, and the turn rate, that `action` asks for."""
        ahead, *left, turn = action.tolist()
        if self.wheelbase:
            turn = ahead * math.tan(turn) / self.wheelbase
        return ahead, sum(left, 0.0), turn

    def slowed(self, action: Array, share: float) -> Array:
        """The action that drives along the same arc as `action`, at this `share` of its speed."""
        return action * (share, 1.0) if self.wheelbase else action * share
