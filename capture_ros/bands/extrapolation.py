"""Extrapolating the runs that a simulator or a log ends at success.

A robot does not freeze on reaching its goal: it may coast, swing or overshoot.
"""

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.trajectories.black_box import BlackBox

_LAST_STEPS = 6
_MAX_TRAVEL = 1e6  # times the spread of the last steps


def extrapolate(black_box: BlackBox, paths: Array, lengths: Array, chosen: Array) -> None:
    """Fill in some runs up to the horizon, in place.

    They follow an affine fit of their own last steps, with its residuals drawn as noise. With too
    few such steps, their last rows become NaN.

    Args:
        black_box: Tells which states are angles and quaternions.
        paths: n runs (n, T, d), with angles unwrapped.
        lengths: How many rows (n,) of each were seen.
        chosen: The indices (k,) of those to fill in.
    """
    seen = lengths[chosen]
    _, times, size = paths.shape
    last_rows = seen[:, None] - 2 - np.arange(_LAST_STEPS)
    runs = chosen[np.nonzero(last_rows >= 0)[0]]
    rows = last_rows[last_rows >= 0]
    if len(rows) < 2 * (size + 1):
        paths[chosen, -1] = np.nan
        return
    ends = paths[chosen, seen - 1]
    origin = ends[0]
    before = black_box.difference(paths[runs, rows], origin)
    steps = black_box.difference(paths[runs, rows + 1], origin) - before
    centre = before.mean(axis=0)
    unit = before.std(axis=0) + 1e-9

    def regressors(offsets: Array) -> Array:
        return np.column_stack([(offsets - centre) / unit, np.ones(len(offsets))])

    gains = np.linalg.lstsq(regressors(before), steps, rcond=1e-4)[0]
    residuals = steps - regressors(before) @ gains
    signs = np.ones_like(ends)  # the fit is on the side of each quaternion that the origin has
    for axes in black_box.spec.quaternion_axes:
        signs[:, axes] = np.where(ends[:, axes] @ origin[axes] < 0, -1, 1)[:, None]
    offsets = black_box.difference(ends, origin)
    travel = np.zeros_like(ends)
    limit = _MAX_TRAVEL * unit
    rng = np.random.default_rng(0)
    for row in range(seen.min(), times):
        ended = seen <= row
        step = regressors((offsets + travel)[ended]) @ gains + rng.choice(residuals, ended.sum())
        travel[ended] = (travel[ended] + step).clip(-limit, limit)
        paths[chosen[ended], row] = (ends + signs * travel)[ended]


def extrapolation_margin(black_box: BlackBox, means: Array) -> Array:
    """How far (n, T, d) each of `means` (n, T, d) has moved since it met the `black_box`'s success.

    A band that is widened by this holds a robot that stands still from its success on, and one that
    goes twice as far.
    """
    count, _, size = means.shape
    states = black_box.normalised(wrap(means, black_box.spec.is_angle)).reshape(-1, size)
    succeeded = black_box.meets("success", states).reshape(count, -1)
    has_arrived = np.logical_or.accumulate(succeeded, axis=1)
    arrivals = means[np.arange(count), has_arrived.argmax(axis=1)]
    travel = np.abs(means - arrivals[:, None]) * has_arrived[..., None]
    return np.maximum.accumulate(travel, axis=1)
