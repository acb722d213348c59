"""Round hazards in a planar configuration space."""

import math

import numpy as np
from numba import prange
from numpy.typing import ArrayLike

from capture_ros.arrays import Array, kernel, threaded_kernel
from capture_ros.lanes import WIDTH, aligned, load, spread, store, where
from capture_ros.planning.problem import Encounter
from capture_ros.regions.forecast import Forecast

_TINY = 1e-18


class Discs:
    """Discs of one `radius` around `centres` (p, 2), at least one, in this kind of stratum."""

    def __init__(self, centres: ArrayLike, radius: float, kind: int = 0) -> None:
        self.centres = np.asarray(centres, dtype=np.float32).reshape(-1, 2)
        self.radius, self.kind = radius, kind

    def __call__(self, forecast: Forecast) -> Encounter:
        """Measure along each step's chord, so that a fast rollout cannot jump a disc."""
        path = np.ascontiguousarray(forecast.path, dtype=np.float32)
        found = _encounters(path, forecast.system.axes, self.centres, float(self.radius))
        return Encounter(*found, self.kind)


@kernel
def _encounter(
    path: Array, axes: Array, centres: Array, radius: float, step: int, gaps: Array, points: Array
) -> None:
    for first in range(0, path.shape[2], WIDTH):
        x0, y0 = load(path, (step, axes[0], first)), load(path, (step, axes[1], first))
        x1, y1 = load(path, (step + 1, axes[0], first)), load(path, (step + 1, axes[1], first))
        dx, dy = x1 - x0, y1 - y0
        inverse = 1 / (dx * dx + dy * dy + _TINY)
        best, to_x, to_y = spread(np.inf), spread(0), spread(0)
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
