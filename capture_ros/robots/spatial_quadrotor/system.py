"""The 13-state Crazyflie, whose motors saturate.

The state is the position, the attitude quaternion (w, x, y, z), the velocity in the world's frame,
and the rates in the body's. Units are SI, and z is up.
"""

from functools import cache

import numpy as np

from capture_ros.arrays import Array, clamp, kernel, squared_norm
from capture_ros.robots.rotors import hover_model, mixer
from capture_ros.sim.control import lqr_gain, outside, simulate

MASS = 0.027
ARM = 0.0397
GRAVITY = 9.8
INERTIA = np.array([1.4e-5, 1.4e-5, 2.17e-5])
_THRUST_FACTOR = 3.16e-10  # times a rotor's squared speed, in rpm
_TORQUE_FACTOR = 7.94e-12
_THRUST_LIMITS = [_THRUST_FACTOR * (0.2685 * pwm + 4070.3) ** 2 for pwm in (20_000, 65_535)]
_PERIOD = 0.01
_SUBSTEPS = 10
_STEPS = 1000
_GOAL_RADIUS = 0.05
_UPPER = np.array([1.8, 1.8, 3, *[np.inf] * 4, 3, 3, 3, 24, 24, 24])
_LOWER = np.array([-1.8, -1.8, 0.1, *-_UPPER[3:]])
_MIXER = mixer(ARM, _TORQUE_FACTOR / _THRUST_FACTOR)


@kernel
def _errors(states: Array) -> Array:
    """Position, velocity, roll, pitch and yaw, and body rates, less those of the goal."""
    out = np.empty((len(states), 12))
    for error, state in zip(out, states):  # noqa: B905
        w, x, y, z = state[3:7]
        error[:3] = state[:3]
        error[2] -= 1
        error[3:6] = state[7:10]
        error[6] = np.arctan2(2 * (w * x + y * z), 1 - 2 * squared_norm(x, y))
        error[7] = np.arcsin(clamp(2 * (w * y - z * x), 1))
        error[8] = np.arctan2(2 * (w * z + x * y), 1 - 2 * squared_norm(y, z))
        error[9:] = state[10:]
    return out


def succeeded(states: Array) -> Array:
    """Whether each of `states` (n, 13) is hovering at (0, 0, 1)."""
    return np.linalg.norm(_errors(np.ascontiguousarray(states)), axis=1) <= _GOAL_RADIUS


def failed(states: Array) -> Array:
    """Whether each of `states` (n, 13) is out of the room, or too fast."""
    return outside(states, _LOWER, _UPPER)


@cache
def _gain() -> Array:
    a, b = hover_model(MASS, INERTIA, GRAVITY)
    return lqr_gain(a, b @ _MIXER, _PERIOD, np.eye(12), 0.1 * np.eye(4))


@kernel
def _integrate(states: Array, wrenches: Array) -> Array:
    """A period of semi-implicit Euler steps, under a thrust and three torques."""
    out = states.copy()
    dt = _PERIOD / _SUBSTEPS
    jx, jy, jz = INERTIA
    for state, wrench in zip(out, wrenches):  # noqa: B905
        w, x, y, z = state[3:7]
        p, q, r = state[10:]
        for _ in range(_SUBSTEPS):
            lift = dt * wrench[0] / MASS
            state[7] += lift * 2 * (x * z + w * y)
            state[8] += lift * 2 * (y * z - w * x)
            state[9] += lift * (1 - 2 * squared_norm(x, y)) - dt * GRAVITY
            for axis in range(3):
                state[axis] += dt * state[7 + axis]
            dp = dt * (wrench[1] - (jz - jy) * q * r) / jx
            dq = dt * (wrench[2] - (jx - jz) * r * p) / jy
            dr = dt * (wrench[3] - (jy - jx) * p * q) / jz
            p += dp
            q += dq
            r += dr
            dw = dt / 2 * (x * p + y * q + z * r)
            dx = dt / 2 * (w * p + y * r - z * q)
            dy = dt / 2 * (w * q - x * r + z * p)
            dz = dt / 2 * (w * r + x * q - y * p)
            w -= dw
            x += dx
            y += dy
            z += dz
        norm = np.sqrt(w * w + x * x + y * y + z * z)
        state[3:7] = w / norm, x / norm, y / norm, z / norm
        state[10:] = p, q, r
    return out


def _step(states: Array) -> Array:
    thrusts = (MASS * GRAVITY / 4 - _errors(states) @ _gain().T).clip(*_THRUST_LIMITS)
    return _integrate(states, thrusts @ _MIXER.T)


def rollout(starts: Array) -> list[Array]:
    """A trajectory from each of `starts` (n, 13), until success, failure or 10 s."""
    return simulate(_step, starts, _STEPS, succeeded, failed)
