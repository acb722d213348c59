"""Moving a noisy configuration out of a wall, in any space."""

from functools import cache

import numpy as np

from capture_ros.arrays import Array
from capture_ros.regions.space import INFEASIBLE, Space

_DIRECTIONS = 24  # for each dimension
_RADII = 0.5 * 2.0 ** np.arange(8)  # in standard deviations of the noise
_BISECTIONS = 7


def nearest_feasible(space: Space, points: Array, noise: Array) -> Array:
    """`points` (n, c), with each that is infeasible moved to about the nearest point of a `space`.

    Distances count in the `noise` (c,). A point with none within 64 of those stays as it is.
    """
    points = points.copy()
    outside = np.flatnonzero(~_is_feasible(space, points))
    for radius in _RADII:
        if not len(outside):
            break
        offsets = radius * noise * _directions(len(noise))
        ring = _is_feasible(space, points[outside, None] + offsets)
        found = ring.any(axis=1)
        if found.any():
            rows = outside[found]
            points[rows] += _to_boundary(space, points[rows], offsets, ring[found], noise)
        outside = outside[~found]
    return points


def _to_boundary(space: Space, points: Array, offsets: Array, ring: Array, noise: Array) -> Array:
    """The moves (n, c) of `points`, given which of some `offsets` (k, c) are feasible (n, k).

    The mean of the feasible ones points along the boundary's normal.
    """
    means = ring @ offsets
    lengths = np.linalg.norm(means / noise, axis=1, keepdims=True)
    normals = means * np.linalg.norm(offsets[0] / noise) / np.maximum(lengths, 1e-12)
    moves = np.where(
        _is_feasible(space, points + normals)[:, None], normals, offsets[ring.argmax(axis=1)]
    )
    shares = np.ones((len(points), 1))
    for halving in range(1, _BISECTIONS + 1):
        shorter = shares - 0.5**halving
        shares = np.where(_is_feasible(space, points + shorter * moves)[:, None], shorter, shares)
    return shares * moves


def _is_feasible(space: Space, points: Array) -> Array:
    """For `points` (…, c)."""
    kinds = space.locate(points.reshape(-1, points.shape[-1])).kinds
    return np.reshape(kinds != INFEASIBLE, points.shape[:-1])


@cache
def _directions(size: int) -> Array:
    """Unit vectors (k, `size`) in opposite pairs. In a plane, they are evenly spread."""
    pairs = _DIRECTIONS * size // 2
    angles = np.pi * np.arange(pairs) / pairs
    half = np.column_stack([np.cos(angles), np.sin(angles)])
    if size != 2:
        half = np.random.RandomState(0).standard_normal((pairs, size))
    half /= np.linalg.norm(half, axis=1, keepdims=True)
    return np.vstack([half, -half])
