"""The cartpole, whose linear controller overruns the track from large angles.

The state is the cart's position and velocity, and the pole's angle from upright and its rate.
Units are SI.
"""

from functools import cache

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.sim.control import lqr_gain, midpoint, outside, simulate

_CART_MASS = 1.0
_POLE_MASS = 0.1
_TOTAL_MASS = _CART_MASS + _POLE_MASS
_HALF_LENGTH = 0.5
_GRAVITY = 9.8
_PERIOD = 0.01
_STEPS = 1000
_GOAL_RADIUS = 0.05
_LIMITS = np.array([6, 5, np.inf, 5])
_IS_ANGLE = np.arange(4) == 2


def succeeded(states: Array) -> Array:
    """Whether each of `states` (n, 4) is upright and still, at the middle of the track."""
    return np.linalg.norm(wrap(states, _IS_ANGLE), axis=1) <= _GOAL_RADIUS


def failed(states: Array) -> Array:
    """Whether each of `states` (n, 4) is off the track, or too fast."""
    return outside(states, -_LIMITS, _LIMITS)


def _derivative(states: Array, force: Array) -> Array:
    _, speed, angle, rate = states.T
    sin = np.sin(angle)
    cos = np.cos(angle)
    moment = _POLE_MASS * _HALF_LENGTH
    drive = (force + moment * rate**2 * sin) / _TOTAL_MASS
    effective_length = _HALF_LENGTH * (4 / 3 - _POLE_MASS * cos**2 / _TOTAL_MASS)
    angular_acceleration = (_GRAVITY * sin - cos * drive) / effective_length
    acceleration = drive - moment * angular_acceleration * cos / _TOTAL_MASS
    return np.column_stack([speed, acceleration, rate, angular_acceleration])


@cache
def _gain() -> Array:
    """LQR on a finite-difference linearisation about upright."""
    deltas = 1e-6 * np.eye(5)
    jacobian = _derivative(deltas[:, :4], deltas[:, 4]).T / 1e-6
    return lqr_gain(jacobian[:, :4], jacobian[:, 4:], _PERIOD, np.eye(4), 0.1 * np.eye(1))[0]


def _step(states: Array) -> Array:
    force = -wrap(states, _IS_ANGLE) @ _gain()
    return wrap(midpoint(lambda now: _derivative(now, force), states, _PERIOD), _IS_ANGLE)


def rollout(starts: Array) -> list[Array]:
    """A trajectory from each of `starts` (n, 4), until success, failure or 10 s."""
    return simulate(_step, starts, _STEPS, succeeded, failed)
