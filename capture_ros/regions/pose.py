"""The robot's own frame: the one whose origin and x axis are its pose at a window's start."""

from dataclasses import dataclass

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.regions.spec import RegionSpec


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
        if not self:
            return states
        local = states.astype(np.float64)
        local[..., self.axes, :] -= origins[self.axes]
        if self.heading is not None:
            self._turn(local, -origins[self.heading])
        return local

    def to_world(self, states: Array, origins: Array) -> Array:
        """The inverse of `to_local`: `states` in the frame that `origins` are in."""
        if not self:
            return states
        world = states.astype(np.float64)
        if self.heading is not None:
            world[..., self.heading, :] += origins[self.heading]
            self._turn(world, origins[self.heading])
        world[..., self.positions, :] += origins[self.positions]
        return world

    def _turn(self, states: Array, angles: Array) -> None:
        """Turn the vectors in place, and bring the heading within ±π."""
        for x, y in self.vectors:
            states[..., x, :], states[..., y, :] = turned(
                states[..., x, :], states[..., y, :], angles
            )
        states[..., self.heading, :] = wrap(states[..., self.heading, :], np.array(True))
