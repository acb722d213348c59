"""One prediction region."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array, chunk_slices
from capture_ros.errors import InputError
from capture_ros.regions.bounds import bounding_boxes, reach_boxes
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

    Raises:
        InputError: These do not agree in size.
    """

    space: Space
    particles: Array
    scale: Array
    is_angle: Array
    k: int
    thresholds: Array

    def __post_init__(self) -> None:
        if not (
            self.particles.shape[1:] == (len(self.scale),) == (len(self.is_angle),)
            and len(self.thresholds) == len(self.space.kinds)
            and 1 <= self.k <= len(self.particles)
        ):
            raise InputError("the parts of this region do not agree in size")

    def scores(self, points: Array) -> Array:
        """The scores (n,) of `points` (n, c), feasible or not."""
        points = as_points(points, len(self.scale))
        chunks = chunk_slices(max(len(points), 1), _MAX_VALUES // self.particles.size + 1)
        return np.concatenate([self._scores(points[chunk]) for chunk in chunks])

    def _scores(self, points: Array) -> Array:
        clouds = self.particles.T[None, :, :, None].repeat(len(points), axis=3)
        targets = np.ascontiguousarray(points.T[None], dtype=clouds.dtype)
        scales = self.scale[None, :, None].astype(clouds.dtype).repeat(len(points), axis=2)
        axes = np.arange(len(self.scale))
        return kth_distances(clouds, axes, self.is_angle, scales, self.k, targets)[0]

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
        return self.particles[None], self.scale[None], self.is_angle, self.k, self.thresholds[None]
