"""What regions need to know of a robot."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.regions.box import BoxSpace
from capture_ros.regions.features import feature_count
from capture_ros.regions.model import Inputs, ParticleModel
from capture_ros.regions.pose import Pose
from capture_ros.regions.score import kth_distances
from capture_ros.regions.space import Space
from capture_ros.regions.spec import RegionSpec
from capture_ros.world.constraints import Constraints


@dataclass(frozen=True, eq=False)
class System:
    """A robot with d states, of which c make up its configuration.

    Attributes:
        spec: The names of its signals, and the settings of its regions.
        space: Its feasible configurations, by kind of stratum.
        model: Its approximate dynamics.
        constraints: Its limits and obstacles, which a planner avoids.

    Raises:
        InputError: The space has contact in a name that the pose says motion does not depend on.
    """

    spec: RegionSpec
    space: Space
    model: ParticleModel
    constraints: Constraints = field(default_factory=Constraints)

    def __post_init__(self) -> None:
        space = self.space
        walled = np.full(len(self.axes), bool(self.spec.pose) and len(space.kinds) > 1)
        if isinstance(space, BoxSpace):
            walled &= np.isfinite(space.lower) | np.isfinite(space.upper)
        for name in compress(self.spec.configuration, walled):
            if name in self.spec.pose:
                raise InputError(
                    f"pose: motion depends on '{name}', as the space has contact there; "
                    "leave it out of the pose, or give those walls as obstacles or limits"
                )

    @cached_property
    def pose(self) -> Pose:
        """The states that motion does not depend on."""
        return Pose.of(self.spec)

    @cached_property
    def plane(self) -> tuple[int, ...]:
        """Where x and y stand in the configuration, if regions turn with a heading; else empty."""
        names = self.spec.configuration
        turning = self.spec.pose[:2] if self.spec.has_heading else ()
        return tuple(names.index(name) for name in turning if name in names)

    @cached_property
    def plane_axes(self) -> Array:
        """`plane` as an array, for kernels."""
        return np.array(self.plane, np.int64)

    @property
    def feature_count(self) -> int:
        """How many features the trees may split on."""
        return feature_count(len(self.spec.state), len(self.spec.action), len(self.axes))

    def local(self, inputs: Inputs) -> Inputs:
        """`inputs` in the frame of each one's starting pose, as the model is given them."""
        if not self.pose:
            return inputs
        starts, actions, previous = inputs
        if previous.ndim == 3:
            previous = self.pose.to_local(previous, starts)
        return Inputs(self.pose.to_local(starts, starts), actions, previous)

    @cached_property
    def axes(self) -> Array:
        """The index in the state of each configuration name: (c,)."""
        return self.spec.axes(self.spec.configuration)

    @cached_property
    def is_angle(self) -> Array:
        """Whether each state (d,) wraps at ±π."""
        return self.spec.is_angle

    @cached_property
    def is_plane(self) -> bool:
        """Whether the configuration has two names, and neither is an angle."""
        return len(self.axes) == 2 and not self.is_angle[self.axes].any()

    def score(self, particles: Array, scales: Array, k: int, points: Array) -> Array:
        """The scores (T, n) of `points` against `particles`, by `kth_distances`.

        That gives the shapes, and the meaning of `scales` and `k`.
        """
        return kth_distances(particles, self.axes, self.is_angle, scales, k, points)

    def describe(self) -> dict[str, Any]:
        """JSON of all that a calibration depends on, apart from the model's behaviour."""
        keys = {"state", "action", "angles", "period", "configuration"}
        keys |= {"pose", "world_frame"} if self.pose else set()
        keys |= {"sensor"} if self.spec.sensor else set()
        return {**self.spec.model_dump(mode="json", include=keys), "space": self.space.describe()}
