"""What the verifier counts as success and failure, relative to the setpoint."""

import numpy as np

from capture_ros.arrays import Array

MAX_TILT = 1.3  # rad, in roll or pitch


def succeeded(states: Array) -> Array:
    """Whether each of `states` (n, 12) is hovering at the setpoint."""
    return np.linalg.norm(states[:, :6], axis=1) <= 0.2


def failed(states: Array) -> Array:
    """Whether each of `states` (n, 12) is tipped too far to hold its height."""
    return (np.abs(states[:, 6]) > MAX_TILT) | (np.abs(states[:, 7]) > MAX_TILT)
