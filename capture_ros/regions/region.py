"""One prediction region."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array, chunk_slices
from capture_ros.errors import InputError
from capture_ros.regions.bounds import bounding_boxes, reach_boxes, upright
from capture_ros.regions.pose import turned
from capture_ros.regions.score import kth_distances
from capture_ros.regions.space import INFEASIBLE, Space, as_points

_MAX_VALUES = 2**22  # in the copies of the particles that are scored at once


@dataclass(frozen=True, eq=False)
class Region:
    """The feasible configurations whose score is within the threshold of their kind of stratum.

    Attributes:
        space: The configuration space, of c dimensions.
        particles: (L, c). The model's predictions.
        scale: (c,). The length by which the score divides each dimension.
        is_angle: (c,). Whether each dimension wraps at ±π.
        k: The score is the scaled distance to the k-th nearest particle.
        thresholds: (kinds,). An infinite one leaves that kind unbounded.
        plane: Where x and y stand in the configuration, for a region that turns with a pose.
        heading: For such a region, the angle from the x axis to the one that x's scale is along.

    Raises:
        InputError: These do not agree in size.
    """

    space: Space
    particles: Array
    scale: Array
    is_angle: Array
    k: int
    thresholds: Array
    plane: tuple[int, ...] = ()
    heading: float = 0.0

    def __post_init__(self) -> None:
        if not (
            self.particles.shape[1:] == (len(self.scale),) == (len(self.is_angle),)
            and len(self.thresholds) == len(self.space.kinds)
            and 1 <= self.k <= len(self.particles)
            and len(self.plane) in (0, 2)
            and all(0 <= axis < len(self.scale) for axis in self.plane)
        ):
            raise InputError("the parts of this region do not agree in size")

    def scores(self, points: Array) -> Array:
        """The scores (n,) of `points` (n, c), feasible or not."""
        points = as_points(points, len(self.scale))
        chunks = chunk_slices(max(len(points), 1), _MAX_VALUES // self.particles.size + 1)
        return np.concatenate([self._scores(points[chunk]) for chunk in chunks])

    def _scores(self, points: Array) -> Array:
        clouds = self._aligned(self.particles).T[None, :, :, None].repeat(len(points), axis=3)
        targets = np.ascontiguousarray(self._aligned(points).T[None], dtype=clouds.dtype)
        scales = self.scale[None, :, None].astype(clouds.dtype).repeat(len(points), axis=2)
        axes = np.arange(len(self.scale))
        return kth_distances(clouds, axes, self.is_angle, scales, self.k, targets)[0]

    def _aligned(self, points: Array) -> Array:
        """`points` (n, c), with x and y along the scale's axes."""
        if not self.plane:
            return points
        aligned = points.astype(np.float64)
        offsets = (points - self.particles[0]).T[[*self.plane]]
        aligned.T[[*self.plane]] = turned(offsets[0], offsets[1], -self.heading)
        return aligned

    def contains(self, points: ArrayLike) -> Array:
        """Whether each of `points` (n, c), or one point (c,), is in the region: (n,)."""
        kinds, projected = self.space.locate(np.atleast_2d(np.asarray(points, dtype=np.float64)))
        return (kinds != INFEASIBLE) & (self.scores(projected) <= self.thresholds[kinds])

    def reach(self, kind: int) -> tuple[Array, Array]:
        """The corners (c,) of a box around the points within `kind`'s threshold, in any stratum."""
        lower, upper = reach_boxes(*self._as_batch())[:, kind, 0]
        return lower, upper

    def bounds(self) -> tuple[Array, Array]:
        """The lower and upper corners (c,) of a box around the region; NaN if it is empty."""
        lower, upper = bounding_boxes(self.space, *self._as_batch())
        return lower[0], upper[0]

    def _as_batch(self) -> tuple[Array, Array, Array, int, Array]:
        scale = upright(self.scale, self.plane, self.heading)
        return self.particles[None], scale[None], self.is_angle, self.k, self.thresholds[None]
