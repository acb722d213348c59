"""The planar quadrotor, and its learned policy.

The state is x, z and the pitch, each followed by its rate. Units are SI, and z is up.
"""

from functools import cache
from pathlib import Path

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.robots.spatial_quadrotor.system import ARM, GRAVITY, INERTIA, MASS
from capture_ros.sim.control import midpoint, outside, simulate

GOAL = np.array([0, 0, 1.0, 0, 0, 0])
_THRUST_LIMITS = 0.056323, 0.296683  # of each pair of rotors
_PERIOD = 0.01
_STEPS = 1200
_GOAL_RADIUS = 0.2
_LOWER = np.array([-1, -1, 0.1, -1, -np.inf, -8])
_UPPER = np.array([1, 1, 1.5, 1, np.inf, 8])
_MIXER = np.array([[0.1, 0.1], [-0.04, 0.04]])  # newtons for each unit of lift and of turn
_IS_ANGLE = np.arange(6) == 4


def succeeded(states: Array) -> Array:
    """Whether each of `states` (n, 6) is near the goal, and nearly still."""
    return np.linalg.norm(states - GOAL, axis=1) <= _GOAL_RADIUS


def failed(states: Array) -> Array:
    """Whether each of `states` (n, 6) is out of the room, or too fast."""
    return outside(states, _LOWER, _UPPER)


def observe(states: Array) -> Array:
    """The policy's inputs (n, 6): the scaled errors of `states` (n, 6)."""
    return (states - GOAL) * (2, 2, 2, 2, 2, 0.25)


def step(states: Array, actions: Array) -> Array:
    """`states` (n, 6) a period later, under `actions` (n, 2): lift and turn, each within ±1."""
    thrusts = (MASS * GRAVITY / 2 + actions.clip(-1, 1) @ _MIXER).clip(*_THRUST_LIMITS)
    lift = thrusts.sum(axis=1) / MASS
    angular_acceleration = np.diff(thrusts)[:, 0] * ARM / (2**0.5 * INERTIA[1])

    def derivative(now: Array) -> Array:
        _, vx, _, vz, pitch, rate = now.T
        ax = lift * np.sin(pitch)
        az = lift * np.cos(pitch) - GRAVITY
        return np.column_stack([vx, ax, vz, az, rate, angular_acceleration])

    return wrap(midpoint(derivative, states, _PERIOD), _IS_ANGLE)


@cache
def _layers() -> list[Array]:
    with np.load(Path(__file__).with_name("policy.npz")) as stored:
        return list(stored.values())


def _policy(states: Array) -> Array:
    """A perceptron of tanh layers. The last row of each matrix is its bias."""
    *hidden, last = _layers()
    values = observe(states)
    for layer in hidden:
        values = np.tanh(values @ layer[:-1] + layer[-1])
    return values @ last[:-1] + last[-1]


def rollout(starts: Array) -> list[Array]:
    """A trajectory from each of `starts` (n, 6), until success, failure or 12 s."""
    return simulate(lambda states: step(states, _policy(states)), starts, _STEPS, succeeded, failed)
