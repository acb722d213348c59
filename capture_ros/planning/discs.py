"""Round hazards, in a configuration space of any dimension."""

import math

import numpy as np
from numba import prange
from numpy.typing import ArrayLike

from capture_ros.arrays import LARGEST, Array, kernel, threaded_kernel
from capture_ros.errors import InputError
from capture_ros.lanes import WIDTH, aligned, broadcast, load, store, where
from capture_ros.planning.hazards import WorldHazard
from capture_ros.planning.problem import Encounter
from capture_ros.regions.forecast import Forecast
from capture_ros.regions.system import System
from capture_ros.world import Obstacle, World

_TINY = 1e-18
_NEAR_ORIGIN = 10.0  # within which single precision places a disc to a micrometre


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
        self._centres32 = self.centres.astype(np.float32)
        self._planar = self.centres.shape[1] == 2 and extent < _NEAR_ORIGIN

    def _spheres(self, centres: Array) -> WorldHazard:
        spheres = (Obstacle(sphere=(*centre, self.radius)) for centre in centres.tolist())
        return WorldHazard(World(*spheres), kind=self.kind)

    def for_system(self, system: System) -> WorldHazard:
        """The same hazard as a world of spheres, in the configuration space of a `system`."""
        return self._on_a_line if len(system.axes) == 1 else self._balls

    def __call__(self, forecast: Forecast) -> Encounter:
        """How close each rollout of the `forecast` comes. A plane has a quicker kernel."""
        system = forecast.system
        if not (self._planar and system.is_plane):
            return self.for_system(system)(forecast)
        path = np.ascontiguousarray(forecast.path, dtype=np.float32)
        clearance, points = _encounters(path, system.axes, self._centres32, self.radius)
        return Encounter(clearance, points, self.kind or 0)


@kernel
def _encounter(
    path: Array,
    axes: Array,
    centres: Array,
    radius: float,
    step: int,
    clearance: Array,
    points: Array,
) -> None:
    """Fill one step of `clearance` and `points`, for `WIDTH` samples at a time."""
    for first in range(0, path.shape[2], WIDTH):
        x0 = load(path, (step, axes[0], first))
        y0 = load(path, (step, axes[1], first))
        x1 = load(path, (step + 1, axes[0], first))
        y1 = load(path, (step + 1, axes[1], first))
        dx = x1 - x0
        dy = y1 - y0
        inverse = 1 / (dx * dx + dy * dy + _TINY)
        best = broadcast(np.inf)
        to_x = to_y = broadcast(0)
        for disc in range(len(centres)):
            x = centres[disc, 0] - x0
            y = centres[disc, 1] - y0
            fraction = min(max((x * dx + y * dy) * inverse, 0), 1)
            x = x - fraction * dx
            y = y - fraction * dy
            square = x * x + y * y
            to_x = where(square < best, x, to_x)
            to_y = where(square < best, y, to_y)
            best = min(square, best)
        distance = math.sqrt(best)
        to_rim = max(distance - radius, 0) / (distance + _TINY)
        store(clearance, (step, first), distance - radius)
        store(points, (step, 0, first), x1 + to_rim * to_x)
        store(points, (step, 1, first), y1 + to_rim * to_y)


@threaded_kernel
def _encounters(path: Array, axes: Array, centres: Array, radius: float) -> tuple[Array, Array]:
    steps = len(path) - 1
    samples = path.shape[2]
    clearance = aligned((steps, samples))
    points = aligned((steps, 2, samples))
    for step in prange(steps):
        _encounter(path, axes, centres, radius, int(np.int64(step)), clearance, points)
    return clearance, points
