"""The robot's own frame: the one whose origin and x axis are its pose at a window's start."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from capture_ros.arrays import Array, kernel, wrapped
from capture_ros.regions.spec import RegionSpec

_Parts = tuple[Array, int, Array]  # a pose's fields, with -1 for no heading


def turned(x: Array, y: Array, angle: Array | float) -> tuple[Array, Array]:
    """The vectors (`x`, `y`), turned anticlockwise by `angle` radians. All three broadcast."""
    cos = np.cos(angle)
    sin = np.sin(angle)
    return cos * x - sin * y, sin * x + cos * y


@dataclass(frozen=True, eq=False)
class Pose:
    """Where a task's `pose` stands in its d states. It is false for a task that has none.

    Its methods take `states` (…, d, n), and the `origins` (d, n) whose frames they are in.

    Attributes:
        positions: The indices of its two or three positions.
        heading: The index of its heading, or None.
        vectors: The pairs of indices (k, 2) that turn with the heading. The first is x and y.
    """

    positions: Array
    heading: int | None
    vectors: Array

    @classmethod
    def of(cls, spec: RegionSpec) -> "Pose":
        """The pose that `spec` names."""
        axes = spec.axes(spec.pose)
        if not spec.has_heading:
            return cls(axes, None, np.empty((0, 2), np.int64))
        vectors = np.array([axes[:2], *map(spec.axes, spec.world_frame)])
        return cls(axes[:-1], int(axes[-1]), vectors)

    def __bool__(self) -> bool:
        return bool(len(self.positions))

    @property
    def axes(self) -> Array:
        """The indices of the positions, and then of the heading."""
        return self.positions if self.heading is None else np.append(self.positions, self.heading)

    def to_local(self, states: Array, origins: Array) -> Array:
        """`states` as the robot sees them from `origins`. Rows after the first d are kept."""
        return self._moved(states, origins, False)

    def to_world(self, states: Array, origins: Array) -> Array:
        """The inverse of `to_local`: `states` in the frame that `origins` are in."""
        return self._moved(states, origins, True)

    def clouds_to_local(self, particles: Array, origins: Array) -> Array:
        """`to_local` for `particles` (T, d, L, n) and their `origins`."""
        return self._moved_clouds(particles, origins, False)

    def clouds_to_world(self, particles: Array, origins: Array) -> Array:
        """`to_world` for `particles` (T, d, L, n) and their `origins`."""
        return self._moved_clouds(particles, origins, True)

    def points_to_local(self, points: Array, origins: Array, axes: Array) -> Array:
        """`to_local` for `points` (T, c, n) of only the states at `axes` (c,), with `origins`."""
        if not self:
            return points
        clouds = np.ascontiguousarray(points)[:, :, None]
        return _move(clouds, np.ascontiguousarray(origins), axes, self._parts, False)[:, :, 0]

    @cached_property
    def _parts(self) -> _Parts:
        return self.positions, -1 if self.heading is None else self.heading, self.vectors

    def _moved(self, states: Array, origins: Array, outward: bool) -> Array:
        if not (self and states.size):
            return states
        size, samples = states.shape[-2:]
        clouds = states.reshape(-1, size, 1, samples)
        return self._moved_clouds(clouds, origins, outward).reshape(states.shape)

    def _moved_clouds(self, clouds: Array, origins: Array, outward: bool) -> Array:
        if not self:
            return clouds
        clouds = np.ascontiguousarray(clouds)
        axes = np.arange(clouds.shape[1])
        return _move(clouds, np.ascontiguousarray(origins), axes, self._parts, outward)


@kernel
def _directions(angles: Array) -> Array:
    """The cosines and sines (2, n) of `angles` (n,), which are all the same in a plan."""
    out = np.empty((2, len(angles)))
    cos = sin = last = np.nan
    for i, angle in enumerate(angles):
        if angle != last:
            cos, sin, last = np.cos(angle), np.sin(angle), angle
        out[0, i] = cos
        out[1, i] = sin
    return out


@kernel
def _move(clouds: Array, origins: Array, axes: Array, parts: _Parts, outward: bool) -> Array:
    """`clouds` (T, k, L, n) in double precision, and into or `outward` from the robot's frame.

    They hold the states at `axes` (k,).
    """
    positions, heading, vectors = parts
    steps, size, count, samples = clouds.shape
    out = np.empty(clouds.shape)
    direction = _directions(origins[heading])
    for row in range(size):
        state = axes[row]
        other = -1
        sign = 1.0 if outward else -1.0
        for pair, side in np.ndindex(vectors.shape):
            for candidate in range(size if vectors[pair, side] == state else 0):
                if axes[candidate] == vectors[pair, 1 - side]:
                    other = candidate
                    sign = sign if side else -sign
        is_position = False
        for position in positions:
            is_position |= position == state
        before = 1.0 * (is_position and not outward)
        after = 1.0 * (is_position and outward)
        for step, p in np.ndindex(steps, count):
            if state == heading:
                for i in range(samples):
                    angle = clouds[step, row, p, i] + sign * origins[state, i]
                    out[step, row, p, i] = wrapped(angle)
            elif other >= 0:
                partner = axes[other]
                for i in range(samples):
                    own = clouds[step, row, p, i] - before * origins[state, i]
                    across = clouds[step, other, p, i] - before * origins[partner, i]
                    turned_value = direction[0, i] * own + sign * direction[1, i] * across
                    out[step, row, p, i] = turned_value + after * origins[state, i]
            elif is_position:
                for i in range(samples):
                    out[step, row, p, i] = clouds[step, row, p, i] + sign * origins[state, i]
            else:
                for i in range(samples):
                    out[step, row, p, i] = clouds[step, row, p, i]
    return out
