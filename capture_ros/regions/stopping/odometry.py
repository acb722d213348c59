"""A base's pose and velocity, from a task's states."""

import math
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array, kernel
from capture_ros.regions.spec import RegionSpec
from capture_ros.world.outline import rotated

SPANS = (1, 3)  # periods over which poses show a velocity


class Odometry(NamedTuple):
    """Where a base's motion stands in d states.

    Attributes:
        pose: The indices of x, y and the heading, which is -1 if there is none.
        vectors: (k, 2). The pairs of indices that are in the world's frame.
        others: The indices of all the states outside the pose.
    """

    pose: Array
    vectors: Array
    others: Array

    @classmethod
    def of(cls, spec: RegionSpec) -> "Odometry":
        """That of a task whose `spec` has a pose in the plane."""
        pose = np.append(spec.axes(spec.pose), -1)[:3]
        vectors = spec.axes(name for pair in spec.world_frame for name in pair).reshape(-1, 2)
        return cls(pose, vectors, spec.axes(name for name in spec.state if name not in spec.pose))


@kernel
def split_states(states: Array, pose: Array, vectors: Array, others: Array) -> tuple[Array, Array]:
    """The poses (n, 3) in `states` (n, d), and the rest (n, s) in the robot's frame.

    `pose`, `vectors` and `others` are an `Odometry`'s.
    """
    poses = np.zeros((len(states), 3))
    rest = np.empty((len(states), len(others)))
    own = np.empty(states.shape[1])
    for row, state in enumerate(states):
        for axis in range(3 if pose[2] >= 0 else 2):
            poses[row, axis] = state[pose[axis]]
        cos, sin = math.cos(poses[row, 2]), math.sin(poses[row, 2])
        for index, value in enumerate(state):
            own[index] = value
        for x, y in vectors:
            own[x], own[y] = rotated(state[x], state[y], cos, -sin)
        for index, other in enumerate(others):
            rest[row, index] = own[other]
    return poses, rest


@kernel
def mean_velocities(before: Array, after: Array, seconds: float) -> Array:
    """The velocities (3, n) that lead from poses `before` to those `after` in so many `seconds`.

    Both are (n, 3), with headings that do not wrap.
    """
    velocities = np.empty((3, len(after)))
    for row in range(len(after)):
        middle = (before[row, 2] + after[row, 2]) / 2
        dx, dy = after[row, 0] - before[row, 0], after[row, 1] - before[row, 1]
        ahead, left = rotated(dx, dy, math.cos(middle), -math.sin(middle))
        velocities[0, row] = ahead / seconds
        velocities[1, row] = left / seconds
        velocities[2, row] = (after[row, 2] - before[row, 2]) / seconds
    return velocities
