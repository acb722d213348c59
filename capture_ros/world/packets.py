"""The nearest shape to each chord of many rollouts, which go through the tree together in lanes.

This is `convex.nearest_shapes` for paths that lie near one another, as a plan's do. Its tables are
(c, WIDTH), in single precision and from a centre that moves with the rollouts.
"""

import math

import numpy as np
from numba import prange

from capture_ros.arrays import Array, borrowing, kernel, threaded_kernel
from capture_ros.lanes import (
    WIDTH,
    Lanes,
    aligned,
    any_lane,
    broadcast,
    difference,
    fma,
    load,
    store,
    where,
    wrapped_lanes,
)
from capture_ros.world.convex import GRAZING, Convex, is_half_space

_ROUNDING = 5e-7  # of a chord's coordinates, by which its clearance errs on the safe side
_TINY = 1e-30
_FEW = 24  # balls, which are measured sooner than they are culled
_START, _MOVE, _TOWARDS, _NEAREST = range(4)  # the tables


@borrowing
def _side(values: Array, row: int, axis: int, centre: Array) -> np.float32:
    return np.float32(values[row, axis] - centre[axis])


@borrowing
def _may_be_nearer(tree: Convex, row: int, centre: Array, tables: Array, best: Lanes) -> bool:
    """Whether the box around any chord is within its `best` distance of a row of the tree."""
    square = broadcast(0)
    for axis in range(len(centre)):
        start = load(tables, (_START, axis))
        end = start + load(tables, (_MOVE, axis))
        below = _side(tree.lower, row, axis, centre) - max(start, end)
        above = min(start, end) - _side(tree.upper, row, axis, centre)
        apart = max(max(below, above), 0)
        square = fma(apart, apart, square)
    reach = max(best + tree.radii[row], _TINY**0.5)
    return any_lane(square < reach * reach)


@borrowing
def _to_box(shapes: Convex, row: int, centre: Array, tables: Array, fraction: Lanes) -> Lanes:
    """Fill in the vectors to a box, from this fraction of each chord; return the closing rates."""
    rate = broadcast(0)
    for axis in range(len(centre)):
        move = load(tables, (_MOVE, axis))
        point = fma(fraction, move, load(tables, (_START, axis)))
        lower = _side(shapes.lower, row, axis, centre)
        towards = min(max(point, lower), _side(shapes.upper, row, axis, centre)) - point
        store(tables, (_TOWARDS, axis), towards)
        rate = fma(move, towards, rate)
    return rate


@borrowing
def _box_distance(shapes: Convex, row: int, centre: Array, tables: Array) -> Lanes:
    """The closing rate only falls, and is linear between the planes of the box's faces."""
    first = broadcast(0)
    last = broadcast(1)
    first_rate = _to_box(shapes, row, centre, tables, first)
    last_rate = _to_box(shapes, row, centre, tables, last)
    for axis in range(len(centre)):
        lower = _side(shapes.lower, row, axis, centre)
        upper = _side(shapes.upper, row, axis, centre)
        for face in (lower, upper):
            if lower < upper and abs(face) < np.inf:
                fraction = (face - load(tables, (_START, axis))) / load(tables, (_MOVE, axis))
                fraction = min(max(fraction, first), last)
                rate = _to_box(shapes, row, centre, tables, fraction)
                first_rate = where(rate > 0, rate, first_rate)
                last_rate = where(rate > 0, last_rate, rate)
                first, last = where(rate > 0, fraction, first), where(rate > 0, last, fraction)
    share = min(max(first_rate / max(first_rate - last_rate, _TINY), 0), 1)
    _to_box(shapes, row, centre, tables, fma(last - first, share, first))
    return math.sqrt(_square(tables, _TOWARDS))


@borrowing
def _square(tables: Array, table: int) -> Lanes:
    square = broadcast(0)
    for axis in range(tables.shape[1]):
        square = fma(load(tables, (table, axis)), load(tables, (table, axis)), square)
    return square


@borrowing
def _is_ball(shapes: Convex, row: int) -> bool:
    is_ball = True
    for axis in range(shapes.lower.shape[1]):
        is_ball &= shapes.lower[row, axis] == shapes.upper[row, axis]
    return is_ball


@borrowing
def _ball_distance(shapes: Convex, row: int, centre: Array, tables: Array, inverse: Lanes) -> Lanes:
    """From the ball's middle, with the `inverse` of each chord's squared length."""
    rate = square = broadcast(0)
    for axis in range(len(centre)):
        towards = _side(shapes.lower, row, axis, centre) - load(tables, (_START, axis))
        rate = fma(towards, load(tables, (_MOVE, axis)), rate)
    back = -min(max(rate * inverse, 0), 1)
    for axis in range(len(centre)):
        towards = _side(shapes.lower, row, axis, centre) - load(tables, (_START, axis))
        towards = fma(back, load(tables, (_MOVE, axis)), towards)
        store(tables, (_TOWARDS, axis), towards)
        square = fma(towards, towards, square)
    return math.sqrt(square)


