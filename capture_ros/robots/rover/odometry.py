"""Odometry that follows the chassis, and so sees slip, as a laser with an IMU does."""

import math

import numpy as np

from capture_ros.arrays import Array
from capture_ros.sim.frames import compose, relative

_SCALE_ERROR = 0.005  # of distances and turns, drawn once for a run
_VEER = 0.002  # rad for each metre, likewise
_WANDER = np.array([0.004, 0.004, 0.003])  # m, m and rad, after a metre or a radian of motion
_JITTER = np.array([0.001, 0.001, 0.001, 0.01, 0.01, 0.015])  # of each reading; it does not add up


class Odometry:
    """Starts at the true `pose` (3,), and drifts from it with the noise of `rng`."""

    def __init__(self, pose: Array, rng: np.random.Generator) -> None:
        self._rng = rng
        self._true = self._estimate = pose
        self._scale = 1 + _SCALE_ERROR * rng.normal(size=2)[[0, 0, 1]]
        self._veer = _VEER * rng.normal()

    def read(self, pose: Array, velocity: Array) -> Array:
        """The state (6,), now that the true `pose` and `velocity` (3,) are these."""
        move = relative(self._true, pose)
        distance = math.hypot(move[0], move[1])
        wander = _WANDER * math.sqrt(distance + abs(move[2])) * self._rng.normal(size=3)
        seen = self._scale * move + wander + (0, 0, self._veer * distance)
        self._true = pose
        self._estimate = compose(self._estimate, seen)
        state = np.append(self._estimate, self._scale * velocity)
        state += _JITTER * self._rng.normal(size=6)
        state[2] = math.remainder(state[2], math.tau)
        return state
