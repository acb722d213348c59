"""The peg's stratified space in SE(2)."""

from typing import Any

import numpy as np

from capture_ros.arrays import Array, kernel
from capture_ros.regions.space import INFEASIBLE, Located, Space, as_points
from capture_ros.robots.peg.contacts import (
    GAP,
    KIND,
    KINDS,
    NORMAL,
    SEATED,
    TWO_POINT,
    find_contacts,
)
from capture_ros.robots.peg.parts import HOLE_DEPTH, HOLE_RADIUS, PEG_LENGTH, PEG_RADIUS

TOUCH = 2e-5  # m; a gap this small is a contact
_SINK = 1e-4  # m; a logged overlap this deep, in the middle of an impact, is still a contact
_MAX_TILT = 1.0  # rad
_CONVERGED_GAP = 1e-8  # m


class PegSpace(Space):
    """Poses [x, z, theta]: free, in a one-point or two-point contact, or seated.

    The two mirror-image points of `tip_on_rim` count as one.
    """

    kinds = KINDS

    def locate(self, points: Array) -> Located:
        """Classify the poses `points` (n, 3) by their gaps, and close those of any contact."""
        return Located(*locate_poses(as_points(points, 3), TOUCH, _SINK))

    def describe(self) -> dict[str, Any]:
        """JSON of the parts' sizes and the tolerances."""
        sizes = {"peg": [PEG_RADIUS, PEG_LENGTH], "hole": [HOLE_RADIUS, HOLE_DEPTH]}
        return {**super().describe(), **sizes, "touch": TOUCH, "sink": _SINK}


@kernel
def locate_poses(poses: Array, touch: float, sink: float) -> tuple[Array, Array]:
    """The kinds (n,) of `poses` (n, 3), and their projections (n, 3) by Newton's method.

    A gap under `touch` metres is a contact, which is closed. An overlap over `sink` is infeasible.
    """
    kinds = np.zeros(len(poses), np.int64)
    projected = poses.copy()
    contacts = np.empty((3, 8))
    gaps = contacts[:, GAP]  # a view, which follows each `find_contacts`
    inverse_metric = np.array([1.0, 1.0, 1 / PEG_LENGTH**2])
    for i, pose in enumerate(projected):
        find_contacts(pose[0], pose[1], pose[2], contacts)
        touching = gaps <= touch
        if not (gaps.min() >= -sink and abs(pose[2]) < _MAX_TILT):
            kinds[i] = INFEASIBLE
            continue
        if touching[2]:
            kinds[i] = SEATED
        elif touching[0] and touching[1]:
            kinds[i] = TWO_POINT
        elif touching[0] or touching[1]:
            kinds[i] = int(contacts[0 if touching[0] else 1, KIND])
        for _ in range(8):
            touching |= gaps < 0
            residuals = gaps * touching
            if np.abs(residuals).max() < _CONVERGED_GAP:
                break
            normals = contacts[:, NORMAL : NORMAL + 3] * touching.reshape(3, 1)
            moves = normals * inverse_metric
            pose -= np.linalg.solve(moves @ normals.T + 1e-9 * np.eye(3), residuals) @ moves
            find_contacts(pose[0], pose[1], pose[2], contacts)
        if gaps.min() < -touch / 4:
            kinds[i] = INFEASIBLE
    return kinds, projected
