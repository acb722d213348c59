"""Where a wheeled robot has lately been."""

from collections import deque

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array
from capture_ros.files.clocks import SECOND

_KEPT = 2 * SECOND
_BASELINE = 0.1  # seconds over which a velocity is measured, at least
_AT_REST = 0.05  # metres, and radians, within which it stays for a second


class Track:
    """The planar poses of the last two seconds. A position is the complex number x + iy."""

    def __init__(self) -> None:
        self._stamps: deque[int] = deque()
        self._poses: deque[Array] = deque()

    @property
    def newest(self) -> int:
        """The stamp of the last pose, in nanoseconds; 0 if there is none."""
        return self._stamps[-1] if self._stamps else 0

    @property
    def pose(self) -> Array:
        """The last x, y and heading."""
        return self._poses[-1]

    def add(self, stamp: int, pose: Array) -> None:
        """Take the `pose` x, y and heading at `stamp` nanoseconds, unless a later one has come."""
        if self._stamps and stamp <= self.newest:
            return
        self._stamps.append(stamp)
        self._poses.append(pose)
        while self._stamps[0] < stamp - _KEPT:
            self._stamps.popleft()
            self._poses.popleft()

    def at(self, stamps: ArrayLike) -> tuple[Array, Array]:
        """The positions and headings at `stamps`. Past the last pose, it keeps its velocity."""
        known = (np.array(self._stamps) - self.newest) / SECOND
        wanted = (np.asarray(stamps) - self.newest) / SECOND
        x, y, headings = np.array(self._poses).T

        def along(values: Array) -> Array:
            rate = (values[-1] - np.interp(-_BASELINE, known, values)) / _BASELINE
            return np.interp(wanted, known, values) + rate * np.maximum(wanted, 0)

        return along(x + 1j * y), along(np.unwrap(headings))

    def is_at_rest(self, now: int) -> bool:
        """Whether the robot is seen not to have moved in the second before `now` nanoseconds."""
        if not self._stamps or not self._stamps[0] <= now - SECOND < self.newest:
            return False
        positions, headings = self.at([self.newest - SECOND, self.newest])
        return bool(max(abs(np.diff(positions)[0]), abs(np.diff(headings)[0])) < _AT_REST)
