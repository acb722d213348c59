"""Putting particles exactly into a space, from where its learned walls left them."""

import numpy as np

from capture_ros.arrays import Array, single
from capture_ros.regions.distilling.walls import Walls, measured
from capture_ros.regions.space import INFEASIBLE, Space

_TRIES = 10
_FIRST_SHIFT = 1 / 8  # of the doubt; each later one is twice as far


def settle(
    space: Space, walls: Walls, doubt: float, points: Array, gaps: Array, refuge: Array
) -> Array:
    """Feasible `points` (n, c), on a stratum wherever they touch or were pressed against a wall.

    Each try is one call of `locate`, on all the points that are still unsettled.

    Args:
        space: The true space.
        walls: What was learned of it.
        doubt: How far the learned gaps may be out.
        points: Configurations that the `walls` allow.
        gaps: (n,). The least gap of each, which is negative if it was pushed out of a wall.
        refuge: (n, c). Where each goes if nothing near it is feasible.
    """
    kinds, projected = space.locate(points)
    settled = np.where(kinds[:, None] > 0, projected, points)
    rows = np.flatnonzero((kinds == INFEASIBLE) | ((kinds == 0) & (gaps < 0)))
    points = points[rows]
    is_inside = kinds[rows] == INFEASIBLE
    settled[rows[is_inside]] = refuge[rows[is_inside]]
    all_gaps, _, pushes = measured(walls, single(points.T))
    outwards = pushes[all_gaps.argmin(axis=0), :, np.arange(len(rows))]
    # Along `outwards`, the boundary lies between a shift that is `sunk` and one that is `clear`.
    sunk = np.where(is_inside, 0, -np.inf)
    clear = np.where(is_inside, np.inf, 0)
    for attempt in range(_TRIES):
        if not len(rows):
            break
        furthest = doubt * _FIRST_SHIFT * 2 ** min(attempt, _TRIES // 2)
        shifts = ((sunk + clear) / 2).clip(-furthest, furthest)
        tried = points + shifts[:, None] * outwards
        kinds, projected = space.locate(tried)
        is_inside = kinds == INFEASIBLE
        sunk = np.where(is_inside, shifts, sunk)
        clear = np.where(is_inside, clear, shifts)
        is_better = (kinds > 0) | ((kinds == 0) & np.isfinite(sunk))
        settled[rows[is_better]] = np.where(kinds[:, None] > 0, projected, tried)[is_better]
        left = np.flatnonzero(kinds <= 0)
        rows, points, outwards, sunk, clear = (
            values[left] for values in (rows, points, outwards, sunk, clear)
        )
    return settled
