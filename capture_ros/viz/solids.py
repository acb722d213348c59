"""Obstacles and bands as shapes. Fewer than three position names are padded with zeros."""

import math
from collections.abc import Sequence
from itertools import combinations, product

import numpy as np

from capture_ros.arrays import Array
from capture_ros.bands import Band
from capture_ros.bands.splines import ControlPoints
from capture_ros.viz.shapes import Colour, Shape, segments
from capture_ros.viz.surfaces import union_surface
from capture_ros.world.obstacles import Obstacle

TUBE = (0.0, 0.45, 0.70, 0.3)
_OBSTACLE = (0.45, 0.45, 0.45, 0.45)
_CONTROL = (0.90, 0.62, 0.0, 1.0)
_MAX_TUBE_BOXES = 30
_CORNERS = np.array(list(product((0, 1), repeat=3)))
_EDGES = _CORNERS[[pair for pair in combinations(range(8), 2) if pair[0] ^ pair[1] in (1, 2, 4)]]


def _in_space(points: Array) -> Array:
    return np.pad(points, ((0, 0), (0, 3)))[:, :3]


def _box_edges(name: str, lower: Array, upper: Array, colour: Colour, stroke: float) -> Shape:
    """The edges of boxes between corners (n, p)."""
    ends = np.where(_EDGES.reshape(-1, 3), _in_space(upper)[:, None], _in_space(lower)[:, None])
    return Shape(name, "lines", ends.reshape(-1, 3), colour, stroke)


def boxes(name: str, lower: Array, upper: Array, colour: Colour) -> Shape:
    """The union of n boxes from `lower` to `upper` (n, p), as a solid of a `name` and `colour`."""
    triangles = union_surface(_in_space(lower), _in_space(upper))
    return Shape(name, "triangles", triangles.reshape(-1, 3), colour)


def obstacle_shapes(obstacles: Sequence[Obstacle]) -> list[Shape]:
    """A shape for each box among `obstacles`, and then each sphere. Half-spaces are not drawn."""
    corners = [np.reshape(obstacle.box, (2, 1, -1)) for obstacle in obstacles if obstacle.box]
    shapes = [boxes("obstacles", lower, upper, _OBSTACLE) for lower, upper in corners]
    for *centre, radius in (obstacle.sphere for obstacle in obstacles if obstacle.sphere):
        point = _in_space(np.array([centre]))
        shapes.append(Shape("obstacles", "balls", point, _OBSTACLE, 2 * radius))
    return shapes


def tube_shape(band: Band, axes: Array, radius: float) -> Shape:
    """A few boxes that hold a `band`'s tube and a robot of this `radius`, over the state `axes`."""
    mean = band.mean[:, axes]
    half = band.tube[:, axes] + radius
    firsts = np.arange(0, len(half), math.ceil(len(half) / _MAX_TUBE_BOXES))
    lower = np.minimum.reduceat(np.minimum(mean[1:], mean[:-1]) - half, firsts)
    upper = np.maximum.reduceat(np.maximum(mean[1:], mean[:-1]) + half, firsts)
    return boxes("tube", lower, upper, TUBE)


def band_shapes(band: Band, points: ControlPoints, axes: Array, radius: float) -> list[Shape]:
    """A `band`'s tube, its mean, and the boxes of its control `points`; nothing if it is unbounded.

    They are drawn over the state `axes` (p,), and the tube holds a robot of this `radius`.
    """
    if not band.bounded:
        return []
    mean = _in_space(band.mean[:, axes])
    stroke = max(float(np.ptp(mean, axis=0).max()) / 300, 1e-4)
    return [
        tube_shape(band, axes, radius),
        Shape("mean", "lines", segments(mean), (*TUBE[:3], 1.0), stroke),
        _box_edges(
            "control_points", points.lower[:, axes], points.upper[:, axes], _CONTROL, stroke
        ),
    ]
