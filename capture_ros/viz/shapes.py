"""Things to draw, in a form that both RViz markers and saved pictures are made from."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import numpy as np
import shapely

from capture_ros.arrays import Array

Colour = tuple[float, float, float, float]  # red, green, blue and opacity, from 0 to 1
Form = Literal["triangles", "lines", "dots", "balls"]
# DELETEALL. Given a namespace, RViz 2 would delete only the markers that have it.
CLEAR_ALL = {"ns": "", "action": 3}
_BRIGHTNESS = np.array([0.7, 0.85, 1.0])  # of a face that looks along x, y or z
MARKER_TYPES: dict[Form, int] = {"triangles": 11, "lines": 5, "dots": 7, "balls": 7}


class Shape(NamedTuple):
    """`points` (n, 3) in metres: three to a triangle, two to a line, or one to a dot or ball.

    `size` is a line's width, or the diameter of a dot or ball. In pictures, lines and dots keep
    the same width in pixels at any zoom, and balls are to scale. A triangle's corners run
    anticlockwise when seen from outside.
    """

    name: str
    form: Form
    points: Array
    colour: Colour
    size: float = 0.0


class Text(NamedTuple):
    """One line of `text` for RViz, `height` metres high, that faces the viewer at a `point` (3,).

    With a `width`, it begins half that far to the left of the point. With none, it is centred.
    """

    name: str
    text: str
    point: Array
    colour: Colour
    height: float
    width: float = 0.0


Drawing = list[Shape | Text]


def moved(drawing: Drawing, shift: Array) -> Drawing:
    """All of a `drawing`, moved by `shift` (3,)."""
    return [
        one._replace(point=one.point + shift)
        if isinstance(one, Text)
        else one._replace(points=one.points + shift)
        for one in drawing
    ]


class Camera(NamedTuple):
    """An orthographic view, with two of the world's `axes` to the right and up.

    It shows `width` by `height` metres, around a `centre` in those two axes.
    """

    axes: tuple[int, int]
    centre: tuple[float, float]
    width: float
    height: float


def lift(points: Array, height: float) -> Array:
    """Planar `points` (n, 2) as points (n, 3) whose z is `height`."""
    return np.column_stack([points, np.full(len(points), height)])


def segments(points: Array) -> Array:
    """The polyline through `points` (n, k) as the two ends of each segment: (2 (n - 1), k)."""
    return np.repeat(points, 2, axis=0)[1:-1]


def planar(
    name: str, geometry: shapely.Geometry, height: float, colour: Colour, size: float = 0.0
) -> Shape:
    """A planar geometry as a shape: triangles for areas, or else lines, or else dots.

    Args:
        name: The shape's name, which is a marker's namespace.
        geometry: In metres. Only its parts of the highest dimension are drawn.
        height: The z at which it lies.
        colour: The shape's colour.
        size: A line's width in metres. Dots are 2.5 times as wide.
    """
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
    """A shape as a visualization_msgs/Marker has it, in Python's own numbers.

    Triangles have `vertex_colours`, which RViz 2 shows as they are. It would light any others from
    the camera alone, and so paint black every face that is seen from behind. It multiplies their
    opacity by that of `overall_colour`, the message's `color`.

    `name`, `number` and `form` are the message's `ns`, `id` and `type`.
    """

    name: str
    number: int
    form: int
    scale: tuple[float, float, float]
    overall_colour: tuple[float, ...]
    points: list[list[float]]
    vertex_colours: list[tuple[float, ...]]


def normals(triangles: Array) -> Array:
    """The outward normal (n, 3) of each of the `triangles` (n, 3, 3), twice as long as its area."""
    first, second, third = triangles.swapaxes(0, 1)
    return np.cross(second - first, third - first)


def _shaded(points: Array, colour: tuple[float, ...]) -> list[tuple[float, ...]]:
    """A colour for each corner, by the way that its face looks. A flat shape keeps its own."""
    squares = normals(points.reshape(-1, 3, 3).astype(float)) ** 2 + 1e-300
    brightness = (squares * _BRIGHTNESS).sum(axis=1) / squares.sum(axis=1)
    shades = np.repeat(brightness / brightness.max(), 3).round(2).tolist()
    red, green, blue, opacity = colour
    return [(shade * red, shade * green, shade * blue, opacity) for shade in shades]


def as_markers(shapes: Iterable[Shape]) -> Iterator[Marker]:
    """A marker for each of the `shapes` that is finite and not empty, numbered within its name."""
    counts = Counter[str]()
    for name, form, points, colour, size in shapes:
        if not (len(points) and np.isfinite(points).all()):
            continue
        rgba = tuple(map(float, colour))
        width = float(size)
        shaded = []
        if form == "triangles":
            shaded = _shaded(points, rgba)
            rgba = (*rgba[:3], 1.0)
            width = 1.0
        scale = (width, 0.0, 0.0) if form == "lines" else (width, width, width)
        vertices = points.astype(float).tolist()
        yield Marker(name, counts[name], MARKER_TYPES[form], scale, rgba, vertices, shaded)
        counts[name] += 1
