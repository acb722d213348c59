"""Whether the calibrated regions along each rollout keep clear of the hazards.

A region is clear of a convex shape if a plane lies between them. Few planes are tried, so every
answer errs towards touching. Each step's region is carried along that step's chord.
"""

import numpy as np

from capture_ros.arrays import Array, borrowing, kernel, wrapped
from capture_ros.planning.discs import Discs
from capture_ros.planning.hazards import WorldHazard
from capture_ros.planning.problem import Rollouts
from capture_ros.world.convex import (
    Convex,
    fill_chord,
    gap,
    gap_along,
    gap_lower_bound,
    is_half_space,
    next_within,
)

CLEAR, TOUCHING, UNBOUNDED = range(3)
_PLANES = 3  # for each shape, from the nearest in distance to the nearest in score
_Clouds = tuple[Array, Array, Array, Array, Array, int, Array, Array]


def exposure(rollouts: Rollouts, steps: int) -> Array:
    """CLEAR, TOUCHING or UNBOUNDED (steps, n) for the regions of the `rollouts`' first `steps`."""
    regions = rollouts.regions.first(steps)
    forecast = regions.forecast
    system = forecast.system
    thresholds = regions.thresholds[:steps]
    marks = _mark_unbounded(forecast.local_path, thresholds)
    if not rollouts.hazards:
        return marks
    clouds = (
        forecast.particles,
        forecast.path,
        regions.scales,
        system.axes,
        system.is_angle,
        regions.calibration.k,
        system.plane_axes,
        regions.headings,
    )
    for hazard, (_, points, kind) in zip(rollouts.hazards, rollouts.encounters, strict=True):
        if isinstance(hazard, Discs):
            hazard = hazard.for_system(system)
        if isinstance(hazard, WorldHazard):
            _mark_shapes(marks, clouds, thresholds, *hazard.geometry(system))
        else:
            _mark_points(marks, clouds, thresholds[:, kind], points)
    return marks


@kernel
def _mark_unbounded(path: Array, thresholds: Array) -> Array:
    """UNBOUNDED where a region is bounded in no kind, or its model has broken down; else CLEAR."""
    steps, kinds, samples = thresholds.shape
    marks = np.full((steps, samples), UNBOUNDED, np.int8)
    for step, i in np.ndindex(steps, samples):
        smallest = np.inf
        for kind in range(kinds):
            smallest = min(smallest, thresholds[step, kind, i])
        total = 0.0
        for state in range(path.shape[1]):
            total += path[step + 1, state, i]
        if np.isfinite(smallest + total):
            marks[step, i] = CLEAR
    return marks


@borrowing
def _fill_offsets(clouds: _Clouds, step: int, i: int, offsets: Array, scale: Array) -> float:
    """Fill each particle's `offsets` (L, c) from the mean, and return the longest.

    Fill `scale` (c, c) too: each row is a half-axis of the ellipsoid at a threshold of 1.
    """
    particles, path, scales, axes, is_angle, _, plane, headings = clouds
    longest = 0.0
    for particle in range(len(offsets)):
        square = 0.0
        for axis in range(len(axes)):
            offset = particles[step, axes[axis], particle, i] - path[step + 1, axes[axis], i]
            offsets[particle, axis] = wrapped(offset) if is_angle[axes[axis]] else offset
            square += offsets[particle, axis] ** 2
        longest = max(longest, square)
    for axis in range(len(axes)):
        scale[axis, axis] = scales[step, axis, i]
    if len(plane):
        x, y = plane
        cos = np.cos(headings[step, i])
        sin = np.sin(headings[step, i])
        scale[x, y] = sin * scale[x, x]
        scale[y, x] = -sin * scale[y, y]
        scale[x, x] *= cos
        scale[y, y] *= cos
    return float(np.sqrt(longest))


