"""The robot's own frame: the one whose origin and x axis are its pose at a window's start."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from capture_ros.arrays import Array, fits_single, kernel, wrapped
from capture_ros.lanes import resize
from capture_ros.regions.spec import RegionSpec

_KEPT, _POSITION, _HEADING = range(3)


def turned(x: Array, y: Array, angle: Array | float) -> tuple[Array, Array]:
    """The vectors (`x`, `y`), turned anticlockwise by `angle` radians. All three broadcast."""
    cos = np.cos(angle)
    sin = np.sin(angle)
    return cos * x - sin * y, sin * x + cos * y


@dataclass(frozen=True, eq=False)
class Pose:
    """Where a task's `pose` stands in its d states. It is false for a task that has none.

    Its methods take `states` (…, d, n), and the `origins` (d, n or 1) whose frames they are in.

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
        return self._moved(particles, origins, False, -3)

    def clouds_to_world(self, particles: Array, origins: Array) -> Array:
        """`to_world` for `particles` (T, d, L, n) and their `origins`."""
        return self._moved(particles, origins, True, -3)

    def path_to_world(self, path: Array, origins: Array, is_rough: bool) -> Array:
        """`to_world` for a contiguous `path` (T + 1, d, n) and its `origins`.

        One that `is_rough` keeps its precision, unless it is too far from the world's origin.
        """
        if not self:
            return path
        world = np.empty(path.shape, path.dtype if is_rough and fits_single(origins) else float)
        _move(path, np.ascontiguousarray(origins), self._roles, True, world)
        return world

    def points_to_local(self, points: Array, origins: Array, axes: Array, dtype: Any) -> Array:
        """`to_local` for `points` (T, c, n) of only the states at `axes` (c,), with `origins`.

        The result has that `dtype`, if there is a pose.
        """
        if not self:
            return points
        local = np.empty(points.shape, dtype)
        roles = self._roles_of(tuple(axes.tolist()))
        _move(np.ascontiguousarray(points), np.ascontiguousarray(origins), roles, False, local)
        return local

    def _moved(self, values: Array, origins: Array, outward: bool, state_axis: int = -2) -> Array:
        """In double precision. The states are along the `state_axis` of `values`."""
        if not (self and values.size):
            return values
        rows = np.ascontiguousarray(values).reshape(-1, *values.shape[state_axis:])
        moved = np.empty(rows.shape)
        _move(rows, np.ascontiguousarray(origins), self._roles, outward, moved)
        return moved.reshape(values.shape)

    @cached_property
    def _roles(self) -> Array:
        return self._roles_of(tuple(range(max(*self.axes, *self.vectors.ravel()) + 1)))

    @lru_cache  # noqa: B019
    def _roles_of(self, states: tuple[int, ...]) -> Array:
        """What `_move` must know of each row, in values that hold these `states`."""
        positions = self.positions.tolist()
        pairs = self.vectors.tolist()
        turns = {x: (y, -1) for x, y in pairs} | {y: (x, 1) for x, y in pairs}
        roles = []
        for state in states:
            other, turning = turns.get(state, (state, 0))
            role = _HEADING if state == self.heading else _POSITION if state in positions else _KEPT
            roles.append((state, role, states.index(other), turning, self.heading or 0))
        return np.array(roles)


@kernel
def _move(values: Array, origins: Array, roles: Array, outward: bool, out: Array) -> None:
    """Fill `out` with `values` (T, k, …, n), taken into or `outward` from the robot's frame.

    A row of `roles` has a state's index; its role; the row that it turns with; the sign of that
    one's share, or 0 if it does not turn; and the heading's index. Further rows are kept.
    """
    steps, size = values.shape[:2]
    samples = values.shape[-1]
    sources = values.reshape(steps, size, -1, samples)
    targets = out.reshape(sources.shape)
    sign = 1.0 if outward else -1.0
    frame = np.empty((4, origins.shape[1]))
    terms = np.empty((4, samples), (values[:0].ravel() + out[:0].ravel()).dtype)  # the finer
    for row in range(size):
        state, role, other, turning, heading = roles[row if row < len(roles) else 0]
        if row >= len(roles) or (role == _KEPT and not turning):
            for step, p in np.ndindex(steps, sources.shape[2]):
                for i in range(samples):
                    targets[step, row, p, i] = sources[step, row, p, i]
            continue
        for i in range(origins.shape[1]):
            frame[0, i] = np.cos(origins[heading, i]) if turning else 1.0
            frame[1, i] = sign * turning * np.sin(origins[heading, i]) if turning else 0.0
            frame[2, i] = origins[state, i] if role else 0.0
            frame[3, i] = origins[roles[other, 0], i] if role else 0.0
        resize(frame, terms)
        for step, p in np.ndindex(steps, sources.shape[2]):
            if outward:
                for i in range(samples):
                    own = terms[0, i] * sources[step, row, p, i]
                    across = terms[1, i] * sources[step, other, p, i]
                    targets[step, row, p, i] = own + across + terms[2, i]
            else:
                for i in range(samples):
                    own = terms[0, i] * (sources[step, row, p, i] - terms[2, i])
                    across = terms[1, i] * (sources[step, other, p, i] - terms[3, i])
                    targets[step, row, p, i] = own + across
            for i in range(samples if role == _HEADING else 0):
                targets[step, row, p, i] = wrapped(targets[step, row, p, i])
