"""States on their manifold: a line for most names, a circle for angles, SO(3) for quaternions.

Points are (d, n) in single precision: the lines' coordinates, then the angles, then the
quaternions. Tangents have three rows for each quaternion, in its own frame, so q and -q move alike.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from capture_ros.arrays import Array, kernel
from capture_ros.trajectories.spec import ClosedLoopSpec
from capture_ros.trajectories.starts import StartSet, directions

_KNEE = 3.0  # coordinates grow as logarithms beyond this, so that diverging runs stay near


@dataclass(frozen=True, eq=False)
class Manifold:
    """The coordinate of a line is (state - `centre`) / `scale`, which are (d,)."""

    spec: ClosedLoopSpec
    centre: Array
    scale: Array

    @classmethod
    def fit(cls, starts: StartSet, paths: list[Array]) -> "Manifold":
        """Scaled to the starts, or to the paths where those go much further."""
        reaches = [np.abs(path - starts.centre).max(axis=0) for path in paths]
        scale = np.maximum(starts.half, np.median(reaches, axis=0) / 2)
        return cls(starts.spec, starts.centre, np.where(scale > 0, scale, 1.0))

    @cached_property
    def _order(self) -> Array:
        curved = [*np.flatnonzero(self.spec.is_angle), *self.spec.quaternion_axes.ravel()]
        return np.array([*(axis for axis in range(len(self.scale)) if axis not in curved), *curved])

    @cached_property
    def shape(self) -> tuple[int, int, int]:
        """How many lines, angles and quaternions there are."""
        angles, quaternions = int(self.spec.is_angle.sum()), len(self.spec.quaternions)
        return len(self.scale) - angles - 4 * quaternions, angles, quaternions

    @property
    def feature_count(self) -> int:
        """The rows of `embed`."""
        return int(np.dot(self.shape, (1, 2, 9)))

    @property
    def tangent_count(self) -> int:
        """The rows of a tangent."""
        return int(np.dot(self.shape, (1, 1, 3)))

    def points(self, states: Array) -> Array:
        """The points (d, n) of states (n, d)."""
        return _points(
            np.ascontiguousarray(states), self._order, self.centre, self.scale, self.shape
        )

    def states(self, points: Array) -> Array:
        """The states (n, d) of points (d, n)."""
        return _states(points, self._order, self.centre, self.scale, self.shape)

    def features(self, states: Array) -> Array:
        """What a network sees of states (n, d): (n, features)."""
        return np.ascontiguousarray(embed(self.points(states), self.shape).T)

    def noise(self, count: int, rng: np.random.Generator) -> Array:
        """Points that are Gaussian on the lines, and uniform on the rest."""
        lines, angles, quaternions = self.shape
        parts = [rng.normal(size=(lines, count)), rng.uniform(-np.pi, np.pi, (angles, count))]
        parts += [directions(count, 4, rng).T for _ in range(quaternions)]
        return np.ascontiguousarray(np.concatenate(parts), np.float32)


@kernel
def _points(
    states: Array, order: Array, centre: Array, scale: Array, shape: tuple[int, ...]
) -> Array:
    out = np.empty((len(order), len(states)), np.float32)
    for row, axis in enumerate(order):
        for i in range(len(states)):
            value = states[i, axis]
            if row < shape[0]:
                value = (value - centre[axis]) / scale[axis]
                if abs(value) > _KNEE:
                    value = np.copysign(_KNEE + np.log1p(abs(value) - _KNEE), value)
            elif row < shape[0] + shape[1]:
                value = (value + np.pi) % (2 * np.pi) - np.pi
            out[row, i] = value
    return out


@kernel
def _states(
    points: Array, order: Array, centre: Array, scale: Array, shape: tuple[int, ...]
) -> Array:
    out = np.empty((points.shape[1], len(order)))
    for i in range(len(out)):
        for row, axis in enumerate(order):
            value = np.float64(points[row, i])
            if row < shape[0]:
                if abs(value) > _KNEE:
                    value = np.copysign(_KNEE + np.expm1(abs(value) - _KNEE), value)
                value = centre[axis] + scale[axis] * value
            elif row < shape[0] + shape[1] and abs(value) > np.pi:
                value = (value + np.pi) % (2 * np.pi) - np.pi
            out[i, axis] = value
    return out


@kernel
def _quaternion(points: Array, row: int, i: int) -> tuple[float, float, float, float]:
    w, x, y, z = points[row, i], points[row + 1, i], points[row + 2, i], points[row + 3, i]
    norm = np.sqrt(w * w + x * x + y * y + z * z) + 1e-20
    return w / norm, x / norm, y / norm, z / norm


@kernel
def _product(first: tuple[float, ...], second: tuple[float, ...]) -> tuple[float, ...]:
    (a, b, c, d), (w, x, y, z) = first, second
    return (
        a * w - b * x - c * y - d * z,
        a * x + b * w + c * z - d * y,
        a * y - b * z + c * w + d * x,
        a * z + b * y - c * x + d * w,
    )


@kernel
def embed(points: Array, shape: tuple[int, ...]) -> Array:
    """Features (f, n) with no seam: an angle's cosine and sine, and a rotation's matrix."""
    lines, angles, quaternions = shape
    out = np.empty((lines + 2 * angles + 9 * quaternions, points.shape[1]), np.float32)
    for i in range(points.shape[1]):
        for row in range(lines):
            out[row, i] = points[row, i]
        for angle in range(angles):
            out[lines + 2 * angle, i] = np.cos(points[lines + angle, i])
            out[lines + 2 * angle + 1, i] = np.sin(points[lines + angle, i])
        for group in range(quaternions):
            w, x, y, z = _quaternion(points, lines + angles + 4 * group, i)
            diagonal = (0.5 - y * y - z * z, 0.5 - x * x - z * z, 0.5 - x * x - y * y)
            above = (x * y - w * z, x * z + w * y, y * z - w * x)
            below = (x * y + w * z, x * z - w * y, y * z + w * x)
            for entry, value in enumerate(diagonal + above + below):
                out[lines + 2 * angles + 9 * group + entry, i] = 2 * value
    return out


@kernel
def towards(points: Array, targets: Array, shape: tuple[int, ...]) -> Array:
    """The shortest tangents from `points` to `targets`."""
    lines, angles, quaternions = shape
    flat = lines + angles
    out = np.empty((flat + 3 * quaternions, points.shape[1]), np.float32)
    for i in range(points.shape[1]):
        for row in range(flat):
            gap = targets[row, i] - points[row, i]
            out[row, i] = gap if row < lines else (gap + np.pi) % (2 * np.pi) - np.pi
        for group in range(quaternions):
            w, x, y, z = _quaternion(points, flat + 4 * group, i)
            w, x, y, z = _product((w, -x, -y, -z), _quaternion(targets, flat + 4 * group, i))
            sine = np.sqrt(x * x + y * y + z * z) + 1e-20
            gain = np.copysign(2 * np.arctan2(sine, abs(w)) / sine, w)
            for axis, value in enumerate((x, y, z)):
                out[flat + 3 * group + axis, i] = gain * value
    return out


@kernel
def moved(points: Array, tangents: Array, shape: tuple[int, ...]) -> Array:
    """`points` after following `tangents` along geodesics."""
    flat, out = shape[0] + shape[1], np.empty_like(points)
    for i in range(points.shape[1]):
        for row in range(flat):
            out[row, i] = points[row, i] + tangents[row, i]
        for group in range(shape[2]):
            row = flat + 3 * group
            x, y, z = tangents[row, i], tangents[row + 1, i], tangents[row + 2, i]
            angle = np.sqrt(x * x + y * y + z * z) + 1e-20
            gain = np.sin(angle / 2) / angle
            turn = (np.cos(angle / 2), gain * x, gain * y, gain * z)
            for axis, value in enumerate(_product(_quaternion(points, flat + 4 * group, i), turn)):
                out[flat + 4 * group + axis, i] = value
    return out
