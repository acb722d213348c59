"""A guess at what the checker would refuse, so that few of the guard's questions are wasted."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array, borrowing
from capture_ros.runtime.guarding.prediction import Prediction, predicted
from capture_ros.runtime.observation import Observation
from capture_ros.trajectories.black_box import BlackBox
from capture_ros.trajectories.setpoints import relative
from capture_ros.world import World
from capture_ros.world.convex import Convex, bounding_tree, gap, next_within
from capture_ros.world.embedding import embed


class Bounds(NamedTuple):
    """A task's limits and obstacles, with room for a tube; and its starts. No angle wraps.

    Attributes:
        limited: Where each of k limited states stands in the state.
        limits: Their lower and upper limits (k, 2).
        position: Where each of the p position names stands in the state.
        shapes: The obstacles, in p dimensions.
        tree: Their `bounding_tree`.
        offsets: The state (d,), relative to the setpoint, from the middle of the starts.
        halves: The starts' half-widths (d,); infinite where the task gives none.
        is_ellipsoid: Whether the starts are the ellipsoid within those.
    """

    limited: Array
    limits: Array
    position: Array
    shapes: Convex
    tree: Convex
    offsets: Array
    halves: Array
    is_ellipsoid: bool


def bounds_at(black_box: BlackBox, now: Observation, tube: Array) -> Bounds:
    """Those of a `black_box` and of the world `now`, for a `tube` of half-widths (d,)."""
    spec, constraints = black_box.spec, black_box.constraints
    names = [name for name in constraints.limits if name not in spec.angles]
    limited = spec.axes(names)
    limits = np.reshape([constraints.limits[name] for name in names], (-1, 2))
    limits = limits + np.outer(tube[limited], (1, -1))
    position = spec.axes(constraints.position)
    shapes = _grown(_shapes(black_box, now.world), tube[position], constraints.radius)
    middles, halves = np.zeros(len(tube)), np.full(len(tube), np.inf)
    for name, (lower, upper) in spec.starts.items():
        if lower < upper and name not in spec.angles:
            axis = spec.state.index(name)
            middles[axis], halves[axis] = (lower + upper) / 2, (upper - lower) / 2
    offsets = relative(spec, now.state, now.applied) - middles
    is_ellipsoid = spec.start_shape == "ellipsoid"
    tree = bounding_tree(shapes)
    return Bounds(limited, limits, position, shapes, tree, offsets, halves, is_ellipsoid)


@lru_cache(maxsize=1)
def _shapes(black_box: BlackBox, world: World) -> Convex:
    constraints = black_box.constraints
    size = len(constraints.position)
    table, _ = World(*constraints.obstacles, *world.sources).table(constraints.position)
    if not table:
        none = np.empty((0, size))
        return Convex(none, none, none, np.empty(0))
    return embed(table, np.arange(size), np.zeros(size, bool), 0.0)


def _grown(shapes: Convex, tube: Array, radius: float) -> Convex:
    """As the checker grows them, so that a box stays a box."""
    is_round = (shapes.radii != 0) | shapes.normals.any(axis=1)
    sides = np.outer(~is_round, radius + tube)
    radii = shapes.radii + is_round * (radius + np.linalg.norm(tube))
    return Convex(shapes.lower - sides, shapes.upper + sides, shapes.normals, radii)


@borrowing
def is_among_starts(prediction: Prediction, bounds: Bounds, move: Array) -> bool:
    """Whether the state is within the starts of `bounds`, after a `move` (s,) of a `prediction`."""
    size = 0.0
    for axis in range(len(bounds.offsets)):
        offset = bounds.offsets[axis]
        for name in range(len(move)):
            offset -= move[name] * (prediction.axes[name] == axis)
        square = (offset / bounds.halves[axis]) ** 2
        size = size + square if bounds.is_ellipsoid else max(size, square)
    return size <= 1


@borrowing
def breaches(
    prediction: Prediction, bounds: Bounds, move: Array, most: float, scratch: Array
) -> int:
    """How often a `prediction` meets the limits and obstacles of `bounds`, after a `move` (s,).

    It stops counting beyond `most`. `scratch` is (3, p).
    """
    chord, direction = scratch[:2], scratch[2]
    count = 0
    for row in range(2, len(prediction.path), 2):
        for index, axis in enumerate(bounds.limited):
            lower, upper = bounds.limits[index]
            count += not lower < predicted(prediction, move, row - 1, axis) < upper
            count += not lower < predicted(prediction, move, row, axis) < upper
        for index, axis in enumerate(bounds.position):
            chord[0, index] = start = predicted(prediction, move, row - 2, axis)
            chord[1, index] = predicted(prediction, move, row, axis) - start
        shape = next_within(bounds.tree, 0, chord, 0.0)
        while shape < len(bounds.shapes.radii):
            count += gap(bounds.shapes, shape, chord, direction) <= 0
            shape = next_within(bounds.tree, shape + 1, chord, 0.0)
        if count > most:
            break
    return count
