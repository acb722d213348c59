"""The planar quadrotor, and its learned policy."""

from functools import cache
from pathlib import Path

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.sim.control import midpoint, outside, run_until

MASS, INERTIA, ARM, GRAVITY = 0.027, 1.4e-5, 0.0397, 9.8
LEAST_THRUST, MOST_THRUST = 0.056323, 0.296683  # of each pair of rotors
PERIOD, STEPS, GOAL_RADIUS = 0.01, 1200, 0.2
GOAL = np.array([0, 0, 1.0, 0, 0, 0])
LOWER, UPPER = np.array([-1, -1, 0.1, -1, -np.inf, -8]), np.array([1, 1, 1.5, 1, np.inf, 8])
POLICY = Path(__file__).with_name("policy.npz")
_MIXING = np.array([[0.1, 0.1], [-0.04, 0.04]])  # newtons for each unit of lift and of turn
_IS_ANGLE = np.arange(6) == 4


def succeeded(states: Array) -> Array:
    """Near the goal, and nearly still."""
    return np.linalg.norm(states - GOAL, axis=1) <= GOAL_RADIUS


def failed(states: Array) -> Array:
    """Out of the room, or too fast."""
    return outside(states, LOWER, UPPER)


def observe(states: Array) -> Array:
    """What the policy sees (n, 6)."""
    return (states - GOAL) * (2, 2, 2, 2, 2, 0.25)


def step(states: Array, actions: Array) -> Array:
    """One period, under lift and turn (n, 2), each within ±1."""
    thrusts = (MASS * GRAVITY / 2 + actions.clip(-1, 1) @ _MIXING).clip(LEAST_THRUST, MOST_THRUST)
    lift, spin = thrusts.sum(axis=1) / MASS, np.diff(thrusts)[:, 0] * ARM / (2**0.5 * INERTIA)

    def rates(now: Array) -> Array:
        _, vx, _, vz, pitch, rate = now.T
        sideways, up = lift * np.sin(pitch), lift * np.cos(pitch) - GRAVITY
        return np.column_stack([vx, sideways, vz, up, rate, spin])

    return wrap(midpoint(rates, states, PERIOD), _IS_ANGLE)


@cache
def _layers() -> list[Array]:
    with np.load(POLICY) as stored:
        return [stored[name] for name in stored.files]


def _act(states: Array) -> Array:
    """Tanh layers, whose last row is the bias."""
    *hidden, last = _layers()
    values = observe(states)
    for layer in hidden:
        values = np.tanh(values @ layer[:-1] + layer[-1])
    return values @ last[:-1] + last[-1]


def rollout(starts: Array) -> list[Array]:
    """Until success, failure or the time limit."""
    return run_until(
        lambda now: step(now, _act(now)), lambda now: succeeded(now) | failed(now), starts, STEPS
    )
