"""Convex shapes in configuration space, and how near a path's chords come to them."""

from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array, inlined, kernel, wrapped

_GRAZING = 1e-9  # so that rounding cannot carry a chord through a shape of no thickness


class Convex(NamedTuple):
    """m shapes in c dimensions: the points within `radii` (m,) of a box or of a half-space.

    A box lies between `lower` and `upper` (m, c), whose sides may be infinite. A shape with a unit
    vector n in `normals` (m, c), in place of zeros, is all p with n · p ≥ -radius.
    """

    lower: Array
    upper: Array
    normals: Array
    radii: Array


@inlined
def fill_chord(path: Array, axes: Array, is_angle: Array, step: int, i: int, chord: Array) -> None:
    """Put a sample's start and move during a step in `chord` (2, c). Angles take the short way."""
    for axis in range(len(axes)):
        start = float(path[step, axes[axis], i])
        move = path[step + 1, axes[axis], i] - start
        if is_angle[axes[axis]]:
            start, move = wrapped(start), wrapped(move)
        chord[0, axis], chord[1, axis] = start, move


@inlined
def least_gap(shapes: Convex, row: int, chord: Array) -> float:
    """A quick lower bound on `gap`."""
    square = 0.0
    for axis in range(chord.shape[1]):
        start, end = chord[0, axis], chord[0, axis] + chord[1, axis]
        below = shapes.lower[row, axis] - max(start, end)
        above = min(start, end) - shapes.upper[row, axis]
        square += max(below, above, 0.0) ** 2
    return float(np.sqrt(square) - shapes.radii[row] - _GRAZING) if square else -np.inf


@inlined
def _to_box(shapes: Convex, row: int, axis: int, chord: Array, share: float) -> float:
    """One component of the vector to a box, from this share of the way along the chord."""
    place = chord[0, axis] + share * chord[1, axis]
    return float(min(max(place, shapes.lower[row, axis]), shapes.upper[row, axis]) - place)


@inlined
def _closing(shapes: Convex, row: int, chord: Array, share: float) -> float:
    """How fast half the squared distance to a box falls along the chord."""
    total = 0.0
    for axis in range(chord.shape[1]):
        total += chord[1, axis] * _to_box(shapes, row, axis, chord, share)
    return total


@inlined
def _nearest_share(shapes: Convex, row: int, chord: Array) -> float:
    """Where `_closing` is zero. It only falls, and is linear between the planes of the faces."""
    first, at_first = 0.0, _closing(shapes, row, chord, 0.0)
    if at_first <= 0:
        return 0.0
    last, at_last = 1.0, _closing(shapes, row, chord, 1.0)
    if at_last >= 0:
        return 1.0
    for axis in range(chord.shape[1]):
        for side in (shapes.lower[row, axis], shapes.upper[row, axis]):
            share = (side - chord[0, axis]) / chord[1, axis]
            if first < share < last:
                closing = _closing(shapes, row, chord, share)
                if closing > 0:
                    first, at_first = share, closing
                else:
                    last, at_last = share, closing
    return first + (last - first) * at_first / (at_first - at_last)


@inlined
def is_half_space(shapes: Convex, row: int) -> bool:
    """Whether a shape has a normal."""
    found = False
    for axis in range(shapes.normals.shape[1]):
        found |= shapes.normals[row, axis] != 0
    return found


@inlined
def gap_along(shapes: Convex, row: int, chord: Array, direction: Array) -> float:
    """How far the whole shape lies beyond the whole chord, along a unit `direction` (c,).

    For a half-space, that must be its normal.
    """
    start = move = near = 0.0
    is_box = not is_half_space(shapes, row)
    for axis in range(len(direction)):
        start += direction[axis] * chord[0, axis]
        move += direction[axis] * chord[1, axis]
        if is_box and direction[axis] != 0:
            side = shapes.lower[row, axis] if direction[axis] > 0 else shapes.upper[row, axis]
            near += direction[axis] * side
    return float(near - shapes.radii[row] - start - max(move, 0.0) - _GRAZING)


@inlined
def gap(shapes: Convex, row: int, chord: Array, direction: Array) -> float:
    """The chord's least distance from a shape, negative if they meet; and its `direction` (c,)."""
    if is_half_space(shapes, row):
        for axis in range(len(direction)):
            direction[axis] = shapes.normals[row, axis]
        return gap_along(shapes, row, chord, direction)
    share, square = _nearest_share(shapes, row, chord), 0.0
    for axis in range(len(direction)):
        direction[axis] = _to_box(shapes, row, axis, chord, share)
        square += direction[axis] ** 2
    distance = np.sqrt(square)
    for axis in range(len(direction)):
        direction[axis] /= max(distance, _GRAZING)
    return float(distance - shapes.radii[row] - _GRAZING)


@kernel
def nearest_shapes(
    path: Array, axes: Array, is_angle: Array, shapes: Convex
) -> tuple[Array, Array]:
    """An `Encounter`'s clearance (T, n) and points (T, c, n), for the nearest of the shapes."""
    steps, size, samples = len(path) - 1, len(axes), path.shape[2]
    gaps, points = np.empty((steps, samples), np.float32), np.empty((steps, size, samples))
    chord, direction = np.empty((2, size)), np.empty(size)
    for step, i in np.ndindex(steps, samples):
        fill_chord(path, axes, is_angle, step, i, chord)
        best = np.inf
        for row in range(len(shapes.radii)):
            if least_gap(shapes, row, chord) >= best:
                continue
            found = gap(shapes, row, chord, direction)
            if not found >= best:
                best = found
                for axis in range(size):
                    offset = max(found, 0.0) * direction[axis]
                    points[step, axis, i] = path[step + 1, axes[axis], i] + offset
        gaps[step, i] = best
    return gaps, points
