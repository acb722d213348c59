"""Round hazards, in a configuration space of any dimension."""

import math

import numpy as np
from numba import prange
from numpy.typing import ArrayLike

from capture_ros.arrays import LARGEST, Array, kernel, threaded_kernel
from capture_ros.errors import InputError
from capture_ros.lanes import WIDTH, aligned, broadcast, load, store, where
from capture_ros.planning.convex import Convex
from capture_ros.planning.problem import Encounter
from capture_ros.planning.solids import Solids
from capture_ros.regions.forecast import Forecast
from capture_ros.regions.system import System

_TINY = 1e-18
_NEAR_ORIGIN = 10.0  # within which single precision places a disc to a micrometre


class Discs(Solids):
    """Discs or balls of one `radius` around `centres` (p, w), at least one.

    A centre has a value for each configuration name; or for each name in the task's `position`;
    or for each configuration name that is not an angle. A flat list is one centre, unless the
    configuration is a line. `kind` confines them to one kind of stratum.
    """

    def __init__(self, centres: ArrayLike, radius: float, kind: int | None = None) -> None:
        try:
            self.centres = np.array(centres, np.float64, ndmin=2)
            self.radius, self.kind = float(radius), kind
        except (TypeError, ValueError) as error:
            raise InputError(f"discs take centres (p, w) and one radius: {error}") from error
        if self.centres.ndim > 2 or not self.centres.shape[1]:
            raise InputError(f"discs' centres have the shape {self.centres.shape}; give (p, w)")
        if not ((np.abs(self.centres) < LARGEST).all() and 0 <= self.radius < LARGEST):
            raise InputError("discs need finite centres, and a finite radius of 0 or more")
        self._flat = np.ndim(centres) < 2
        self._singles = self.centres.astype(np.float32)
        self._planar = (
            self.centres.shape[1] == 2 and np.abs(self.centres).max(initial=0) < _NEAR_ORIGIN
        )

    def shapes(self, system: System) -> Convex:
        """Each reaches without end along the configuration names that its centre leaves out."""
        spec, names = system.spec, system.spec.configuration
        centres = self.centres.T if self._flat and len(names) == 1 else self.centres
        count, width = centres.shape
        lengths = tuple(name for name in names if name not in spec.angles)
        for own in (names, system.constraints.position, lengths):
            if len(own) == width and set(own) <= set(names):
                break
        else:
            raise InputError(
                f"discs' centres have {width} values each; give a row of {len(names)} for each "
                f"disc: {list(names)}"
            )
        lower, upper = np.full((count, len(names)), -np.inf), np.full((count, len(names)), np.inf)
        axes = [names.index(name) for name in own]
        lower[:, axes] = upper[:, axes] = centres
        return Convex(lower, upper, np.zeros(lower.shape), np.full(count, self.radius))

    def __call__(self, forecast: Forecast) -> Encounter:
        """How close each rollout comes. A plane with no angles has a quicker kernel."""
        system = forecast.system
        if not (self._planar and system.is_plane):
            return super().__call__(forecast)
        path = np.ascontiguousarray(forecast.path, dtype=np.float32)
        found = _encounters(path, system.axes, self._singles, self.radius)
        return Encounter(*found, self.kind or 0)


@kernel
def _encounter(
    path: Array, axes: Array, centres: Array, radius: float, step: int, gaps: Array, points: Array
) -> None:
    for first in range(0, path.shape[2], WIDTH):
        x0, y0 = load(path, (step, axes[0], first)), load(path, (step, axes[1], first))
        x1, y1 = load(path, (step + 1, axes[0], first)), load(path, (step + 1, axes[1], first))
        dx, dy = x1 - x0, y1 - y0
        inverse = 1 / (dx * dx + dy * dy + _TINY)
        best, to_x, to_y = broadcast(np.inf), broadcast(0), broadcast(0)
        for disc in range(len(centres)):
            cx, cy = centres[disc, 0], centres[disc, 1]
            x, y = cx - x0, cy - y0
            share = min(max((x * dx + y * dy) * inverse, 0), 1)
            x, y = x - share * dx, y - share * dy
            square = x * x + y * y
            to_x, to_y = where(square < best, x, to_x), where(square < best, y, to_y)
            best = min(square, best)
        distance = math.sqrt(best)
        share = max(distance - radius, 0) / (distance + _TINY)
        store(gaps, (step, first), distance - radius)
        store(points, (step, 0, first), x1 + share * to_x)
        store(points, (step, 1, first), y1 + share * to_y)


@threaded_kernel
def _encounters(path: Array, axes: Array, centres: Array, radius: float) -> tuple[Array, Array]:
    steps, samples = len(path) - 1, path.shape[2]
    gaps, points = aligned((steps, samples)), aligned((steps, 2, samples))
    for step in prange(steps):
        _encounter(path, axes, centres, radius, int(np.int64(step)), gaps, points)
    return gaps, points
