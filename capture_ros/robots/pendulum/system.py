"""The pendulum, whose motor is too weak to lift it from everywhere."""

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.sim.control import run_until

MASS, LENGTH, DAMPING, GRAVITY = 0.15, 0.5, 0.1, 9.81
GAIN, MOST_TORQUE, MOST_RATE = np.array([7.3905, 2.6061]), 0.63718, 2 * np.pi
PERIOD, STEPS, GOAL_RADIUS = 0.01, 800, 0.075
STALL = 2.0946  # where gravity and the saturated motor balance
_IS_ANGLE = np.array([True, False])


def succeeded(states: Array) -> Array:
    """Upright and still."""
    return np.linalg.norm(wrap(states, _IS_ANGLE), axis=1) <= GOAL_RADIUS


def failed(states: Array) -> Array:
    """Stalled on either side."""
    return np.linalg.norm(np.abs(wrap(states, _IS_ANGLE)) - (STALL, 0), axis=1) <= GOAL_RADIUS


def _step(states: Array) -> Array:
    angle, rate = states.T
    torque = np.clip(-wrap(states, _IS_ANGLE) @ GAIN, -MOST_TORQUE, MOST_TORQUE)
    push = GRAVITY / LENGTH * np.sin(angle) + (torque - DAMPING * rate) / (MASS * LENGTH**2)
    after = [angle + PERIOD * rate, np.clip(rate + PERIOD * push, -MOST_RATE, MOST_RATE)]
    return wrap(np.column_stack(after), _IS_ANGLE)


def rollout(starts: Array) -> list[Array]:
    """Euler steps, until success, a stall or the time limit."""
    return run_until(_step, lambda states: succeeded(states) | failed(states), starts, STEPS)
