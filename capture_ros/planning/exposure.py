"""Whether the calibrated regions along each rollout keep clear of the hazards.

A region is clear of a convex shape if a plane lies between them. Few planes are tried, so every
answer errs towards touching. Each step's region is carried along that step's chord.
"""

import numpy as np

from capture_ros.arrays import Array, inlined, kernel, wrapped
from capture_ros.planning.convex import (
    Convex,
    fill_chord,
    gap,
    gap_along,
    is_half_space,
    least_gap,
)
from capture_ros.planning.problem import Rollouts
from capture_ros.planning.solids import Solids

CLEAR, TOUCHING, UNBOUNDED = range(3)
_PLANES = 3  # for each shape, from the nearest in distance to the nearest in score
_Clouds = tuple[Array, Array, Array, Array, Array, int]


def exposure(rollouts: Rollouts, steps: int) -> Array:
    """CLEAR, TOUCHING or UNBOUNDED (steps, n) for the regions of the first `steps`."""
    regions, forecast = rollouts.regions, rollouts.forecast
    system, thresholds = forecast.system, regions.thresholds[:steps]
    found = _unbounded(forecast.path, thresholds)
    clouds = (
        forecast.particles,
        forecast.path,
        regions.scales,
        system.axes,
        system.is_angle,
        regions.calibration.k,
    )
    for hazard, (_, points, kind) in zip(rollouts.hazards, rollouts.encounters, strict=True):
        if isinstance(hazard, Solids):
            _mark_shapes(found, clouds, thresholds, *hazard.placed(system))
        else:
            _mark_points(found, clouds, thresholds[:, kind], points)
    return found


@kernel
def _unbounded(path: Array, thresholds: Array) -> Array:
    """Marks the regions that are bounded in no kind, or whose model has broken down."""
    steps, kinds, samples = thresholds.shape
    found = np.full((steps, samples), UNBOUNDED, np.int8)
    for step, i in np.ndindex(steps, samples):
        least, total = np.inf, 0.0
        for kind in range(kinds):
            least = min(least, thresholds[step, kind, i])
        for state in range(path.shape[1]):
            total += path[step + 1, state, i]
        if np.isfinite(least + total):
            found[step, i] = CLEAR
    return found


@inlined
def _fill_offsets(clouds: _Clouds, step: int, i: int, offsets: Array, scale: Array) -> float:
    """Fill each particle's `offsets` (L, c) from the mean, and `scale` (c,); return the longest."""
    particles, path, scales, axes, is_angle, _ = clouds
    longest = 0.0
    for particle in range(len(offsets)):
        square = 0.0
        for axis in range(len(axes)):
            offset = particles[step, axes[axis], particle, i] - path[step + 1, axes[axis], i]
            offsets[particle, axis] = wrapped(offset) if is_angle[axes[axis]] else offset
            square += offsets[particle, axis] ** 2
        longest = max(longest, square)
    for axis in range(len(axes)):
        scale[axis] = scales[step, axis, i]
    return float(np.sqrt(longest))


@inlined
def _reaches(
    offsets: Array, scale: Array, threshold: float, k: int, direction: Array, distance: float
) -> bool:
    """Whether a region may reach this far from its mean. It does only if k particles' balls do."""
    square, short = 0.0, 0
    for axis in range(len(scale)):
        square += (direction[axis] * scale[axis]) ** 2
    left = distance - threshold * np.sqrt(square)
    for particle in range(len(offsets)):
        along = 0.0
        for axis in range(len(scale)):
            along += direction[axis] * offsets[particle, axis]
        short += along < left
    return len(offsets) - short >= k


@inlined
def _normalise(vector: Array) -> float:
    """Give the vector a length of 1, and return the length that it had."""
    square = 0.0
    for axis in range(len(vector)):
        square += vector[axis] ** 2
    length = np.sqrt(square)
    for axis in range(len(vector)):
        vector[axis] /= length
    return float(length)


@kernel
def _mark_shapes(
    found: Array, clouds: _Clouds, thresholds: Array, shapes: Convex, kinds: Array
) -> None:
    particles, path, _, axes, is_angle, k = clouds
    offsets, chord = np.empty((particles.shape[2], len(axes))), np.empty((2, len(axes)))
    scale, direction = np.empty(len(axes)), np.empty(len(axes))
    for step, i in np.ndindex(found.shape):
        fill_chord(path, axes, is_angle, step, i, chord)
        spread, widest = _fill_offsets(clouds, step, i, offsets, scale), scale.max()
        for row in range(len(kinds)):
            threshold = -1.0
            for kind in range(kinds.shape[1]):
                if kinds[row, kind]:
                    threshold = max(threshold, thresholds[step, kind, i])
            if threshold == np.inf:
                found[step, i] = UNBOUNDED
            if found[step, i] != CLEAR or threshold < 0:
                continue
            if least_gap(shapes, row, chord) > spread + threshold * widest:
                continue
            distance = gap(shapes, row, chord, direction)
            touches = distance <= 0 or _reaches(offsets, scale, threshold, k, direction, distance)
            for _ in range(0 if distance <= 0 or is_half_space(shapes, row) else _PLANES - 1):
                for axis in range(len(axes)):
                    direction[axis] /= scale[axis]
                _normalise(direction)
                distance = gap_along(shapes, row, chord, direction)
                touches = touches and _reaches(offsets, scale, threshold, k, direction, distance)
            if touches:
                found[step, i] = TOUCHING


@kernel
def _mark_points(found: Array, clouds: _Clouds, thresholds: Array, points: Array) -> None:
    """A hazard that gives only its nearest point stands for all that lies beyond that point."""
    particles, path, _, axes, is_angle, k = clouds
    offsets = np.empty((particles.shape[2], len(axes)))
    scale, direction = np.empty(len(axes)), np.empty(len(axes))
    for step, i in np.ndindex(found.shape):
        threshold = float(thresholds[step, i])
        if threshold == np.inf:
            found[step, i] = UNBOUNDED
        if found[step, i] != CLEAR:
            continue
        for axis in range(len(axes)):
            offset = points[step, axis, i] - path[step + 1, axes[axis], i]
            direction[axis] = wrapped(offset) if is_angle[axes[axis]] else offset
        distance = _normalise(direction)
        _fill_offsets(clouds, step, i, offsets, scale)
        if distance != np.inf and _reaches(offsets, scale, threshold, k, direction, distance):
            found[step, i] = TOUCHING
