"""What a wheeled robot's shield and planner have in mind, as shapes in the odometry's frame."""

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array
from capture_ros.regions import Tube
from capture_ros.viz.colours import INK, PLAN, kind_colour
from capture_ros.viz.ground import outline_shapes, placed
from capture_ros.viz.panel import Key
from capture_ros.viz.shapes import Colour, Shape, lift, planar, segments

_STROKE = 0.015  # metres
_CLEAR, _ACTING, _OBSTACLE = 0, 1, 2  # kinds, for their colours
_ARROW = np.array([[0, 0], [0.3, 0], [0.2, 0.06], [0.3, 0], [0.2, -0.06]])
_TUBE = 0.35  # its opacity

SHIELD_KEYS = (
    Key("the robot's footprint", INK, "lines"),
    Key("stop tube: the command passed", kind_colour(_CLEAR, _TUBE)),
    Key("stop tube: the shield stepped in", kind_colour(_ACTING, _TUBE)),
    Key("the point that it acted for", kind_colour(_OBSTACLE), "balls"),
)
PLAN_KEYS = (
    Key("route", kind_colour(_CLEAR), "lines"),
    Key("planned trajectory", PLAN, "lines"),
    Key("goal", PLAN, "balls"),
)


def _line(name: str, points: Array, colour: Colour, width: float = _STROKE) -> Shape:
    return Shape(name, "lines", lift(segments(points), 2 * _STROKE), colour, width)


def _ball(name: str, point: ArrayLike, colour: Colour) -> Shape:
    return Shape(name, "balls", lift(np.reshape(point, (1, 2)), 2 * _STROKE), colour, 8 * _STROKE)


def shield_shapes(
    footprint: ArrayLike, pose: Array, tube: Tube | None, point: ArrayLike | None
) -> list[Shape]:
    """The `footprint` (k, 2) at a `pose` (3,), any `tube`, and any `point` that it acted for.

    The tube is blue, or orange if there is such a point.
    """
    shapes = outline_shapes(np.asarray(footprint, float), pose, 2 * _STROKE, _STROKE)
    if swept := tube and tube.swept():
        kind = _CLEAR if point is None else _ACTING
        shapes.insert(0, planar("tube", swept, _STROKE, kind_colour(kind, _TUBE)))
    if point is not None:
        shapes.append(_ball("point", point, kind_colour(_OBSTACLE)))
    return shapes


def plan_shapes(goal: Array, route: Array, trajectory: Array) -> list[Shape]:
    """A `goal` (2,) or (3,), or a path's end; the `route` (k, 2); and the `trajectory` (T, 3)."""
    end = goal[-1] if goal.ndim == 2 else goal
    shapes = [
        _line("route", route, kind_colour(_CLEAR)),
        _line("trajectory", trajectory[:, :2], PLAN, 2 * _STROKE),
        _ball("goal", end[:2], PLAN),
    ]
    if len(end) == 3:
        shapes.append(_line("goal", placed(_ARROW, end), PLAN, 2 * _STROKE))
    return shapes
