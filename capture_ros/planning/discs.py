"""Round hazards in a planar configuration space."""

import numpy as np
from numba import prange
from numpy.typing import ArrayLike

from capture_ros.arrays import Array, kernel, threaded_kernel
from capture_ros.planning.problem import Encounter
from capture_ros.regions.forecast import Forecast


class Discs:
    """Discs of one `radius` around `centres` (p, 2), at least one, in this kind of stratum."""

    def __init__(self, centres: ArrayLike, radius: float, kind: int = 0) -> None:
        self.centres = np.asarray(centres, dtype=np.float32).reshape(-1, 2)
        self.radius, self.kind = radius, kind

    def __call__(self, forecast: Forecast) -> Encounter:
        """Measure along each step's chord, so that a fast rollout cannot jump a disc."""
        path = forecast.path.astype(np.float32, copy=False)
        found = _encounters(path, forecast.system.axes, self.centres, float(self.radius))
        return Encounter(*found, self.kind)


@kernel
def _encounter(
    before: Array, after: Array, axes: Array, centres: Array, radius: float, gap: Array, out: Array
) -> None:
    x0, y0, x1, y1 = before[axes[0]], before[axes[1]], after[axes[0]], after[axes[1]]
    zero, one, tiny = np.float32(0), np.float32(1), np.float32(1e-18)
    samples = len(gap)
    work = np.empty((6, samples), np.float32)
    dx, dy, inverse, best, to_x, to_y = work[0], work[1], work[2], work[3], work[4], work[5]
    for i in range(samples):
        dx[i], dy[i] = x1[i] - x0[i], y1[i] - y0[i]
        inverse[i] = one / (dx[i] * dx[i] + dy[i] * dy[i] + tiny)
    best[:], to_x[:], to_y[:] = np.inf, 0, 0
    for disc in range(len(centres)):
        cx, cy = centres[disc, 0], centres[disc, 1]
        for i in range(samples):
            x, y = cx - x0[i], cy - y0[i]
            share = min(max((x * dx[i] + y * dy[i]) * inverse[i], zero), one)
            x, y = x - share * dx[i], y - share * dy[i]
            square, held, held_x, held_y = x * x + y * y, best[i], to_x[i], to_y[i]
            to_x[i] = x if square < held else held_x
            to_y[i] = y if square < held else held_y
            best[i] = min(square, held)
    for i in range(samples):
        distance = np.sqrt(best[i])
        gap[i] = distance - radius
        share = max(gap[i], zero) / (distance + tiny)
        out[0, i], out[1, i] = x1[i] + share * to_x[i], y1[i] + share * to_y[i]


@threaded_kernel
def _encounters(path: Array, axes: Array, centres: Array, radius: float) -> tuple[Array, Array]:
    steps, samples = len(path) - 1, path.shape[2]
    gaps, points = np.empty((steps, samples), np.float32), np.empty((steps, 2, samples), np.float32)
    for step in prange(steps):
        _encounter(path[step], path[step + 1], axes, centres, radius, gaps[step], points[step])
    return gaps, points
