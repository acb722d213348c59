"""The closed loop. The paper gives no gain or inertia: ours follow Bryson's rule and its masses.

The state is the position, the velocity (u, v, w), roll, pitch and yaw, and the rates (p, q, r).
Units are SI.
"""

from functools import cache

import numpy as np

from capture_ros.arrays import Array, kernel
from capture_ros.robots.rotors import hover_model

MASS = 0.6
GRAVITY = 9.81
INERTIA = np.array([1.8e-3, 1.8e-3, 2.9e-3])
_PERIOD = 0.01
_STEPS = 250
# Bryson's rule: the sizes of the states, and of the thrust and torques, that cost alike.
_STATE_SCALES = np.repeat([5, 3, np.pi / 4, np.pi / 2], 3)
_INPUT_SCALES = np.array([MASS * GRAVITY, 0.05, 0.05, 0.05])


@cache
def gain() -> Array:
    """The continuous-time LQR gain (4, 12), from the state to the changes in thrust and torques."""
    from scipy.linalg import solve_continuous_are

    a, b = hover_model(MASS, INERTIA, GRAVITY)
    cost = solve_continuous_are(a, b, np.diag(_STATE_SCALES**-2), np.diag(_INPUT_SCALES**-2))
    return np.diag(_INPUT_SCALES**2) @ b.T @ cost


@kernel
def fill_rates(state: Array, gain: Array, out: Array) -> None:
    """Fill `out` (12,) with the derivative of `state` (12,), under feedback by `gain` (4, 12)."""
    thrust = torque_x = torque_y = torque_z = 0.0
    for axis in range(12):
        value = state[axis]
        thrust -= gain[0, axis] * value
        torque_x -= gain[1, axis] * value
        torque_y -= gain[2, axis] * value
        torque_z -= gain[3, axis] * value
    u = out[0] = state[3]
    v = out[1] = state[4]
    w = out[2] = state[5]
    roll = state[6]
    pitch = state[7]
    p = out[6] = state[9]
    q = out[7] = state[10]
    r = out[8] = state[11]
    jx = INERTIA[0]
    jy = INERTIA[1]
    jz = INERTIA[2]
    out[3] = r * v - q * w + GRAVITY * np.sin(pitch)
    out[4] = p * w - r * u - GRAVITY * np.cos(pitch) * np.sin(roll)
    out[5] = q * u - p * v + GRAVITY * (1 - np.cos(pitch) * np.cos(roll)) + thrust / MASS
    out[9] = (torque_x - (jz - jy) * q * r) / jx
    out[10] = (torque_y - (jx - jz) * r * p) / jy
    out[11] = (torque_z - (jy - jx) * p * q) / jz


@kernel
def integrate(starts: Array, gain: Array, substeps: int) -> Array:
    """2.5 s of classical Runge-Kutta from `starts` (n, 12), under feedback by `gain` (4, 12).

    Returns:
        The states (n, 250 substeps + 1, 12), with so many `substeps` to a period.
    """
    paths = np.empty((len(starts), _STEPS * substeps + 1, 12))
    dt = _PERIOD / substeps
    slope = np.zeros(12)
    stage = np.empty(12)
    for index, path in enumerate(paths):
        path[0] = starts[index]
        for step in range(_STEPS * substeps):
            for axis in range(12):
                path[step + 1, axis] = path[step, axis]
            for ahead, weight in ((0.0, 1 / 6), (0.5, 1 / 3), (0.5, 1 / 3), (1.0, 1 / 6)):
                for axis in range(12):
                    stage[axis] = path[step, axis] + ahead * dt * slope[axis]
                fill_rates(stage, gain, slope)
                for axis in range(12):
                    path[step + 1, axis] += weight * dt * slope[axis]
    return paths


def rollout(starts: Array) -> Array:
    """The trajectories (n, 251, 12) of 2.5 s from `starts` (n, 12)."""
    return integrate(np.ascontiguousarray(starts), gain(), 1)
