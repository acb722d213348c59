"""What the quadrotors share. z is up, and x is forward."""

import numpy as np

from capture_ros.arrays import Array


def mixer(arm: float, drag: float) -> Array:
    """From an X frame's four thrusts to their sum and the torques about x, y and z: (4, 4)."""
    signs = np.array([[1, 1, 1, 1], [1, 1, -1, -1], [-1, 1, 1, -1], [-1, 1, -1, 1]])
    return signs * np.array([[1], [arm / np.sqrt(2)], [arm / np.sqrt(2)], [drag]])


def hover_model(mass: float, inertia: Array, gravity: float) -> tuple[Array, Array]:
    """A (12, 12) and B (12, 4) about hover, with the thrust and three torques as inputs.

    The state is the position, the velocity, roll, pitch and yaw, and the body rates.
    """
    rates, inputs = np.zeros((12, 12)), np.zeros((12, 4))
    rates[:3, 3:6] = rates[6:9, 9:] = np.eye(3)
    rates[3, 7], rates[4, 6] = gravity, -gravity
    inputs[5, 0], inputs[9:, 1:] = 1 / mass, np.diag(1 / inertia)
    return rates, inputs
