"""A planar course, and a wheeled robot in it, as shapes."""

import numpy as np
import shapely

from capture_ros.arrays import Array
from capture_ros.regions.pose import turned
from capture_ros.viz.colours import INK, WALL, WHITE
from capture_ros.viz.shapes import Colour, Shape, lift, planar, segments

_TWO_TRIANGLES = [0, 1, 2, 1, 2, 3, 0, 1, 2, 3, 0, 3]  # of a box's left, bottom, right and top
_WALL_HEIGHT = -0.01  # m; in RViz, all else lies over the walls
_ROBOT_HEIGHT = 0.06  # m


def placed(points: Array, pose: Array) -> Array:
    """Where `points` (n, 2) are, if they are given in the frame at `pose` (x, y, heading)."""
    return np.column_stack(turned(points[:, 0], points[:, 1], pose[2])) + pose[:2]


def course_shapes(discs: Array, boxes: Array) -> list[Shape]:
    """`discs` (k, 3) of x, y and radius, and `boxes` (k, 4) of two corners, flat on the floor."""
    corners = boxes[:, _TWO_TRIANGLES].reshape(-1, 2)
    shapes = [Shape("walls", "triangles", lift(corners, _WALL_HEIGHT), WALL)]
    if len(discs):
        pillars = shapely.multipolygons(shapely.buffer(shapely.points(discs[:, :2]), discs[:, 2]))
        shapes.append(planar("pillars", pillars, _WALL_HEIGHT, WALL))
    return shapes


def ring(name: str, centre: Array, radius: float, colour: Colour, width: float) -> Shape:
    """A circle of this `name`, `radius`, `colour` and line `width`, round `centre`'s x and y."""
    return planar(name, shapely.Point(centre[:2]).buffer(radius).exterior, 0.0, colour, width)


def _nose(footprint: Array, pose: Array) -> Array:
    """The corners (3, 2) of an arrowhead that points ahead in a `footprint` (k, 2) at `pose`."""
    return placed(footprint[:, 0].max() * np.array([[0.8, 0.0], [0.0, 0.45], [0.0, -0.45]]), pose)


def outline_shapes(footprint: Array, pose: Array, height: float, width: float) -> list[Shape]:
    """The `footprint` (k, 2) at `pose` as a line of this `height` and `width`, and its nose."""
    corners = placed(np.vstack([footprint, footprint[:1]]), pose)
    return [
        Shape("footprint", "lines", lift(segments(corners), height), INK, width),
        Shape("footprint", "lines", lift(_nose(footprint, pose)[[1, 0, 0, 2]], height), INK, width),
    ]


def robot_shapes(footprint: Array, pose: Array) -> list[Shape]:
    """The `footprint` (k, 2) at `pose` (x, y, heading), with an arrowhead that points ahead."""
    return [
        planar("robot", shapely.Polygon(placed(footprint, pose)), _ROBOT_HEIGHT, INK),
        Shape("robot", "triangles", lift(_nose(footprint, pose), _ROBOT_HEIGHT + 0.01), WHITE),
    ]
