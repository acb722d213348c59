"""Obstacles and bands as shapes. Fewer than three position names are padded with zeros."""

import math
from collections.abc import Sequence
from itertools import combinations, product

import numpy as np

from capture_ros.arrays import Array
from capture_ros.bands import Band
from capture_ros.bands.splines import ControlPoints
from capture_ros.viz.colours import BAD, INK, PLAN
from capture_ros.viz.panel import Key
from capture_ros.viz.shapes import Colour, Shape, lift, segments
from capture_ros.viz.surfaces import union_surface
from capture_ros.world.obstacles import Obstacle

TUBE = (0.0, 0.45, 0.70, 0.3)
_OBSTACLE = (0.45, 0.45, 0.45, 0.45)
_CONTROL = (0.90, 0.62, 0.0, 1.0)
_MAX_TUBE_BOXES = 30
_CORNERS = np.array(list(product((0, 1), repeat=3)))
_EDGES = _CORNERS[[pair for pair in combinations(range(8), 2) if pair[0] ^ pair[1] in (1, 2, 4)]]

BAND_KEYS = (
    Key("band, with the robot's radius", TUBE),
    Key("its mean", (*TUBE[:3], 1.0), "lines"),
    Key("setpoint", PLAN, "balls"),
    Key("its control points' boxes", _CONTROL, "lines"),
    Key("obstacles", _OBSTACLE),
    Key("where it may first be unsafe", BAD, "balls"),
)


def in_space(points: Array) -> Array:
    """`points` (n, p) as points (n, 3): their first three numbers, and zeros for any they lack."""
    return np.pad(points, ((0, 0), (0, 3)))[:, :3]


def _box_edges(name: str, lower: Array, upper: Array, colour: Colour, stroke: float) -> Shape:
    """The edges of boxes between corners (n, p)."""
    ends = np.where(_EDGES.reshape(-1, 3), in_space(upper)[:, None], in_space(lower)[:, None])
    return Shape(name, "lines", ends.reshape(-1, 3), colour, stroke)


def boxes(name: str, lower: Array, upper: Array, colour: Colour) -> Shape:
    """The union of n boxes from `lower` to `upper` (n, p), as a solid of a `name` and `colour`."""
    triangles = union_surface(in_space(lower), in_space(upper))
    return Shape(name, "triangles", triangles.reshape(-1, 3), colour)


def rod(name: str, start: Array, end: Array, radius: float, colour: Colour, sides: int) -> Shape:
    """A prism of a `name`, `colour`, `radius` and number of `sides`, from `start` to `end` (3,)."""
    along = (end - start) / np.linalg.norm(end - start)
    across = np.cross(np.eye(3)[np.abs(along).argmin()], along)
    across *= radius / np.linalg.norm(across)
    angles = 2 * np.pi * (np.arange(sides + 1)[:, None] + 0.5) / sides
    rim = np.cos(angles) * across + np.sin(angles) * np.cross(along, across)
    low, high = start + rim, end + rim
    faces = [
        (low[:-1], low[1:], high[1:]),
        (low[:-1], high[1:], high[:-1]),
        (np.tile(start, (sides, 1)), low[1:], low[:-1]),
        (np.tile(end, (sides, 1)), high[:-1], high[1:]),
    ]
    return Shape(name, "triangles", np.transpose(faces, (0, 2, 1, 3)).reshape(-1, 3), colour)


def obstacle_shapes(obstacles: Sequence[Obstacle]) -> list[Shape]:
    """A shape for each box among `obstacles`, and then each sphere. Half-spaces are not drawn."""
    corners = [np.reshape(obstacle.box, (2, 1, -1)) for obstacle in obstacles if obstacle.box]
    shapes = [boxes("obstacles", lower, upper, _OBSTACLE) for lower, upper in corners]
    for *centre, radius in (obstacle.sphere for obstacle in obstacles if obstacle.sphere):
        point = in_space(np.array([centre]))
        shapes.append(Shape("obstacles", "balls", point, _OBSTACLE, 2 * radius))
    return shapes


def fence(
    name: str, ranges: Sequence[tuple[float, float]], size: float, colour: Colour
) -> list[Shape]:
    """Lines of a `name` and `colour` round `ranges` of x and y, in a scene of this `size`.

    A range that is missing or has no end is open on that side.
    """
    sides = np.array([*ranges, *[(-np.inf, np.inf)] * 2][:2], float)
    reach = np.nan_to_num(sides, posinf=1e3 * size, neginf=-1e3 * size)
    ends = [
        np.insert(reach[1 - axis, :, None], axis, sides[axis, side], axis=1)
        for axis, side in np.argwhere(np.isfinite(sides))
    ]
    return [Shape(name, "lines", lift(line, 0), colour, size / 200) for line in ends]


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
    mean = in_space(band.mean[:, axes])
    stroke = max(float(np.ptp(mean, axis=0).max()) / 300, 1e-4)
    return [
        tube_shape(band, axes, radius),
        Shape("mean", "lines", segments(mean), (*TUBE[:3], 1.0), stroke),
        _box_edges(
            "control_points", points.lower[:, axes], points.upper[:, axes], _CONTROL, stroke
        ),
    ]


def check_shapes(
    band: Band, start: Array, setpoint: Array, unsafe_time: float, axes: Array, radius: float
) -> list[Shape]:
    """Balls at a check's `start` (d,) and `setpoint` (d,), and on its `band` at any `unsafe_time`.

    They are drawn over the state `axes` (p,), for a robot of this `radius`.
    """
    ends = in_space(np.array([start[axes], setpoint[axes]]))
    size = max(2 * radius, float(np.ptp(ends, axis=0).max()) / 20)
    shapes = [
        Shape("start", "balls", ends[:1], INK, size),
        Shape("setpoint", "balls", ends[1:], PLAN, 0.6 * size),
    ]
    if band.bounded and np.isfinite(unsafe_time):
        row = np.abs(band.times - unsafe_time).argmin()
        shapes.append(Shape("unsafe", "balls", in_space(band.mean[[row]][:, axes]), BAD, size))
    return shapes
