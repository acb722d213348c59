"""States on their manifold: a line for most names, a circle for angles, SO(3) for quaternions.

n states of d values are (n, d), in the task's units. As points, they are (d, n) in single
precision: the lines' coordinates, then the angles, then the quaternions as w, x, y, z. Tangents
have three rows for each quaternion, a rotation vector in its own frame, so q and -q move alike.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from capture_ros.arrays import Array, kernel
from capture_ros.trajectories.spec import ClosedLoopSpec
from capture_ros.trajectories.starts import StartSet, directions

_KNEE = 3.0  # coordinates grow as logarithms beyond this, so that diverging runs stay near


@dataclass(frozen=True, eq=False)
class Manifold:
    """The states of `spec`. A line's coordinate is (state - `centre`) / `scale`, both (d,)."""

    spec: ClosedLoopSpec
    centre: Array
    scale: Array

    @classmethod
    def fit(cls, starts: StartSet, paths: list[Array]) -> "Manifold":
        """Scaled to the set of `starts`, or to the `paths` (T, d) where those go much further."""
        excursions = [np.abs(path - starts.centre).max(axis=0) for path in paths]
        scale = np.maximum(starts.half, np.median(excursions, axis=0) / 2)
        return cls(starts.spec, starts.centre, np.where(scale > 0, scale, 1.0))

    @cached_property
    def _order(self) -> Array:
        """The state's axis for each row of a point."""
        curved = np.append(np.flatnonzero(self.spec.is_angle), self.spec.quaternion_axes)
        return np.append(np.setdiff1d(range(len(self.scale)), curved), curved)

    @cached_property
    def shape(self) -> tuple[int, int, int]:
        """How many lines, angles and quaternions there are."""
        angles = int(self.spec.is_angle.sum())
        quaternions = len(self.spec.quaternions)
        return len(self.scale) - angles - 4 * quaternions, angles, quaternions

    @property
    def feature_count(self) -> int:
        """The rows of `embed`: one for a line, two for an angle and nine for a quaternion."""
        return int(np.dot(self.shape, (1, 2, 9)))

    @property
    def tangent_count(self) -> int:
        """The rows of a tangent: one for a line or an angle, and three for a quaternion."""
        return int(np.dot(self.shape, (1, 1, 3)))

    @property
    def chart(self) -> tuple[Array, Array, Array, tuple[int, int, int]]:
        """What a kernel needs to turn states into points, and back."""
        return self._order, self.centre, self.scale, self.shape

    def points(self, states: Array) -> Array:
        """The points (d, n) of `states` (n, d)."""
        return _points(np.ascontiguousarray(states), *self.chart)

    def states(self, points: Array) -> Array:
        """The states (n, d) of `points` (d, n), with angles within ±π."""
        states = np.empty(points.shape[::-1])
        fill_states(points, *self.chart, states)
        return states

    def features(self, states: Array) -> Array:
        """What a network sees of `states` (n, d): (n, feature_count), in single precision."""
        return embed(self.points(states), self.shape).T.copy()

    def noise(self, count: int, rng: np.random.Generator) -> Array:
        """Points (d, `count`) from `rng`: standard normal on the lines, and uniform on the rest."""
        lines, angles, quaternions = self.shape
        rows = [
            rng.normal(size=(lines, count)),
            rng.uniform(-np.pi, np.pi, (angles, count)),
            *(directions(count, 4, rng).T for _ in range(quaternions)),
        ]
        return np.ascontiguousarray(np.concatenate(rows), np.float32)


@kernel
def _wrap(angle: Any) -> Any:
    """An angle within [-π, π), rounded just as `wrap` rounds it."""
    return (angle + np.pi) % (2 * np.pi) - np.pi


@kernel
def _points(
    states: Array, order: Array, centre: Array, scale: Array, shape: tuple[int, ...]
) -> Array:
    lines, angles, _ = shape
    out = np.empty((len(order), len(states)), np.float32)
    for row, axis in enumerate(order):
        for i in range(len(states)):
            value = states[i, axis]
            if row < lines:
                value = (value - centre[axis]) / scale[axis]
                if abs(value) > _KNEE:
                    value = np.copysign(_KNEE + np.log1p(abs(value) - _KNEE), value)
            elif row < lines + angles:
                value = _wrap(value)
            out[row, i] = value
    return out


