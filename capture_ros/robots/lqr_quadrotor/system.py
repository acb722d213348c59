"""The closed loop. The paper gives no gain or inertia: ours follow Bryson's rule and its masses."""

from functools import cache

import numpy as np

from capture_ros.arrays import Array, kernel
from capture_ros.robots.rotors import hover_model

MASS, GRAVITY, INERTIA = 0.6, 9.81, np.array([1.8e-3, 1.8e-3, 2.9e-3])
PERIOD, STEPS = 0.01, 250
_STATES, _INPUTS = (
    np.repeat([5, 3, np.pi / 4, np.pi / 2], 3),
    np.array([MASS * GRAVITY, *[0.05] * 3]),
)


@cache
def gain() -> Array:
    """From the state to the changes in thrust and torques: (4, 12)."""
    from scipy.linalg import solve_continuous_are

    rates, inputs = hover_model(MASS, INERTIA, GRAVITY)
    cost = solve_continuous_are(rates, inputs, np.diag(_STATES**-2), np.diag(_INPUTS**-2))
    return np.diag(_INPUTS**2) @ inputs.T @ cost


@kernel
def fill_rates(state: Array, gain: Array, out: Array) -> None:
    """The closed loop's derivative (12,)."""
    thrust = rolling = pitching = yawing = 0.0
    for axis in range(12):
        value = state[axis]
        thrust, rolling = thrust - gain[0, axis] * value, rolling - gain[1, axis] * value
        pitching, yawing = pitching - gain[2, axis] * value, yawing - gain[3, axis] * value
    u, v, w, roll, pitch = state[3], state[4], state[5], state[6], state[7]
    p, q, r, (jx, jy, jz) = state[9], state[10], state[11], (INERTIA[0], INERTIA[1], INERTIA[2])
    out[0], out[1], out[2], out[6], out[7], out[8] = u, v, w, p, q, r
    out[3] = r * v - q * w + GRAVITY * np.sin(pitch)
    out[4] = p * w - r * u - GRAVITY * np.cos(pitch) * np.sin(roll)
    out[5] = q * u - p * v + GRAVITY * (1 - np.cos(pitch) * np.cos(roll)) + thrust / MASS
    out[9] = (rolling - (jz - jy) * q * r) / jx
    out[10] = (pitching - (jx - jz) * r * p) / jy
    out[11] = (yawing - (jy - jx) * p * q) / jz


@kernel
def integrate(starts: Array, gain: Array, finer: int) -> Array:
    """Classical Runge-Kutta, with `finer` steps in each period: (n, 250 finer + 1, 12)."""
    paths, dt = np.empty((len(starts), STEPS * finer + 1, 12)), PERIOD / finer
    slope, trial = np.zeros(12), np.empty(12)
    for index, path in enumerate(paths):
        path[0] = starts[index]
        for step in range(STEPS * finer):
            for axis in range(12):
                path[step + 1, axis] = path[step, axis]
            for ahead, weight in ((0.0, 1 / 6), (0.5, 1 / 3), (0.5, 1 / 3), (1.0, 1 / 6)):
                for axis in range(12):
                    trial[axis] = path[step, axis] + ahead * dt * slope[axis]
                fill_rates(trial, gain, slope)
                for axis in range(12):
                    path[step + 1, axis] += weight * dt * slope[axis]
    return paths


def rollout(starts: Array) -> Array:
    """2.5 s from each start."""
    return integrate(np.ascontiguousarray(starts), gain(), 1)
