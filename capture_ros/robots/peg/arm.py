"""The Panda's kinematics in the hole's plane, where joints 1, 3 and 5 stay at zero.

Lengths are in metres, from the centre of the hole's floor. A pose is the peg's [x, z, theta].
"""

import numpy as np

from capture_ros.arrays import Array

BASE = np.array([-0.5, -0.02])  # x and z
HAND_TO_TIP = 0.14
# Links as complex numbers z + ix, so that a turn about +y is a product with exp(i angle).
_SHOULDER = 0.333
_UPPER_ARM = 0.316 + 0.0825j
_FOREARM = 0.384 - 0.0825j
_WRIST = 0.088j
_FLANGE = -0.107


def _chain(pose: Array) -> list[complex]:
    """Inverse kinematics: the base, shoulder, elbow, wrist, last joint and hand."""
    x, z, theta = pose
    tool = np.exp(1j * theta)
    base = complex(*BASE[::-1])
    shoulder = base + _SHOULDER
    hand = complex(z, x) + HAND_TO_TIP * tool
    wrist = hand - (_WRIST + _FLANGE) * tool
    reach = wrist - shoulder
    upper = abs(_UPPER_ARM)
    cosine = (abs(reach) ** 2 + upper**2 - abs(_FOREARM) ** 2) / (2 * abs(reach) * upper)
    elbow_direction = np.angle(reach) - np.arccos(np.clip(cosine, -1, 1))
    elbow = shoulder + upper * np.exp(1j * elbow_direction)
    return [base, shoulder, elbow, wrist, wrist + _WRIST * tool, hand]


def joint_angles(pose: Array) -> Array:
    """The seven joint angles, in radians, that put the peg at `pose`."""
    shoulder, elbow, wrist = _chain(pose)[1:4]
    upper_arm = np.angle((elbow - shoulder) / _UPPER_ARM)
    forearm = np.angle((wrist - elbow) / _FOREARM)
    return np.array([0, upper_arm, 0, upper_arm - forearm, 0, forearm - pose[2], np.pi / 4])


def skeleton(pose: Array) -> Array:
    """The x and z (6, 2) of the base, shoulder, elbow, wrist, last joint and hand, at `pose`."""
    points = np.array(_chain(pose))
    return np.column_stack([points.imag, points.real])