@kernel
def fill_states(
    points: Array, order: Array, centre: Array, scale: Array, shape: tuple[int, ...], out: Array
) -> None:
    """Fill `out` (n, d) with the states of `points` (d, n).

    `order`, `centre`, `scale` and `shape` are a manifold's `chart`.
    """
    lines, angles, _ = shape
    for row, axis in enumerate(order):
        for i in range(len(out)):
            value = np.float64(points[row, i])
            if row < lines:
                if abs(value) > _KNEE:
                    value = np.copysign(_KNEE + np.expm1(abs(value) - _KNEE), value)
                value = centre[axis] + scale[axis] * value
            elif row < lines + angles and abs(value) > np.pi:
                value = _wrap(value)
            out[i, axis] = value


@kernel
def _unit_quaternion(points: Array, row: int, i: int) -> tuple[float, float, float, float]:
    """The four values of point `i` from `row` on, scaled to unit length."""
    w = points[row, i]
    x = points[row + 1, i]
    y = points[row + 2, i]
    z = points[row + 3, i]
    norm = np.sqrt(w * w + x * x + y * y + z * z) + 1e-20
    return w / norm, x / norm, y / norm, z / norm


@kernel
def _hamilton_product(first: tuple[float, ...], second: tuple[float, ...]) -> tuple[float, ...]:
    a, b, c, d = first
    w, x, y, z = second
    return (
        a * w - b * x - c * y - d * z,
        a * x + b * w + c * z - d * y,
        a * y - b * z + c * w + d * x,
        a * z + b * y - c * x + d * w,
    )


@kernel
def embed(points: Array, shape: tuple[int, ...]) -> Array:
    """Continuous features (f, n) of `points` (d, n), on a manifold of this `shape`.

    They are a line's coordinate, an angle's cosine and sine, and a quaternion's rotation matrix.
    """
    lines, angles, quaternions = shape
    matrices = lines + 2 * angles  # the row at which they begin
    out = np.empty((matrices + 9 * quaternions, points.shape[1]), np.float32)
    for i in range(points.shape[1]):
        for row in range(lines):
            out[row, i] = points[row, i]
        for index in range(angles):
            angle = points[lines + index, i]
            row = lines + 2 * index
            out[row, i] = np.cos(angle)
            out[row + 1, i] = np.sin(angle)
        for index in range(quaternions):
            w, x, y, z = _unit_quaternion(points, lines + angles + 4 * index, i)
            diagonal = (0.5 - y * y - z * z, 0.5 - x * x - z * z, 0.5 - x * x - y * y)
            above = (x * y - w * z, x * z + w * y, y * z - w * x)
            below = (x * y + w * z, x * z - w * y, y * z + w * x)
            for entry, value in enumerate(diagonal + above + below):
                out[matrices + 9 * index + entry, i] = 2 * value
    return out


@kernel
def log_map(points: Array, targets: Array, shape: tuple[int, ...]) -> Array:
    """The shortest tangents from `points` to `targets` (d, n), on a manifold of this `shape`."""
    lines, angles, quaternions = shape
    scalars = lines + angles
    out = np.empty((scalars + 3 * quaternions, points.shape[1]), np.float32)
    for i in range(points.shape[1]):
        for row in range(scalars):
            gap = targets[row, i] - points[row, i]
            out[row, i] = gap if row < lines else _wrap(gap)
        for index in range(quaternions):
            row = scalars + 4 * index
            w, x, y, z = _unit_quaternion(points, row, i)
            w, x, y, z = _hamilton_product((w, -x, -y, -z), _unit_quaternion(targets, row, i))
            sine = np.sqrt(x * x + y * y + z * z) + 1e-20
            gain = np.copysign(2 * np.arctan2(sine, abs(w)) / sine, w)
            for axis, value in enumerate((x, y, z)):
                out[scalars + 3 * index + axis, i] = gain * value
    return out


@kernel
def exp_map(points: Array, tangents: Array, shape: tuple[int, ...]) -> Array:
    """Where geodesics along `tangents` take `points` (d, n), on a manifold of this `shape`."""
    lines, angles, quaternions = shape
    scalars = lines + angles
    out = np.empty_like(points)
    for i in range(points.shape[1]):
        for row in range(scalars):
            out[row, i] = points[row, i] + tangents[row, i]
        for index in range(quaternions):
            row = scalars + 3 * index
            x = tangents[row, i]
            y = tangents[row + 1, i]
            z = tangents[row + 2, i]
            angle = np.sqrt(x * x + y * y + z * z) + 1e-20
            gain = np.sin(angle / 2) / angle
            rotation = (np.cos(angle / 2), gain * x, gain * y, gain * z)
            row = scalars + 4 * index
            rotated = _hamilton_product(_unit_quaternion(points, row, i), rotation)
            for axis, value in enumerate(rotated):
                out[row + axis, i] = value
    return out
