"""The peg's stratified space in SE(2)."""

from typing import Any

import numpy as np

from capture_ros.arrays import Array, kernel
from capture_ros.regions import INFEASIBLE, Located, Space
from capture_ros.robots.peg import contacts
from capture_ros.robots.peg.contacts import GAP, KIND, NORMAL, SEATED, TWO_POINT, find_contacts
from capture_ros.robots.peg.parts import HOLE_DEPTH, HOLE_RADIUS, PEG_LENGTH, PEG_RADIUS

TOUCH = 2e-5  # a gap this small is a contact
SINK = 1e-4  # a logged overlap this deep, in the middle of an impact, is still a contact
_MOST_TILT, _CLOSED = 1.0, 1e-8


class PegSpace(Space):
    """Poses [x, z, theta]: free, in a one-point or two-point contact, or seated.

    The two mirror-image points of `tip_on_rim` count as one.
    """

    kinds = contacts.KINDS

    def locate(self, points: Array) -> Located:
        """Classify poses by their gaps, and close the gaps of those in contact."""
        return Located(*locate_poses(np.ascontiguousarray(points, dtype=np.float64), TOUCH, SINK))

    def describe(self) -> dict[str, Any]:
        """The parts' sizes and the tolerances."""
        sizes = {"peg": [PEG_RADIUS, PEG_LENGTH], "hole": [HOLE_RADIUS, HOLE_DEPTH]}
        return {**super().describe(), **sizes, "touch": TOUCH, "sink": SINK}


@kernel
def locate_poses(poses: Array, touch: float, sink: float) -> tuple[Array, Array]:
    """The kinds (n,) of `poses` (n, 3), and the nearest poses with no gap under `touch`."""
    kinds, placed, found = np.zeros(len(poses), np.int64), poses.copy(), np.empty((3, 8))
    ease = np.array([1.0, 1.0, 1 / PEG_LENGTH**2])  # the inverse of the metric
    for i in range(len(poses)):
        pose = placed[i]
        find_contacts(pose[0], pose[1], pose[2], found)
        touching = found[:, GAP] <= touch
        if not (found[:, GAP].min() >= -sink and abs(pose[2]) < _MOST_TILT):
            kinds[i] = INFEASIBLE
            continue
        if touching[2]:
            kinds[i] = SEATED
        elif touching[0] and touching[1]:
            kinds[i] = TWO_POINT
        elif touching[0] or touching[1]:
            kinds[i] = int(found[0 if touching[0] else 1, KIND])
        for _ in range(8):
            touching |= found[:, GAP] < 0
            gaps = found[:, GAP] * touching
            if np.abs(gaps).max() < _CLOSED:
                break
            normals = found[:, NORMAL : NORMAL + 3] * touching.reshape(3, 1)
            moves = normals * ease
            pose -= np.linalg.solve(moves @ normals.T + 1e-9 * np.eye(3), gaps) @ moves
            find_contacts(pose[0], pose[1], pose[2], found)
        if found[:, GAP].min() < -touch / 4:
            kinds[i] = INFEASIBLE
    return kinds, placed
