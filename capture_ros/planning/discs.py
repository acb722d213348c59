"""Round hazards, in a configuration space of any dimension."""

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import LARGEST, Array
from capture_ros.errors import InputError
from capture_ros.planning.hazards import WorldHazard
from capture_ros.planning.problem import Encounter
from capture_ros.regions.forecast import Forecast
from capture_ros.regions.system import System
from capture_ros.world import Obstacle, World


class Discs:
    """A hazard of discs or balls of one size. The task's own `radius` does not grow them.

    Args:
        centres: (p, w), at least one. A centre has a value for each configuration name; or for
            each name in the task's `position`; or for each configuration name that is not an
            angle. A flat list is one centre, unless the configuration is a line.
        radius: In the configuration's units.
        kind: The one kind of stratum that they lie in; or None, for every kind that they reach.

    Raises:
        InputError: The centres have another shape, or a number is not finite.
    """

    def __init__(self, centres: ArrayLike, radius: float, kind: int | None = None) -> None:
        try:
            self.centres = np.array(centres, np.float64, ndmin=2)
            self.radius = float(radius)
        except (TypeError, ValueError) as error:
            raise InputError(f"discs take centres (p, w) and one radius: {error}") from error
        if self.centres.ndim > 2 or not self.centres.size:
            raise InputError(f"discs' centres have the shape {self.centres.shape}; give (p, w)")
        extent = np.abs(self.centres).max()
        if not (extent < LARGEST and 0 <= self.radius < LARGEST):
            raise InputError("discs need finite centres, and a finite radius of 0 or more")
        self.kind = kind
        self._balls = self._spheres(self.centres)
        self._on_a_line = self._spheres(self.centres.T) if np.ndim(centres) < 2 else self._balls

    def _spheres(self, centres: Array) -> WorldHazard:
        spheres = (Obstacle(sphere=(*centre, self.radius)) for centre in centres.tolist())
        return WorldHazard(World(*spheres), kind=self.kind)

    def for_system(self, system: System) -> WorldHazard:
        """The same hazard as a world of spheres, in the configuration space of a `system`."""
        return self._on_a_line if len(system.axes) == 1 else self._balls

    def __call__(self, forecast: Forecast) -> Encounter:
        """How close each rollout of the `forecast` comes."""
        return self.for_system(forecast.system)(forecast)
