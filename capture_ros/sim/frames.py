"""Planar poses, as x, y and heading."""

import math

import numpy as np

from capture_ros.arrays import Array
from capture_ros.regions.pose import turned


def compose(frame: Array, pose: Array) -> Array:
    """Where a `pose` (3,) that is given in `frame` (3,) is, outside that frame."""
    x, y = turned(pose[0], pose[1], frame[2])
    return np.array([frame[0] + x, frame[1] + y, math.remainder(frame[2] + pose[2], math.tau)])


def relative(frame: Array, pose: Array) -> Array:
    """A `pose` (3,) as it is seen from `frame` (3,)."""
    x, y = turned(pose[0] - frame[0], pose[1] - frame[1], -frame[2])
    return np.array([x, y, math.remainder(pose[2] - frame[2], math.tau)])
