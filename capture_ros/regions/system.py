"""What regions need to know of a robot."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from capture_ros.arrays import Array
from capture_ros.regions.model import ParticleModel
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
    """

    spec: RegionSpec
    space: Space
    model: ParticleModel
    constraints: Constraints = field(default_factory=Constraints)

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
        return {**self.spec.model_dump(mode="json", include=keys), "space": self.space.describe()}
