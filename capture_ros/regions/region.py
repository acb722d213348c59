"""One prediction region."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.regions.bounds import bounding_boxes, reach_boxes
from capture_ros.regions.score import kth_distances
from capture_ros.regions.space import INFEASIBLE, Space, as_points

_MOST_NUMBERS = 2**22  # in the copies of the particles that are scored at once


@dataclass(frozen=True, eq=False)
class Region:
    """The feasible configurations whose score is within the threshold of their kind of stratum.

    The score is the distance, after division by `scale` (c,), to the k-th nearest of `particles`
    (L, c). An infinite entry of `thresholds` (kinds,) leaves that kind unbounded.
    """

    space: Space
    particles: Array
    scale: Array
    is_angle: Array
    k: int
    thresholds: Array

    def __post_init__(self) -> None:
        size, kinds = len(self.scale), len(self.space.kinds)
        sizes = self.particles.shape[1:], len(self.is_angle), len(self.thresholds)
        if sizes != ((size,), size, kinds) or not 1 <= self.k <= len(self.particles):
            raise InputError("the parts of this region do not agree in size")

    def scores(self, points: Array) -> Array:
        """The scores (n,) of `points` (n, c), feasible or not."""
        points, size = as_points(points, len(self.scale)), _MOST_NUMBERS // self.particles.size + 1
        firsts = range(0, max(len(points), 1), size)
        return np.concatenate([self._scores(points[first : first + size]) for first in firsts])

    def _scores(self, points: Array) -> Array:
        clouds = np.repeat(self.particles.T[None, :, :, None], len(points), axis=3)
        targets = np.ascontiguousarray(points.T[None], dtype=clouds.dtype)
        scales = np.repeat(self.scale[None, :, None].astype(clouds.dtype), len(points), axis=2)
        axes = np.arange(len(self.scale))
        return kth_distances(clouds, axes, self.is_angle, scales, self.k, targets)[0]

    def contains(self, points: ArrayLike) -> Array:
        """Whether each of `points` (n, c) is in the region."""
        kinds, placed = self.space.locate(np.atleast_2d(np.asarray(points, dtype=np.float64)))
        return (kinds != INFEASIBLE) & (self.scores(placed) <= self.thresholds[kinds])

    def reach(self, kind: int) -> tuple[Array, Array]:
        """A box (c,) around the points within this kind's threshold, whatever their stratum."""
        boxes = reach_boxes(*self._as_batch()[1:])
        return boxes[0, kind, 0], boxes[1, kind, 0]

    def bounds(self) -> tuple[Array, Array]:
        """A box (c,) around the region; NaN if the region is empty."""
        lower, upper = bounding_boxes(*self._as_batch())
        return lower[0], upper[0]

    def _as_batch(self) -> tuple[Space, Array, Array, Array, int, Array]:
        particles, scale, thresholds = self.particles[None], self.scale[None], self.thresholds[None]
        return self.space, particles, scale, self.is_angle, self.k, thresholds
