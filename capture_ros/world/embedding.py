"""A world's table as convex shapes in a configuration space, which may have angles."""

import numpy as np

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.world.convex import Convex

_MAX_ANGLES = 6
_TURN = 2 * np.pi


def embed(table: dict[str, Array], axes: Array, is_angle: Array, radius: float) -> Convex:
    """Shapes in c dimensions, each without end along those that its obstacle leaves out.

    Args:
        table: Each shape's values (m, ·) over p position names, from `World.table`.
        axes: Where each position name (p,) stands among the c dimensions.
        is_angle: Whether each dimension (c,) wraps at ±π.
        radius: The robot's, by which every shape grows.

    Raises:
        InputError: A half-space makes no sense on a circle, or a shape spans too many angles.
    """
    count = sum(map(len, table.values()))
    lower = np.full((count, len(is_angle)), -np.inf)
    shapes = Convex(lower, -lower, np.zeros(lower.shape), np.full(count, radius, float))
    first = 0
    for shape, values in table.items():
        rows = slice(first, first + len(values))
        first = rows.stop
        if shape == "box":
            shapes.lower[rows, axes], shapes.upper[rows, axes] = np.hsplit(values, 2)
        elif shape == "sphere":
            shapes.lower[rows, axes] = shapes.upper[rows, axes] = values[:, :-1]
            shapes.radii[rows] += values[:, -1]
        else:
            for row, half_space in enumerate(values, rows.start):
                _set_half_space(shapes, row, half_space, axes, is_angle)
    return _repeat_each_turn(shapes, is_angle)


def _set_half_space(shapes: Convex, row: int, values: Array, axes: Array, is_angle: Array) -> None:
    """Fill a `row`. A half-space that faces along one axis is a box, which an angle ends at ±π."""
    normal = values[:-1]
    axis, *other_axes = axes[normal != 0]
    if other_axes:
        if normal[is_angle[axes]].any():
            raise InputError(
                f"obstacles: the half_space {values.tolist()} slants across an angle, "
                "which wraps; give the planner boxes or spheres there"
            )
        length = np.linalg.norm(normal)
        shapes.normals[row, axes] = normal / length
        shapes.radii[row] -= values[-1] / length
        return
    slope = normal.sum()
    face = values[-1] / slope
    end = np.pi if is_angle[axis] else np.inf
    if np.sign(slope) * face > end:
        raise InputError(f"obstacles: the half_space {values.tolist()} lies beyond ±π")
    shapes.lower[row, axis], shapes.upper[row, axis] = sorted([face, np.sign(slope) * end])


def _repeat_each_turn(shapes: Convex, is_angle: Array) -> Convex:
    """Move the shapes to within ±π in each angle, and add a copy a turn away on either side.

    A chord starts within ±π and is at most π long, so three copies are all that it can meet.
    """
    spanned = (is_angle & (shapes.upper - shapes.lower < _TURN)).sum(axis=1).max()
    if spanned > _MAX_ANGLES:
        raise InputError(f"a hazard spans {spanned} angles; at most {_MAX_ANGLES} may")
    for axis in np.flatnonzero(is_angle):
        is_arc = shapes.upper[:, axis] - shapes.lower[:, axis] < _TURN
        shapes.lower[~is_arc, axis] = -np.inf
        shapes.upper[~is_arc, axis] = np.inf
        copy, row = np.stack([np.ones_like(is_arc), is_arc, is_arc]).nonzero()
        shapes = Convex(*(column[row] for column in shapes))
        arcs = is_arc[row]
        middles = (shapes.lower[arcs, axis] + shapes.upper[arcs, axis]) / 2
        shifts = _TURN * (np.array([0, -1, 1])[copy[arcs]] - np.rint(middles / _TURN))
        shapes.lower[arcs, axis] += shifts
        shapes.upper[arcs, axis] += shifts
    return shapes
