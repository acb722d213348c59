"""The 13-state quadrotor, whose motors saturate."""

from functools import cache

import numpy as np

from capture_ros.arrays import Array, kernel
from capture_ros.robots.rotors import hover_model, mixer
from capture_ros.sim.control import lqr_gain, outside, run_until

MASS, ARM, GRAVITY, INERTIA = 0.027, 0.0397, 9.8, np.array([1.4e-5, 1.4e-5, 2.17e-5])
THRUST_FACTOR, TORQUE_FACTOR = 3.16e-10, 7.94e-12
LEAST_THRUST, MOST_THRUST = (
    THRUST_FACTOR * (0.2685 * pwm + 4070.3) ** 2 for pwm in (20_000, 65_535)
)
PERIOD, SUBSTEPS, STEPS, GOAL_RADIUS = 0.01, 10, 1000, 0.05
UPPER = np.array([1.8, 1.8, 3, *[np.inf] * 4, 3, 3, 3, 24, 24, 24])
LOWER = np.array([-1.8, -1.8, 0.1, *-UPPER[3:]])
_MIXER = mixer(ARM, TORQUE_FACTOR / THRUST_FACTOR)


@kernel
def _errors(states: Array) -> Array:
    """Position, velocity, roll, pitch and yaw, and body rates, less those of the goal."""
    out = np.empty((len(states), 12))
    for error, state in zip(out, states):  # noqa: B905
        w, x, y, z = state[3:7]
        error[:3], error[3:6], error[9:] = state[:3], state[7:10], state[10:]
        error[2] -= 1
        error[6] = np.arctan2(2 * (w * x + y * z), 1 - 2 * (x * x + y * y))
        error[7] = np.arcsin(min(max(2 * (w * y - z * x), -1), 1))
        error[8] = np.arctan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
    return out


def succeeded(states: Array) -> Array:
    """Hovering at (0, 0, 1)."""
    return np.linalg.norm(_errors(np.ascontiguousarray(states)), axis=1) <= GOAL_RADIUS


def failed(states: Array) -> Array:
    """Out of the room, or too fast."""
    return outside(states, LOWER, UPPER)


@cache
def _gain() -> Array:
    rates, inputs = hover_model(MASS, INERTIA, GRAVITY)
    return lqr_gain(rates, inputs @ _MIXER, PERIOD, np.eye(12), 0.1 * np.eye(4))


@kernel
def _fly(states: Array, wrenches: Array) -> Array:
    """Semi-implicit Euler steps, under a thrust and three torques."""
    out, dt, (jx, jy, jz) = states.copy(), PERIOD / SUBSTEPS, INERTIA
    for state, wrench in zip(out, wrenches):  # noqa: B905
        w, x, y, z = state[3:7]
        p, q, r = state[10:]
        for _ in range(SUBSTEPS):
            lift = dt * wrench[0] / MASS
            state[7] += lift * 2 * (x * z + w * y)
            state[8] += lift * 2 * (y * z - w * x)
            state[9] += lift * (1 - 2 * (x * x + y * y)) - dt * GRAVITY
            for axis in range(3):
                state[axis] += dt * state[7 + axis]
            p, q, r = (
                p + dt * (wrench[1] - (jz - jy) * q * r) / jx,
                q + dt * (wrench[2] - (jx - jz) * r * p) / jy,
                r + dt * (wrench[3] - (jy - jx) * p * q) / jz,
            )
            w, x, y, z = (
                w - dt / 2 * (x * p + y * q + z * r),
                x + dt / 2 * (w * p + y * r - z * q),
                y + dt / 2 * (w * q - x * r + z * p),
                z + dt / 2 * (w * r + x * q - y * p),
            )
        norm = np.sqrt(w * w + x * x + y * y + z * z)
        state[3:7], state[10:] = (w / norm, x / norm, y / norm, z / norm), (p, q, r)
    return out


def _step(states: Array) -> Array:
    thrusts = np.clip(MASS * GRAVITY / 4 - _errors(states) @ _gain().T, LEAST_THRUST, MOST_THRUST)
    return _fly(states, thrusts @ _MIXER.T)


def rollout(starts: Array) -> list[Array]:
    """Until success, failure or the time limit."""
    return run_until(_step, lambda states: succeeded(states) | failed(states), starts, STEPS)
