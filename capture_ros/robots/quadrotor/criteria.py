"""What the verifier counts as success and failure, relative to the setpoint."""

import numpy as np

from capture_ros.arrays import Array

MOST_TILT = 1.3


def succeeded(states: Array) -> Array:
    """Hovering at the setpoint."""
    return np.linalg.norm(states[:, :6], axis=1) <= 0.2


def failed(states: Array) -> Array:
    """Tipped too far to hold its height."""
    return (np.abs(states[:, 6]) > MOST_TILT) | (np.abs(states[:, 7]) > MOST_TILT)
