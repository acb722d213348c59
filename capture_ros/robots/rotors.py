"""What the quadrotors share. z is up, and x is forward."""

import numpy as np

from capture_ros.arrays import Array


def mixer(arm: float, drag: float) -> Array:
    """The matrix (4, 4) from an X frame's four thrusts to their sum and the torques about x, y, z.

    `arm` is a rotor's distance from the centre, and `drag` its torque over its thrust, in metres.
    """
    signs = np.array([[1, 1, 1, 1], [1, 1, -1, -1], [-1, 1, 1, -1], [-1, 1, -1, 1]])
    lever = arm / np.sqrt(2)
    return signs * [[1], [lever], [lever], [drag]]


def hover_model(mass: float, inertia: Array, gravity: float) -> tuple[Array, Array]:
    """The linearisation about hover, for a `mass`, principal `inertia` (3,) and `gravity` in SI.

    Returns:
        A (12, 12) and B (12, 4). The state is the position, the velocity, roll, pitch and yaw, and
        the body rates. The inputs are the change in thrust, and three torques.
    """
    a = np.zeros((12, 12))
    a[:3, 3:6] = a[6:9, 9:] = np.eye(3)
    a[3, 7] = gravity
    a[4, 6] = -gravity
    b = np.zeros((12, 4))
    b[5, 0] = 1 / mass
    b[9:, 1:] = np.diag(1 / inertia)
    return a, b
