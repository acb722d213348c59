"""When a tube may meet the task's `failure` criterion.

The criterion is a black box, so it is asked about points of the tube: the middle, the faces,
corners, and some within. Calibration counts a failure that these do not find as a miss.
"""

from functools import lru_cache
from itertools import product

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.bands.tube import endpoint_max
from capture_ros.trajectories.black_box import BlackBox

_MAX_CORNERS = 16
_INNER_POINTS = 12
_NUMBERS_AT_ONCE = 2_000_000


def failure_rows(black_box: BlackBox, mean: Array, tube: Array) -> Array:
    """The first of T rows (n,) at which each of n tubes may fail, or else T.

    Args:
        black_box: Gives the criterion. Without one, nothing fails.
        mean: The tubes' middles (n, T, d), relative to the setpoint.
        tube: Their half-widths (n, T - 1, d) between rows. An infinite tube is not asked about.
    """
    count, rows, size = mean.shape
    first = np.full(count, rows)
    if not black_box.spec.failure:
        return first
    probes = _probes(rows, size)
    half_widths = np.hstack([tube[:, :1], endpoint_max(tube), tube[:, -1:]])
    bounded = np.flatnonzero(np.isfinite(tube[:, 0, 0]))
    at_once = max(1, _NUMBERS_AT_ONCE // probes.size)
    for begin in range(0, len(bounded), at_once):
        chunk = bounded[begin : begin + at_once]
        points = (mean[chunk, :, None] + half_widths[chunk, :, None] * probes).reshape(-1, size)
        for axis in np.flatnonzero(black_box.spec.is_angle):
            points[:, axis] = wrap(points[:, axis], np.array(True))
        with np.errstate(all="ignore"):
            failed = black_box.has_failed(black_box.normalised(points))
        met = np.logical_or.reduce(failed.reshape(len(chunk), rows, -1), axis=2)
        first[chunk] = np.where(met.any(axis=1), met.argmax(axis=1), rows)
    return first


@lru_cache(maxsize=4)
def _probes(rows: int, size: int) -> Array:
    """Points (rows, p, size) of the box ±1. Those drawn at random differ from row to row."""
    rng = np.random.default_rng(0)
    middle_and_faces = np.vstack([np.zeros(size), np.eye(size), -np.eye(size)])
    if 2**size <= _MAX_CORNERS:
        corners = np.tile([*product((-1.0, 1.0), repeat=size)], (rows, 1, 1))
    else:
        corners = rng.choice((-1.0, 1.0), (rows, _MAX_CORNERS, size))
    inner = rng.uniform(-1, 1, (rows, _INNER_POINTS, size))
    return np.hstack([np.tile(middle_and_faces, (rows, 1, 1)), corners, inner])
