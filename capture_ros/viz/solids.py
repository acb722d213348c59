"""Obstacles and bands as shapes. Fewer than three position names are padded with zeros."""

from collections.abc import Sequence
from itertools import combinations, product

import numpy as np

from capture_ros.arrays import Array
from capture_ros.bands import Band
from capture_ros.bands.splines import ControlPoints
from capture_ros.viz.shapes import Colour, Shape, segments
from capture_ros.viz.surfaces import union_surface
from capture_ros.world.obstacles import Obstacle

TUBE, OBSTACLE = (0.0, 0.45, 0.70, 0.3), (0.45, 0.45, 0.45, 0.45)
_CONTROL = (0.90, 0.62, 0.0, 1.0)
_CORNERS = np.array(list(product((0, 1), repeat=3)))
_EDGES = _CORNERS[[pair for pair in combinations(range(8), 2) if pair[0] ^ pair[1] in (1, 2, 4)]]


def _in_space(points: Array) -> Array:
    return np.pad(points, ((0, 0), (0, 3)))[:, :3]


def _box_edges(name: str, lower: Array, upper: Array, colour: Colour, stroke: float) -> Shape:
    """The edges of boxes between corners (n, p)."""
    ends = np.where(_EDGES.reshape(-1, 3), _in_space(upper)[:, None], _in_space(lower)[:, None])
    return Shape(name, "lines", ends.reshape(-1, 3), colour, stroke)


def boxes(name: str, lower: Array, upper: Array, colour: Colour) -> Shape:
    """The union of boxes between corners (n, p), as a solid."""
    triangles = union_surface(_in_space(lower), _in_space(upper))
    return Shape(name, "triangles", triangles.reshape(-1, 3), colour)


def obstacle_shapes(obstacles: Sequence[Obstacle]) -> list[Shape]:
    """Boxes and spheres. Half-spaces are not drawn."""
    shapes = [
        boxes("obstacles", corners[:1], corners[1:], OBSTACLE)
        for corners in (np.reshape(one.box, (2, -1)) for one in obstacles if one.box)
    ]
    for *centre, radius in (one.sphere for one in obstacles if one.sphere):
        shapes.append(
            Shape("obstacles", "balls", _in_space(np.array([centre])), OBSTACLE, 2 * radius)
        )
    return shapes


def tube_shape(band: Band, axes: Array, radius: float, most: int = 30) -> Shape:
    """At `most` so many boxes, which hold the tube and a robot of this `radius`."""
    mean, half = band.mean[:, axes], band.tube[:, axes] + radius
    firsts = np.arange(0, len(half), -(-len(half) // most))
    lower = np.minimum.reduceat(np.minimum(mean[1:], mean[:-1]) - half, firsts)
    upper = np.maximum.reduceat(np.maximum(mean[1:], mean[:-1]) + half, firsts)
    return boxes("tube", lower, upper, TUBE)


def band_shapes(band: Band, points: ControlPoints, axes: Array, radius: float) -> list[Shape]:
    """The tube, the mean and the control points' boxes; nothing for an unbounded band."""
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
