"""The sizes of regions, from points that are drawn in boxes around them."""

from itertools import count, islice

import numpy as np

from capture_ros.arrays import Array
from capture_ros.regions.batch import RegionBatch
from capture_ros.regions.bounds import reach_boxes
from capture_ros.regions.pose import turned
from capture_ros.regions.space import INFEASIBLE

_POINTS = 64


def _halton(size: int) -> Array:
    """Halton's first points (64, size), which fill the unit cube evenly. SciPy's load slowly."""
    primes = (n for n in count(2) if all(n % divisor for divisor in range(2, n)))
    bases = np.array([*islice(primes, size)], float)
    places = bases ** np.arange(_POINTS.bit_length())[:, None, None]
    digits = np.arange(_POINTS)[:, None] // places % bases
    return (digits / (places * bases)).sum(axis=0)


def volumes(batch: RegionBatch, step: int, rng: np.random.Generator) -> Array:
    """Estimates (n,) of the volumes of the regions of a `batch` at one `step`, from 0.

    They are in the product of the configuration's units, and infinite for an open region. `rng`
    shifts each region's points, so that the estimates have no bias.
    """
    forecast = batch.forecast
    system = forecast.system
    scales = batch.scales[step]
    thresholds = batch.thresholds[step]
    k = batch.calibration.k
    clouds = forecast.particles[step : step + 1].copy()
    if system.plane:  # a box along the region's own axes is far tighter
        pair = system.axes[[*system.plane]]
        x, y = clouds[0, pair] - forecast.starts[pair, None]
        clouds[0, pair] = turned(x, y, -batch.headings[step])
        is_angle = system.is_angle[system.axes]
        boxes = reach_boxes(clouds[0, system.axes].T, scales.T, is_angle, k, thresholds.T)
        lower, upper = boxes[0].min(axis=0), boxes[1].max(axis=0)
    else:
        lower, upper = batch.bounds(step)
    sides = np.nan_to_num(upper - lower, posinf=np.inf)
    is_open = np.isinf(sides).any(axis=1)
    sides[is_open] = 0
    lower = np.nan_to_num(lower, neginf=0)
    shifts = rng.random(sides.shape)
    hits = np.zeros(len(sides))
    for draw in _halton(sides.shape[1]):
        shares = draw + shifts
        points = (lower + sides * (shares - (shares >= 1))).T
        world = points.copy()
        if system.plane:
            x, y = system.plane
            world[[x, y]] = turned(points[x], points[y], batch.headings[step])
            world[[x, y]] += forecast.starts[pair]
        kinds, projected = system.space.locate(world.T)
        targets = np.ascontiguousarray(points if system.plane else projected.T, clouds.dtype)
        scores = system.score(clouds, scales[None], k, targets[None])[0]
        hits += (kinds != INFEASIBLE) & (scores <= thresholds[kinds, np.arange(len(kinds))])
    return np.where(is_open, np.inf, sides.prod(axis=1) * hits / _POINTS)
