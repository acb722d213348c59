"""A robot's outline in the plane, as a convex polygon."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array, borrowing, inlined
from capture_ros.errors import InputError

Place = tuple[float, float, float, float]  # x, y, and the heading's cosine and sine
_OWN_DEPTH = 0.05  # metres inside the outline, where a sensor can only be seeing the robot itself


def convex_outline(footprint: ArrayLike) -> Array:
    """The corners (k, 2) of the convex hull of a `footprint`, anticlockwise.

    Raises:
        InputError: Its corners lie on one line.
    """
    return _hull(np.asarray(footprint, float).tobytes())


@lru_cache
def _hull(footprint: bytes) -> Array:
    import shapely

    hull = shapely.convex_hull(shapely.multipoints(np.frombuffer(footprint).reshape(-1, 2)))
    if not hull.area:
        raise InputError("footprint: its corners lie on one line; give the robot's outline")
    return np.array(shapely.orient_polygons(hull).exterior.coords[:-1])


@inlined
def rotated(x: float, y: float, cos: float, sin: float) -> tuple[float, float]:
    """The vector (`x`, `y`), turned by the angle with this `cos` and `sin`. It takes lanes too."""
    return cos * x - sin * y, sin * x + cos * y


@inlined
def placed(frame: Place, x: float, y: float, cos: float, sin: float) -> Place:
    """The place with this `x`, `y`, `cos` and `sin` in a `frame`, in the one that that is in."""
    dx, dy = rotated(x, y, frame[2], frame[3])
    cos, sin = rotated(cos, sin, frame[2], frame[3])
    return frame[0] + dx, frame[1] + dy, cos, sin


@borrowing
def outline_distance(corners: Array, x: float, y: float) -> float:
    """How far (`x`, `y`) is from the convex outline with these `corners`; negative inside it."""
    nearest = np.inf
    is_inside = True
    for i in range(len(corners)):
        edge_x = corners[i, 0] - corners[i - 1, 0]
        edge_y = corners[i, 1] - corners[i - 1, 1]
        dx = x - corners[i - 1, 0]
        dy = y - corners[i - 1, 1]
        is_inside &= edge_x * dy >= edge_y * dx
        share = min(max((dx * edge_x + dy * edge_y) / (edge_x**2 + edge_y**2), 0.0), 1.0)
        nearest = min(nearest, (dx - share * edge_x) ** 2 + (dy - share * edge_y) ** 2)
    return -math.sqrt(nearest) if is_inside else math.sqrt(nearest)


@borrowing
def is_own(corners: Array, x: float, y: float) -> bool:
    """Whether a hit at (`x`, `y`) is a part of the robot with these `corners`, such as a post."""
    return outline_distance(corners, x, y) < -_OWN_DEPTH
