"""What the planner samples in a labyrinth."""

from functools import cache

import numpy as np

from capture_ros.arrays import Array
from capture_ros.planning import RateTargets
from capture_ros.robots.labyrinth.board import (
    GRAVITY,
    POSITION,
    VELOCITY,
)

_STIFFNESS, _DAMPING = 10.0, 5.5  # of the correction, in 1/s² and 1/s
_BRAKING_STEPS = 4
_BRAKING_GAIN = 0.45  # rad of tilt for each m/s


class Tilts(RateTargets):
    """Tilt targets, whose rest is a level board."""

    def brake(self, state: Array, steps: int) -> Array:
        """Lean against the marble's velocity for a moment, then level."""
        return np.outer(np.arange(steps) < _BRAKING_STEPS, -_BRAKING_GAIN * state[VELOCITY])

    def correct(self, error: Array, steps: int) -> Array:
        """The tilts with which a PD controller would bring a free marble back to the plan."""
        return _recovery(steps, self._period) @ np.array([error[POSITION], error[VELOCITY]])


@cache
def _recovery(steps: int, period: float) -> Array:
    """The PD controller's tilts (T, 2) after a unit error in position, and in velocity."""
    (offset, drift), tilts = np.eye(2), np.zeros((steps, 2))
    for step in range(steps):
        pull = -_STIFFNESS * offset - _DAMPING * drift
        tilts[step] = pull / GRAVITY
        drift = drift + pull * period
        offset = offset + drift * period
    return tilts
