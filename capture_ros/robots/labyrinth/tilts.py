"""What the planner samples in a labyrinth."""

from functools import cache

import numpy as np

from capture_ros.arrays import Array
from capture_ros.planning import RateTargets
from capture_ros.robots.labyrinth.board import GRAVITY, POSITION, VELOCITY

_STIFFNESS = 10.0  # 1/s², of the correction
_DAMPING = 5.5  # 1/s
_BRAKING_STEPS = 2
_BRAKING_GAIN = 0.9  # rad of tilt for each m/s


class Tilts(RateTargets):
    """Controls that are target tilts, in radians. At rest, the board is level."""

    def brake(self, state: Array, steps: int) -> Array:
        """Tilts (`steps`, 2) that lean against the velocity in `state` for a moment, then level."""
        return np.outer(np.arange(steps) < _BRAKING_STEPS, -_BRAKING_GAIN * state[VELOCITY])

    def correct(self, error: Array, steps: int) -> Array:
        """A PD controller's tilts (`steps`, 2) that undo a free marble's `error` (6,) of state."""
        return _recovery(steps, self._period) @ np.array([error[POSITION], error[VELOCITY]])


@cache
def _recovery(steps: int, period: float) -> Array:
    """The PD controller's tilts (T, 2) after a unit error in position, and in velocity."""
    position, velocity = np.eye(2)
    tilts = np.zeros((steps, 2))
    for step in range(steps):
        acceleration = -_STIFFNESS * position - _DAMPING * velocity
        tilts[step] = acceleration / GRAVITY
        velocity = velocity + acceleration * period
        position = position + velocity * period
    return tilts
