"""A laser's sweep as its driver gives it, and as a `Scan` from one pose."""

from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.files.clocks import SECOND
from capture_ros.runtime.track import Track
from capture_ros.world import Scan

_MOST_TILT = 0.05  # radians; a laser that is tilted further may see the floor


class Sweep(NamedTuple):
    """n beams in the sensor's own plane.

    Attributes:
        angles: (n,), in radians about the sensor's z.
        ranges: (n,), as a `Scan` takes them.
        range_max: The sensor's reach, in metres.
        stamps: When each beam (n,) was measured, in nanoseconds.
    """

    angles: Array
    ranges: Array
    range_max: float
    stamps: Array

    def scan(self, mount: Array, track: Track, heights: tuple[float, float], name: str) -> Scan:
        """All the beams, as if they had been measured at one instant.

        Args:
            mount: (4, 4), from the sensor's frame to the robot's. It may be upside down.
            track: How the robot moved during the sweep.
            heights: What a tilted laser sees is an obstacle only between these, in metres.
            name: The sensor's name.
        """
        first, last = int(self.stamps.min()), int(self.stamps.max())
        stamp = min(max(track.newest, first), last)  # where the pose is best known
        directions = mount[:3, :2] @ [np.cos(self.angles), np.sin(self.angles)]
        beams = directions[0] + 1j * directions[1]
        is_hit = np.isfinite(self.ranges) & (self.ranges <= self.range_max)
        lengths = np.where(is_hit, self.ranges, self.range_max)
        origin = complex(*mount[:2, 3])
        ends = lengths * beams
        if last > first:
            ends = _moved(origin + ends, track, self.stamps, stamp) - origin
        if np.hypot(*mount[2, :2]) > _MOST_TILT:
            points = np.column_stack([ends.real, ends.imag, lengths * directions[2]])
            level = np.eye(4)
            level[:3, 3] = mount[:3, 3]
            return Scan.from_points(points[is_hit], level, heights, name, stamp)
        ranges = np.where(is_hit, np.minimum(np.abs(ends), self.range_max), self.ranges)
        place = (origin.real, origin.imag, 0.0)
        return Scan(np.angle(ends), ranges, self.range_max, name, stamp, mount=place)


def _moved(points: Array, track: Track, stamps: Array, stamp: int) -> Array:
    """`points` (n,), each in the robot's frame at its own of the `stamps`, in that at `stamp`."""
    positions, headings = track.at(np.append(stamps, stamp))
    shifts = (positions[:-1] - positions[-1]) * np.exp(-1j * headings[-1])
    return shifts + points * np.exp(1j * (headings[:-1] - headings[-1]))


def beam_stamps(count: int, interval: float, stamp: int, arrival: int) -> Array:
    """When each of `count` beams, `interval` seconds apart, was measured, in nanoseconds.

    The `stamp` should be the first beam's, but many drivers stamp a sweep as they publish it.
    No beam is taken to be later than the message's `arrival`.
    """
    if not abs(interval * count) < 1:  # no laser is so slow, so the field is not filled in
        interval = 0.0
    stamps = stamp + np.rint(SECOND * interval * np.arange(count)).astype(np.int64)
    return stamps - max(int(stamps.max()) - arrival, 0)
