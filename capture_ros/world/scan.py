"""A planar range scan, as obstacles."""

import copy

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import LARGEST, Array, checked, single
from capture_ros.errors import InputError
from capture_ros.world.clouds import flatten
from capture_ros.world.outline import convex_outline
from capture_ros.world.sources import Source

_MAX_BEAM_GAP = 0.8  # radians; so a ring of eight beams closes, and a 270° scanner's back does not
_MAX_RANGE_RATIO = 2.0  # on a straight wall, only the last beam to reach it can exceed this
_WALL_TOLERANCE = 0.01  # how far a rectangle may stand out from a wall, as a share of its range


class Scan(Source):
    """Ranges measured from one place on the robot. A `World` takes it once it is `placed`.

    Neighbouring hits are joined into a wall, unless one is over twice as far as the other or their
    beams are over 0.8 rad apart. In a `World`, space that the scan did not see counts as free; to
    a `Shield` it does not.

    Args:
        angles: Each beam's direction (n,) in radians, anticlockwise from the sensor's heading.
        ranges: Each beam's range (n,) in metres. As in `sensor_msgs/LaserScan`, inf means that
            nothing came back, NaN that there is no reading, and -inf that something is too close
            to measure. That counts as a hit at the sensor.
        range_max: The sensor's reach in metres. A longer range is not a hit.
        frame: The name of the sensor's frame.
        stamp: When it was measured, in integer nanoseconds.
        mount: The sensor's x, y and heading in the robot's frame.

    Attributes:
        reaches: (n,). How far each beam that has no hit saw free space.

    Raises:
        InputError: The arrays differ in shape, an angle is not finite, a range is negative, or
            `range_max` is not positive.
    """

    is_placed = False
    name = "scan"

    def __init__(
        self,
        angles: ArrayLike,
        ranges: ArrayLike,
        range_max: float,
        frame: str = "",
        stamp: int | None = None,
        mount: ArrayLike = (0.0, 0.0, 0.0),
    ) -> None:
        super().__init__(frame, stamp)
        self.mount = checked(np.ravel(mount), ("x", "y", "heading"), "the scan's mount")
        try:
            self.angles, self.ranges = np.array([angles, ranges], float)
            self.range_max = float(range_max)
        except (TypeError, ValueError) as error:
            raise InputError(f"a scan takes n angles, n ranges and a range_max: {error}") from error
        negative = np.isfinite(self.ranges) & (self.ranges < 0)
        if self.angles.ndim != 1 or not np.isfinite(self.angles).all() or negative.any():
            raise InputError("a scan takes finite angles (n,), and ranges (n,) of 0 or more")
        if not self.range_max > 0:
            raise InputError(f"a scan's range_max is {range_max}; give a positive one")
        self.reaches = np.full(len(self.ranges), self.range_max)

    @classmethod
    def from_points(
        cls,
        points: ArrayLike,
        mount: ArrayLike | None = None,
        heights: tuple[float, float] = (0.05, 2.0),
        frame: str = "",
        stamp: int | None = None,
        footprint: ArrayLike = (),
    ) -> "Scan":
        """The nearest obstacle in each direction of a point cloud.

        A direction with no obstacle is free as far as the floor was seen, and else has no reading.

        Args:
            points: (n, 3) in the sensor's frame, in metres. Rows with NaN are left out.
            mount: (4, 4). The transform from the sensor's frame to the robot's.
            heights: The range of z in the robot's frame in which a point is an obstacle. Below it
                is the floor. A flat cloud, whose own z are all 0, is all obstacles.
            frame: The name of the sensor's frame.
            stamp: When it was measured, in integer nanoseconds.
            footprint: (k, 2). Points well inside this outline are the robot's own, and left out.

        Raises:
            InputError: An array has another shape, or the mount is not finite.
        """
        cloud = np.asarray(points)
        transform = np.eye(4) if mount is None else np.array(mount, float)
        if cloud.shape[1:] != (3,) or transform.shape != (4, 4) or not np.isfinite(transform).all():
            raise InputError("a cloud takes points (n, 3), and a finite mount (4, 4)")
        corners = convex_outline(footprint) if len(np.asarray(footprint)) else np.empty((0, 2))
        lowest, highest = map(float, heights)
        angles, ranges, reaches = flatten(single(cloud), transform, lowest, highest, corners)
        scan = cls(angles, ranges, LARGEST, frame, stamp, (*transform[:2, 3], 0.0))
        scan.reaches = reaches
        return scan

    def placed(self, pose: ArrayLike, frame: str = "") -> "Scan":
        """A copy of the scan in a fixed frame.

        Args:
            pose: The robot's x, y and heading in that frame when the scan was measured.
            frame: That frame's name.

        Raises:
            InputError: The pose is not three finite numbers.
        """
        x, y, heading = checked(np.ravel(pose), ("x", "y", "heading"), "the scan's pose")
        scan = copy.copy(self)
        Source.__init__(scan, frame, self.stamp)
        starts, ends = self._walls(heading + self.mount[2])
        offset = complex(*self.mount[:2]) * np.exp(1j * heading)
        x, y = x + offset.real, y + offset.imag
        scan.rectangles = _cover(starts, ends) + np.array([x, y, x, y])
        scan.is_placed = True
        return scan

    def _walls(self, heading: float) -> tuple[Array, Array]:
        """Segments (k, 2) from each hit to the next, or to itself if the two are not joined.

        They are relative to the sensor, along the axes in which it has this `heading`.
        """
        has_reading = ~np.isnan(self.ranges)
        angles = (self.angles[has_reading] + heading) % (2 * np.pi)
        order = np.argsort(angles)
        angles = angles[order]
        ranges = self.ranges[has_reading][order].clip(0, LARGEST)
        is_hit = (ranges <= self.range_max) & (ranges < LARGEST)
        points = ranges[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
        nearer, farther = np.sort([ranges, np.roll(ranges, -1)], axis=0)
        joined = np.roll(is_hit, -1) & (farther <= _MAX_RANGE_RATIO * nearer)
        joined &= np.diff(angles, append=angles[:1] + 2 * np.pi) <= _MAX_BEAM_GAP
        ends = np.where(joined[:, None], np.roll(points, -1, axis=0), points)
        return points[is_hit], ends[is_hit]


def _cover(starts: Array, ends: Array) -> Array:
    """Rectangles (m, 4) that cover segments (k, 2) in order. A slanted one takes several."""
    moves = ends - starts
    tolerances = _WALL_TOLERANCE * np.hypot(*starts.T) + 1e-9
    counts = 1 + (np.abs(moves).min(axis=1) / tolerances).astype(int)
    segment = np.repeat(np.arange(len(counts)), counts)
    piece = np.arange(len(segment)) - np.searchsorted(segment, segment)
    fractions = np.array([piece, piece + 1]) / counts[segment]
    corners = starts[segment] + fractions[..., None] * moves[segment]
    return np.hstack([corners.min(axis=0), corners.max(axis=0)])
