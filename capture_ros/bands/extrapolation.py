"""Carrying on the runs that a simulator or a log ends at success.

A robot does not freeze on reaching its goal: it may coast, swing or overshoot.
"""

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.trajectories.black_box import BlackBox

_LAST_STEPS = 6
_FURTHEST = 1e6  # times the spread of the last steps


def carry_on(black_box: BlackBox, paths: Array, known: Array, stopped: Array) -> None:
    """Fill the `stopped` (k,) among `paths` (n, T, d) beyond their `known` (n,) rows, in place.

    They follow an affine fit of their own last steps, and what that fit leaves unexplained. With
    too few such steps they become NaN.
    """
    rows = known[stopped, None] - 1 - np.arange(1, _LAST_STEPS + 1)
    runs, rows = np.broadcast_to(stopped[:, None], rows.shape)[rows >= 0], rows[rows >= 0]
    size = paths.shape[2]
    if len(rows) < 2 * (size + 1):
        paths[stopped, -1] = np.nan
        return
    ends = paths[stopped, known[stopped] - 1]
    before, after = (black_box.difference(paths[runs, at], ends[:1]) for at in (rows, rows + 1))
    centre, unit = before.mean(axis=0), before.std(axis=0) + 1e-9

    def inputs(offsets: Array) -> Array:
        return np.column_stack([(offsets - centre) / unit, np.ones(len(offsets))])

    gains = np.linalg.lstsq(inputs(before), after - before, rcond=1e-4)[0]
    unexplained = after - before - inputs(before) @ gains
    signs = np.ones_like(ends)
    for axes in black_box.spec.quaternion_axes:
        signs[:, axes] = np.where(ends[:, axes] @ ends[0, axes] < 0, -1, 1)[:, None]
    offsets, moved = black_box.difference(ends, ends[:1]), np.zeros_like(ends)
    rng = np.random.default_rng(0)
    for row in range(known[stopped].min(), paths.shape[1]):
        going = known[stopped] <= row
        step = inputs(offsets[going] + moved[going]) @ gains + rng.choice(unexplained, going.sum())
        moved[going] = (moved[going] + step).clip(-_FURTHEST * unit, _FURTHEST * unit)
        paths[stopped[going], row] = (ends + signs * moved)[going]


def doubt(black_box: BlackBox, means: Array) -> Array:
    """How far (n, T, d) off `means` may be, once they were carried on: as far as they then moved.

    So a band holds a robot that stands still from its success on, and one that goes twice as far.
    """
    count, _, size = means.shape
    met = black_box.meets(
        "success", black_box.normalised(wrap(means, black_box.spec.is_angle)).reshape(-1, size)
    )
    after = np.logical_or.accumulate(met.reshape(count, -1), axis=1)
    arrivals = means[np.arange(count), after.argmax(axis=1)]
    return np.maximum.accumulate(np.abs(means - arrivals[:, None]) * after[..., None], axis=1)
