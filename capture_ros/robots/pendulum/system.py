"""The pendulum, whose motor is too weak to lift it from everywhere.

The state is the angle from upright and its rate. Units are SI.
"""

import math

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.sim.control import simulate

_MASS = 0.15
_LENGTH = 0.5
_DAMPING = 0.1
_GRAVITY = 9.81
_GAIN = np.array([7.3905, 2.6061])
_MAX_TORQUE = 0.63718
_MAX_RATE = math.tau
_PERIOD = 0.01
_STEPS = 800
_GOAL_RADIUS = 0.075
_STALL_ANGLE = 2.0946  # where gravity and the saturated motor balance
_IS_ANGLE = np.array([True, False])


def succeeded(states: Array) -> Array:
    """Whether each of `states` (n, 2) is upright and still."""
    return np.linalg.norm(wrap(states, _IS_ANGLE), axis=1) <= _GOAL_RADIUS


def failed(states: Array) -> Array:
    """Whether each of `states` (n, 2) has stalled, on either side."""
    stalled = np.abs(states[:, 1]) <= _GOAL_RADIUS  # few are so slow
    from_stall = np.abs(wrap(states[stalled], _IS_ANGLE)) - (_STALL_ANGLE, 0)
    stalled[stalled] = np.linalg.norm(from_stall, axis=1) <= _GOAL_RADIUS
    return stalled


def _step(states: Array) -> Array:
    """One explicit Euler step."""
    angle, rate = states.T
    torque = (-wrap(states, _IS_ANGLE) @ _GAIN).clip(-_MAX_TORQUE, _MAX_TORQUE)
    inertia = _MASS * _LENGTH**2
    acceleration = _GRAVITY / _LENGTH * np.sin(angle) + (torque - _DAMPING * rate) / inertia
    next_rate = (rate + _PERIOD * acceleration).clip(-_MAX_RATE, _MAX_RATE)
    return wrap(np.column_stack([angle + _PERIOD * rate, next_rate]), _IS_ANGLE)


def rollout(starts: Array) -> list[Array]:
    """A trajectory from each of `starts` (n, 2), until success, a stall or 8 s."""
    return simulate(_step, starts, _STEPS, succeeded, failed)
