"""The cartpole, whose linear controller overruns the track from large angles."""

from functools import cache

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.sim.control import lqr_gain, midpoint, outside, run_until

CART, POLE, HALF_LENGTH, GRAVITY = 1.0, 0.1, 0.5, 9.8
PERIOD, STEPS, GOAL_RADIUS = 0.01, 1000, 0.05
LIMITS = np.array([6, 5, np.inf, 5])
_IS_ANGLE = np.array([False, False, True, False])


def succeeded(states: Array) -> Array:
    """Upright and still, at the middle of the track."""
    return np.linalg.norm(wrap(states, _IS_ANGLE), axis=1) <= GOAL_RADIUS


def failed(states: Array) -> Array:
    """Off the track, or too fast."""
    return outside(states, -LIMITS, LIMITS)


def _rates(states: Array, force: Array) -> Array:
    _, speed, angle, rate = states.T
    sine, cosine, total = np.sin(angle), np.cos(angle), CART + POLE
    push = (force + POLE * HALF_LENGTH * rate**2 * sine) / total
    spin = (GRAVITY * sine - cosine * push) / (HALF_LENGTH * (4 / 3 - POLE * cosine**2 / total))
    return np.column_stack([speed, push - POLE * HALF_LENGTH * spin * cosine / total, rate, spin])


@cache
def _gain() -> Array:
    nudges = 1e-6 * np.eye(5)
    slopes = _rates(nudges[:, :4], nudges[:, 4]).T / 1e-6
    return lqr_gain(slopes[:, :4], slopes[:, 4:], PERIOD, np.eye(4), 0.1 * np.eye(1))[0]


def _step(states: Array) -> Array:
    force = -wrap(states, _IS_ANGLE) @ _gain()
    return wrap(midpoint(lambda now: _rates(now, force), states, PERIOD), _IS_ANGLE)


def rollout(starts: Array) -> list[Array]:
    """Until success, failure or the time limit."""
    return run_until(_step, lambda states: succeeded(states) | failed(states), starts, STEPS)
