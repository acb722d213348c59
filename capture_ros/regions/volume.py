"""The sizes of regions, from points that are drawn in boxes around them."""

import numpy as np

from capture_ros.arrays import Array
from capture_ros.regions.batch import RegionBatch
from capture_ros.regions.bounds import reach_boxes
from capture_ros.regions.pose import turned
from capture_ros.regions.space import INFEASIBLE

_POINTS = 64


def volumes(batch: RegionBatch, step: int, rng: np.random.Generator) -> Array:
    """Estimates (n,) of the volumes of the regions of a `batch` at one `step`, from 0.

    They are in the product of the configuration's units, and infinite for an open region. `rng`
    shifts each region's points, so that the estimates have no bias.
    """
    from scipy.stats import qmc

    forecast = batch.forecast
    system = forecast.system
    scales = batch.scales[step]
    thresholds = batch.thresholds[step]
    k = batch.calibration.k
    clouds = forecast.aligned(batch.headings)[step : step + 1]
    if system.plane:  # a box along the region's own axes is far tighter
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
    for draw in qmc.Halton(sides.shape[1], scramble=False).random(_POINTS):
        points = (lower + sides * ((draw + shifts) % 1)).T
        world = points.copy()
        if system.plane:
            x, y = system.plane
            world[[x, y]] = turned(points[x], points[y], batch.headings[step])
            world[[x, y]] += forecast.starts[system.axes[[x, y]]]
        kinds, projected = system.space.locate(world.T)
        targets = np.ascontiguousarray(points if system.plane else projected.T, clouds.dtype)
        scores = system.score(clouds, scales[None], k, targets[None])[0]
        hits += (kinds != INFEASIBLE) & (scores <= thresholds[kinds, np.arange(len(kinds))])
    return np.where(is_open, np.inf, sides.prod(axis=1) * hits / _POINTS)