@borrowing
def _half_space_gap(shapes: Convex, row: int, centre: Array, tables: Array) -> Lanes:
    start = move = broadcast(0)
    offset = shapes.radii[row]
    for axis in range(len(centre)):
        normal = shapes.normals[row, axis]
        offset += normal * centre[axis]
        start = fma(load(tables, (_START, axis)), normal, start)
        move = fma(load(tables, (_MOVE, axis)), normal, move)
        store(tables, (_TOWARDS, axis), broadcast(normal))
    return -offset - start - max(move, 0)


@borrowing
def _try_shape(
    shapes: Convex, row: int, centre: Array, tables: Array, inverse: Lanes, best: Lanes
) -> Lanes:
    """Keep the vectors to a shape where it is nearer than the `best`; return the new best."""
    if _is_ball(shapes, row):
        gap = _ball_distance(shapes, row, centre, tables, inverse) - shapes.radii[row]
    elif is_half_space(shapes, row):
        gap = _half_space_gap(shapes, row, centre, tables)
    else:
        gap = _box_distance(shapes, row, centre, tables) - shapes.radii[row]
    for axis in range(len(centre)):
        towards = load(tables, (_TOWARDS, axis))
        store(tables, (_NEAREST, axis), where(gap < best, towards, load(tables, (_NEAREST, axis))))
    return min(gap, best)


@borrowing
def _search(
    shapes: Convex, tree: Convex, centre: Array, tables: Array, guess: int
) -> tuple[Lanes, int]:
    """The gap to the nearest shape, and a row that is nearest to some. A `guess` culls others."""
    count = len(shapes.radii)
    inverse = 1 / max(_square(tables, _MOVE), _TINY)
    best = _try_shape(shapes, guess, centre, tables, inverse, broadcast(np.inf))
    nearest = guess
    row = 0
    while row < count:
        is_cheap = count <= _FEW and _is_ball(shapes, row)
        if not (is_cheap or _may_be_nearer(tree, row, centre, tables, best)):
            row += row & -row if row else count
            continue
        is_tested = is_cheap or row % 2  # an odd row of the tree bounds one shape
        if row != guess and (is_tested or _may_be_nearer(shapes, row, centre, tables, best)):
            before = best
            best = _try_shape(shapes, row, centre, tables, inverse, best)
            nearest = row if not is_cheap and any_lane(best < before) else nearest
        row += 1
    return best, nearest


@kernel
def _measure_lanes(
    path: Array,
    axes: Array,
    is_angle: Array,
    shapes: Convex,
    tree: Convex,
    first: int,
    clearance: Array,
    points: Array,
) -> None:
    tables = aligned((4, len(axes), WIDTH))
    centre = np.empty(len(axes))
    nearest = 0
    for step in range(len(clearance)):
        slack = broadcast(GRAZING)
        for axis, state in enumerate(axes):
            origin = path[step, state, first]
            origin = origin if np.isfinite(origin) and not is_angle[state] else type(origin)(0)
            start = difference(path, (step, state, first), origin, ())
            move = difference(path, (step + 1, state, first), path, (step, state, first))
            if is_angle[state]:
                start = wrapped_lanes(start)
                move = wrapped_lanes(move)
            centre[axis] = origin
            store(tables, (_START, axis), start)
            store(tables, (_MOVE, axis), move)
            store(tables, (_NEAREST, axis), broadcast(np.nan))
            slack = fma(abs(start) + abs(move), _ROUNDING, slack)
        best, nearest = _search(shapes, tree, centre, tables, nearest)
        store(clearance, (step, first), best - slack)
        share = max(best, 0) / math.sqrt(max(_square(tables, _NEAREST), _TINY))
        for axis, state in enumerate(axes):
            store(tables, (_NEAREST, axis), load(tables, (_NEAREST, axis)) * share)
            for i in range(min(WIDTH, path.shape[2] - first)):
                end = path[step + 1, state, first + i]
                points[step, axis, first + i] = end + tables[_NEAREST, axis, i]


@threaded_kernel
def nearest_in_packets(
    path: Array, axes: Array, is_angle: Array, shapes: Convex, tree: Convex
) -> tuple[Array, Array]:
    """As `nearest_shapes`, of a contiguous `path`, its `axes` and `is_angle`, and some `shapes`.

    `tree` is their `bounding_tree`. The points have the path's precision.
    """
    steps = len(path) - 1
    samples = path.shape[2]
    clearance = aligned((steps, samples))
    points = aligned((steps, len(axes), samples), path.dtype)
    for block in prange(-(-samples // WIDTH)):
        first = int(np.int64(block)) * WIDTH
        _measure_lanes(path, axes, is_angle, shapes, tree, first, clearance, points)
    return clearance, points
