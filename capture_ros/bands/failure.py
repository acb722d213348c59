"""When a tube may meet the task's `failure` criterion.

The criterion is a black box, so it is asked about points of the tube: the middle, the faces,
corners, and some within. Calibration counts a failure that these do not find as a miss.
"""

from functools import lru_cache
from itertools import product

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.bands.tube import larger_end
from capture_ros.trajectories.black_box import BlackBox

_CORNERS, _WITHIN = 16, 12
_NUMBERS_AT_ONCE = 2_000_000


@lru_cache(maxsize=4)
def _probes(rows: int, size: int) -> Array:
    """Points (rows, p, d) of the box ±1. Those drawn at random differ from row to row."""
    rng = np.random.default_rng(0)
    fixed = np.vstack([np.zeros(size), np.eye(size), -np.eye(size)])
    if 2**size <= _CORNERS:
        corners = np.tile([*product((-1.0, 1.0), repeat=size)], (rows, 1, 1))
    else:
        corners = rng.choice((-1.0, 1.0), (rows, _CORNERS, size))
    within = rng.uniform(-1, 1, (rows, _WITHIN, size))
    return np.concatenate([np.tile(fixed, (rows, 1, 1)), corners, within], axis=1)


def failure_rows(black_box: BlackBox, mean: Array, tube: Array) -> Array:
    """The first row (n,) at which each `tube` (n, T - 1, d) around a `mean` may fail, or else T.

    An unbounded tube is not asked about.
    """
    count, rows, size = mean.shape
    first = np.full(count, rows)
    if not black_box.spec.failure:
        return first
    probes = _probes(rows, size)
    halves = np.concatenate([tube[:, :1], larger_end(tube), tube[:, -1:]], axis=1)
    bounded = np.flatnonzero(np.isfinite(tube[:, 0, 0]))
    step = max(1, _NUMBERS_AT_ONCE // probes.size)
    for some in (bounded[at : at + step] for at in range(0, len(bounded), step)):
        points = (mean[some, :, None] + halves[some, :, None] * probes).reshape(-1, size)
        for axis in np.flatnonzero(black_box.spec.is_angle):
            points[:, axis] = wrap(points[:, axis], np.ones(1, bool))
        with np.errstate(all="ignore"):
            failed = black_box.has_failed(black_box.normalised(points))
        met = np.logical_or.reduce(failed.reshape(len(some), rows, -1), axis=2)
        first[some] = np.where(met.any(axis=1), met.argmax(axis=1), rows)
    return first
