"""One prediction region."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array, wrap
from capture_ros.regions.score import kth_distances
from capture_ros.regions.space import INFEASIBLE, Space, enclose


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

    def scores(self, points: Array) -> Array:
        """The scores (n,) of `points` (n, c), feasible or not."""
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
        radii = self.thresholds[kind] * self.scale
        lower, upper = reach_boxes(self.particles[None], radii[None], self.is_angle, self.k)
        return lower[0], upper[0]

    def bounds(self) -> tuple[Array, Array]:
        """A box (c,) around the region; NaN if the region is empty."""
        lower, upper = bounding_boxes(
            self.space,
            self.particles[None],
            self.scale,
            self.is_angle,
            self.k,
            self.thresholds[None],
        )
        return lower[0], upper[0]


def reach_boxes(particles: Array, radii: Array, is_angle: Array, k: int) -> tuple[Array, Array]:
    """Boxes (…, n, c) around the points within `radii` (…, n, c) of k of `particles` (n, L, c).

    An angle's interval stays in one piece, so it may pass ±π.
    """
    first = particles[:, :1].astype(np.float64)
    centre = first + wrap(particles - first, is_angle).mean(axis=1, keepdims=True)
    ordered = np.sort(wrap(centre, is_angle) + wrap(particles - centre, is_angle), axis=1)
    # The score is rounded to the particles' precision, so the box gives way by as much.
    rounding = 4 * np.finfo(particles.dtype).eps * (radii + np.abs(ordered).max(axis=1))
    lower, upper = ordered[:, k - 1] - radii - rounding, ordered[:, -k] + radii + rounding
    whole_circle = is_angle & (ordered[:, -1] - ordered[:, 0] + 2 * radii >= 2 * np.pi)
    return np.where(whole_circle, -np.pi, lower), np.where(whole_circle, np.pi, upper)


def bounding_boxes(
    space: Space, particles: Array, scale: Array, is_angle: Array, k: int, thresholds: Array
) -> tuple[Array, Array]:
    """Boxes (n, c) around the regions with `thresholds` (n, kinds); NaN where one is empty."""
    reaches = reach_boxes(particles, thresholds.T[:, :, None] * scale, is_angle, k)
    boxes = [space.clip(kind, *box) for kind, box in enumerate(zip(*reaches, strict=True))]
    lower, upper = enclose(*np.array(boxes).swapaxes(0, 1))
    return np.where(lower > upper, np.nan, lower), np.where(lower > upper, np.nan, upper)
