"""Things to draw, in a form that both RViz markers and saved pictures are made from."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import numpy as np
import shapely

from capture_ros.arrays import Array

Colour = tuple[float, float, float, float]
# A namespace of its own, as RViz refuses two markers with one namespace and id.
CLEAR_ALL = {"ns": "clear", "action": 3}
_MARKER_TYPES = {"triangles": 11, "lines": 5, "dots": 7, "balls": 7}


class Shape(NamedTuple):
    """`points` (n, 3) in metres: three to a triangle, two to a line, or one to a dot or ball.

    `size` is a line's width, or the diameter of a dot or ball. In pictures, lines and dots keep
    the same width in pixels at any zoom, and balls are to scale.
    """

    name: str
    form: Literal["triangles", "lines", "dots", "balls"]
    points: Array
    colour: Colour
    size: float = 0.0


class Camera(NamedTuple):
    """A view along the third axis, with the world's `axes` to the right and up."""

    axes: tuple[int, int]
    centre: tuple[float, float]
    width: float
    height: float


def lift(points: Array, height: float) -> Array:
    """Planar points (n, 2) at a height."""
    return np.column_stack([points, np.full(len(points), height)])


def segments(points: Array) -> Array:
    """A polyline (n, 3) as the ends of its segments."""
    return np.repeat(points, 2, axis=0)[1:-1]


def planar(
    name: str, geometry: shapely.Geometry, height: float, colour: Colour, size: float = 0.0
) -> Shape:
    """The parts of highest dimension in a shapely geometry, at a height."""
    dimension = shapely.get_dimensions(geometry)
    parts = shapely.get_parts(shapely.get_parts(geometry))
    parts = parts[shapely.get_dimensions(parts) == dimension]
    if dimension == 2:
        triangles = shapely.orient_polygons(shapely.constrained_delaunay_triangles(parts))
        corners = shapely.get_coordinates(triangles).reshape(-1, 4, 2)[:, :3]
        return Shape(name, "triangles", lift(corners.reshape(-1, 2), height), colour)
    if dimension == 1:
        ends = np.concatenate([segments(shapely.get_coordinates(part)) for part in parts])
        return Shape(name, "lines", lift(ends, height), colour, size)
    return Shape(name, "dots", lift(shapely.get_coordinates(parts), height), colour, 2.5 * size)


class Marker(NamedTuple):
    """A shape as a visualization_msgs/Marker has it, in Python's own numbers."""

    name: str
    number: int
    form: int
    scale: tuple[float, float, float]
    colour: tuple[float, ...]
    points: list[list[float]]


def as_markers(shapes: Iterable[Shape]) -> Iterator[Marker]:
    """Those that a viewer can draw: finite, and not empty."""
    counts = Counter[str]()
    for name, form, points, colour, size in shapes:
        if len(points) and np.isfinite(points).all():
            width = 1.0 if form == "triangles" else float(size)
            scale = (width, 0.0, 0.0) if form == "lines" else (width, width, width)
            yield Marker(
                name,
                counts[name],
                _MARKER_TYPES[form],
                scale,
                (*map(float, colour),),
                points.astype(float).tolist(),
            )
            counts[name] += 1
