"""Convex shapes in configuration space, and how near a path's chords come to them.

A chord is the straight move of one step, stored as (2, c): its start, and then its displacement.
A `row` is the index of one shape.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import prange

from capture_ros.arrays import Array, borrowing, kernel, threaded_kernel, wrapped

GRAZING = 1e-9  # so that rounding cannot carry a chord through a shape of no thickness
_BLOCK = 32  # samples that one thread takes at a time


class Convex(NamedTuple):
    """m shapes in c dimensions: the points within `radii` (m,) of a box or of a half-space.

    A box lies between `lower` and `upper` (m, c), whose sides may be infinite. A shape with a unit
    vector n in `normals` (m, c), in place of zeros, is all p with n · p ≥ -radius.
    """

    lower: Array
    upper: Array
    normals: Array
    radii: Array


@borrowing
def fill_chord(path: Array, axes: Array, is_angle: Array, step: int, i: int, chord: Array) -> None:
    """Put the move of sample `i` of a `path` (T + 1, d, n) during one `step` in `chord`.

    `axes` (c,) picks the configuration from the state. Where `is_angle` (d,), it wraps.
    """
    for axis in range(len(axes)):
        start = float(path[step, axes[axis], i])
        move = path[step + 1, axes[axis], i] - start
        if is_angle[axes[axis]]:
            start = wrapped(start)
            move = wrapped(move)
        chord[0, axis] = start
        chord[1, axis] = move


@borrowing
def gap_lower_bound(shapes: Convex, row: int, chord: Array) -> float:
    """A quick lower bound on `gap`, from the boxes around a `chord` and a `row` of `shapes`."""
    square = 0.0
    for axis in range(chord.shape[1]):
        start = chord[0, axis]
        end = start + chord[1, axis]
        below = shapes.lower[row, axis] - max(start, end)
        above = min(start, end) - shapes.upper[row, axis]
        square += max(below, above, 0.0) ** 2
    return float(np.sqrt(square) - shapes.radii[row] - GRAZING) if square else -np.inf


@kernel
def bounding_tree(shapes: Convex) -> Convex:
    """A bounding-volume hierarchy over `shapes`, laid out as a binomial tree.

    Its row r bounds as many shapes from r on as the greatest power of 2 that divides r, and row 0
    bounds them all. It culls best where neighbouring rows lie near each other.
    """
    tree = Convex(shapes.lower.copy(), shapes.upper.copy(), shapes.normals, shapes.radii.copy())
    for row in range(len(tree.radii) - 1, 0, -1):
        parent = row & (row - 1)
        tree.radii[parent] = max(tree.radii[parent], tree.radii[row])
        for axis in range(tree.lower.shape[1]):
            tree.lower[parent, axis] = min(tree.lower[parent, axis], tree.lower[row, axis])
            tree.upper[parent, axis] = max(tree.upper[parent, axis], tree.upper[row, axis])
    return tree


@borrowing
def next_within(tree: Convex, row: int, chord: Array, reach: float) -> int:
    """The first `row` from this one on that may be within `reach` of a `chord`.

    `tree` is from `bounding_tree`. If there is none, the result is past its last row.
    """
    count = len(tree.radii)
    while row < count and gap_lower_bound(tree, row, chord) > reach:
        row += row & -row if row else count
    return row


@borrowing
def _to_box(shapes: Convex, row: int, axis: int, chord: Array, fraction: float) -> float:
    """One component of the vector to a box, from this fraction of the way along the chord."""
    point = chord[0, axis] + fraction * chord[1, axis]
    return float(min(max(point, shapes.lower[row, axis]), shapes.upper[row, axis]) - point)


@borrowing
def _closing_rate(shapes: Convex, row: int, chord: Array, fraction: float) -> float:
    """How fast half the squared distance to a box falls along the chord."""
    total = 0.0
    for axis in range(chord.shape[1]):
        total += chord[1, axis] * _to_box(shapes, row, axis, chord, fraction)
    return total


@borrowing
def _closest_approach(shapes: Convex, row: int, chord: Array) -> float:
    """The fraction of the chord at which the closing rate is zero.

    The rate only falls, and is linear between the planes of the box's faces.
    """
    first = 0.0
    first_rate = _closing_rate(shapes, row, chord, first)
    if first_rate <= 0:
        return first
    last = 1.0
    last_rate = _closing_rate(shapes, row, chord, last)
    if last_rate >= 0:
        return last
    for axis in range(chord.shape[1]):
        for face in (shapes.lower[row, axis], shapes.upper[row, axis]):
            fraction = (face - chord[0, axis]) / chord[1, axis]
            if first < fraction < last:
                rate = _closing_rate(shapes, row, chord, fraction)
                if rate > 0:
                    first = fraction
                    first_rate = rate
                else:
                    last = fraction
                    last_rate = rate
    return first + (last - first) * first_rate / (first_rate - last_rate)


@borrowing
def is_half_space(shapes: Convex, row: int) -> bool:
    """Whether a `row` of `shapes` has a normal."""
    has_normal = False
    for axis in range(shapes.normals.shape[1]):
        has_normal |= shapes.normals[row, axis] != 0
    return has_normal


@borrowing
def gap_along(shapes: Convex, row: int, chord: Array, direction: Array) -> float:
    """How far all of a `row` of `shapes` lies beyond all of a `chord`, along a `direction`.

    That is a unit vector (c,). For a half-space, it must be the normal.
    """
    start = move = near = 0.0
    is_box = not is_half_space(shapes, row)
    for axis in range(len(direction)):
        start += direction[axis] * chord[0, axis]
        move += direction[axis] * chord[1, axis]
        if is_box and direction[axis] != 0:
            face = shapes.lower[row, axis] if direction[axis] > 0 else shapes.upper[row, axis]
            near += direction[axis] * face
    return float(near - shapes.radii[row] - start - max(move, 0.0) - GRAZING)


@borrowing
def gap(shapes: Convex, row: int, chord: Array, direction: Array) -> float:
    """A `chord`'s least distance from a `row` of `shapes`; negative if they meet.

    It fills `direction` (c,) with the unit vector towards the shape.
    """
    if is_half_space(shapes, row):
        for axis in range(len(direction)):
            direction[axis] = shapes.normals[row, axis]
        return gap_along(shapes, row, chord, direction)
    fraction = _closest_approach(shapes, row, chord)
    square = 0.0
    for axis in range(len(direction)):
        direction[axis] = _to_box(shapes, row, axis, chord, fraction)
        square += direction[axis] ** 2
    distance = np.sqrt(square)
    for axis in range(len(direction)):
        direction[axis] /= max(distance, GRAZING)
    return float(distance - shapes.radii[row] - GRAZING)


@threaded_kernel
def nearest_shapes(
    path: Array, axes: Array, is_angle: Array, shapes: Convex
) -> tuple[Array, Array]:
    """How near each chord of n paths of T steps comes to the nearest shape.

    Args:
        path: The states (T + 1, d, n).
        axes: Where each of the shapes' dimensions (c,) stands in the state.
        is_angle: Whether each state (d,) wraps.
        shapes: At least one. Of two that are equally near, the earlier counts.

    Returns:
        The clearance (T, n), negative where they meet; and each chord's end, moved by the
        shortest vector from the chord to the shape (T, c, n).
    """
    steps = len(path) - 1
    samples = path.shape[2]
    clearance = np.empty((steps, samples), np.float32)
    points = np.empty((steps, len(axes), samples))
    tree = bounding_tree(shapes)
    for block in prange(math.ceil(samples / _BLOCK)):
        first = int(np.int64(block)) * _BLOCK
        _measure_block(path, axes, is_angle, shapes, tree, first, clearance, points)
    return clearance, points


@kernel
def _measure_block(
    path: Array,
    axes: Array,
    is_angle: Array,
    shapes: Convex,
    tree: Convex,
    first: int,
    clearance: Array,
    points: Array,
) -> None:
    """Fill `clearance` and `points` for one block of samples, from the `first`."""
    chord = np.empty((2, len(axes)))
    direction = np.empty(len(axes))
    nearest = 0
    for i in range(first, min(first + _BLOCK, path.shape[2])):
        for step in range(len(clearance)):
            fill_chord(path, axes, is_angle, step, i, chord)
            nearest = _nearest_row(shapes, tree, chord, nearest, direction)
            distance = gap(shapes, nearest, chord, direction)
            clearance[step, i] = distance
            for axis in range(len(axes)):
                offset = max(distance, 0.0) * direction[axis]
                points[step, axis, i] = path[step + 1, axes[axis], i] + offset


@borrowing
def _nearest_row(shapes: Convex, tree: Convex, chord: Array, guess: int, scratch: Array) -> int:
    """The shape that is nearest to a chord. A good `guess` culls most of the others."""
    nearest = guess
    best = gap(shapes, guess, chord, scratch)
    row = next_within(tree, 0, chord, best)
    while row < len(tree.radii) and not np.isnan(best):
        if row != guess and gap_lower_bound(shapes, row, chord) <= best:
            distance = gap(shapes, row, chord, scratch)
            if distance < best or (distance == best and row < nearest):
                best = distance
                nearest = row
        row = next_within(tree, row + 1, chord, best)
    return nearest