@borrowing
def _reaches(
    offsets: Array, scale: Array, threshold: float, k: int, direction: Array, distance: float
) -> bool:
    """Whether a region may reach this far from its mean. It does only if k particles' balls do."""
    square = 0.0
    for half_axis in range(len(scale)):
        along = 0.0
        for axis in range(len(scale)):
            along += direction[axis] * scale[half_axis, axis]
        square += along**2
    needed = distance - threshold * np.sqrt(square)
    falling_short = 0
    for particle in range(len(offsets)):
        along = 0.0
        for axis in range(len(scale)):
            along += direction[axis] * offsets[particle, axis]
        falling_short += along < needed
    return len(offsets) - falling_short >= k


@borrowing
def _normalise(vector: Array) -> float:
    """Give the vector a length of 1, and return the length that it had."""
    square = 0.0
    for axis in range(len(vector)):
        square += vector[axis] ** 2
    length = np.sqrt(square)
    for axis in range(len(vector)):
        vector[axis] /= length
    return float(length)


@borrowing
def _largest_threshold(thresholds: Array, step: int, i: int, kinds_met: Array, row: int) -> float:
    """A region's largest threshold among the kinds that a shape meets; -1 if it meets none."""
    largest = -1.0
    for kind in range(kinds_met.shape[1]):
        if kinds_met[row, kind]:
            largest = max(largest, thresholds[step, kind, i])
    return largest


@kernel
def _mark_shapes(
    marks: Array, clouds: _Clouds, thresholds: Array, shapes: Convex, tree: Convex, kinds_met: Array
) -> None:
    """Mark the regions that may touch a shape, or are unbounded in a kind that one meets."""
    particles, path, scales, axes, is_angle, k, _, _ = clouds
    offsets = np.empty((particles.shape[2], len(axes)))
    chord = np.empty((2, len(axes)))
    scale = np.zeros((len(axes), len(axes)))
    direction = np.empty(len(axes))
    met_by_any = kinds_met.sum(axis=0).reshape(1, -1)
    for step, i in np.ndindex(marks.shape):
        largest = _largest_threshold(thresholds, step, i, met_by_any, 0)
        if largest == np.inf:
            marks[step, i] = UNBOUNDED
        fill_chord(path, axes, is_angle, step, i, chord)
        spread = _fill_offsets(clouds, step, i, offsets, scale)
        widest = float(scales[step, :, i].max())
        row = -1
        while marks[step, i] == CLEAR:
            row = next_within(tree, row + 1, chord, spread + largest * widest)
            if row >= len(kinds_met):
                break
            threshold = _largest_threshold(thresholds, step, i, kinds_met, row)
            if threshold < 0 or gap_lower_bound(shapes, row, chord) > spread + threshold * widest:
                continue
            distance = gap(shapes, row, chord, direction)
            touches = distance <= 0 or _reaches(offsets, scale, threshold, k, direction, distance)
            for _ in range(0 if distance <= 0 or is_half_space(shapes, row) else _PLANES - 1):
                for axis in range(len(axes)):
                    reach = 0.0
                    for half_axis in range(len(axes)):
                        reach += scale[half_axis, axis] ** 2
                    direction[axis] /= np.sqrt(reach)
                _normalise(direction)
                distance = gap_along(shapes, row, chord, direction)
                touches = touches and _reaches(offsets, scale, threshold, k, direction, distance)
            if touches:
                marks[step, i] = TOUCHING


@kernel
def _mark_points(marks: Array, clouds: _Clouds, thresholds: Array, points: Array) -> None:
    """A hazard that gives only its nearest point stands for all that lies beyond that point."""
    particles, path, _, axes, is_angle, k, _, _ = clouds
    offsets = np.empty((particles.shape[2], len(axes)))
    scale = np.zeros((len(axes), len(axes)))
    direction = np.empty(len(axes))
    for step, i in np.ndindex(marks.shape):
        threshold = float(thresholds[step, i])
        if threshold == np.inf:
            marks[step, i] = UNBOUNDED
        if marks[step, i] != CLEAR:
            continue
        for axis in range(len(axes)):
            offset = points[step, axis, i] - path[step + 1, axes[axis], i]
            direction[axis] = wrapped(offset) if is_angle[axes[axis]] else offset
        distance = _normalise(direction)
        _fill_offsets(clouds, step, i, offsets, scale)
        if distance != np.inf and _reaches(offsets, scale, threshold, k, direction, distance):
            marks[step, i] = TOUCHING
