"""The Panda's kinematics in the hole's plane, where joints 1, 3 and 5 stay at zero."""

import numpy as np

from capture_ros.arrays import Array

BASE = np.array([-0.5, -0.02])  # x and z
HAND_TO_TIP = 0.14
_SHOULDER = 0.333
# Links as complex numbers z + ix, so that a turn about +y is a product with exp(i angle).
_UPPER_ARM, _FOREARM = 0.316 + 0.0825j, 0.384 - 0.0825j
_WRIST, _FLANGE = 0.088j, -0.107


def _chain(pose: Array) -> tuple[float, float, list[complex]]:
    """The upper arm's and forearm's angles, and the points from the base to the hand."""
    base, tip, tool = complex(*BASE[::-1]), complex(pose[1], pose[0]), np.exp(1j * pose[2])
    hand, shoulder = tip + HAND_TO_TIP * tool, base + _SHOULDER
    wrist = hand - (_WRIST + _FLANGE) * tool
    reach, first, second = wrist - shoulder, abs(_UPPER_ARM), abs(_FOREARM)
    cosine = (abs(reach) ** 2 + first**2 - second**2) / (2 * abs(reach) * first)
    elbow = shoulder + first * np.exp(1j * (np.angle(reach) - np.arccos(np.clip(cosine, -1, 1))))
    upper, fore = np.angle((elbow - shoulder) / _UPPER_ARM), np.angle((wrist - elbow) / _FOREARM)
    return float(upper), float(fore), [base, shoulder, elbow, wrist, wrist + _WRIST * tool, hand]


def joint_angles(pose: Array) -> Array:
    """The seven joint angles that put the peg at [x, z, theta]."""
    upper, fore, _ = _chain(pose)
    return np.array([0, upper, 0, upper - fore, 0, fore - pose[2], np.pi / 4])


def skeleton(pose: Array) -> Array:
    """The (x, z) of the base, shoulder, elbow, wrist, last joint and hand."""
    points = np.array(_chain(pose)[2])
    return np.column_stack([points.imag, points.real])
