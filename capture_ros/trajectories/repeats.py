"""Telling starts that were run again from starts that were drawn afresh.

A robot is never placed twice on the very same spot. So repeats are starts that lie much closer
together than chance would put them.
"""

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.trajectories.spec import ClosedLoopSpec

_RADII = 0.1 * 2.0 ** np.arange(-20, 0.5, 0.5)  # as shares of each state's range
_SEPARATION = 3  # times the radius, between neighbouring groups
_FIRST_LEVEL = 1e-5  # of the test for any repeats
_LATER_LEVEL = 0.02  # once some are repeats, more need less evidence


def group_repeats(spec: ClosedLoopSpec, paths: list[Array], min_groups: int) -> Array:
    """For each of n paths, the index (n,) of the first one with the same start.

    Args:
        spec: Says which of the d states are angles and quaternions.
        paths: Trajectories (T, d).
        min_groups: Starts in fewer tight groups than this are draws from those, and not repeats.
    """
    if len(paths) < 2:
        return np.arange(len(paths))
    from scipy.spatial import KDTree
    from scipy.special import pdtrc

    points = _embedded_starts(spec, paths)
    # Starts may lie on a surface, so no more than two dimensions are counted on.
    dimensions = int(np.clip((np.ptp(points, axis=0) > 0.1).sum(), 1, 2))
    tree = KDTree(points)
    nearest = tree.query(points, k=2)[0][:, 1]

    def groups_within(radius: float) -> Array:
        groups = np.where(nearest > radius, np.arange(len(points)), -1)
        for index in np.flatnonzero(groups < 0):
            if groups[index] < 0:
                near = np.array(tree.query_ball_point(points[index], radius))
                groups[near[groups[near] < 0]] = index
        return groups

    best = groups_within(1e-12)
    level = _FIRST_LEVEL
    for radius in _RADII[nearest.min() <= _RADII]:
        groups = groups_within(radius)
        firsts = points[np.unique(groups)]
        joined = len(np.unique(best)) - len(firsts)
        if joined <= 0 or len(firsts) < min_groups:
            continue
        spacing = np.median(KDTree(firsts).query(firsts, k=2)[0][:, 1])
        by_chance = len(firsts) / 2 * (radius / spacing) ** dimensions
        if spacing > _SEPARATION * radius and pdtrc(joined - 1, by_chance) < level:
            best = groups
            level = _LATER_LEVEL
    return best


def _embedded_starts(spec: ClosedLoopSpec, paths: list[Array]) -> Array:
    """The starts (n, ·) in units of their range, with no seam in an angle or a quaternion."""
    starts = np.array([path[0] for path in paths])
    offsets = wrap(starts - starts[0], spec.is_angle)
    travel = np.median([np.ptp(wrap(path - path[0], spec.is_angle), axis=0) for path in paths], 0)
    ranges = np.maximum(np.maximum(np.ptp(offsets, axis=0), travel), 1e-9)
    is_linear = ~spec.is_angle & ~spec.in_quaternion
    parts = [offsets[:, is_linear] / ranges[is_linear]]
    parts += [turn(offsets[:, spec.is_angle]) / ranges[spec.is_angle] for turn in (np.cos, np.sin)]
    for axes in spec.quaternion_axes:
        products = starts[:, axes, None] * starts[:, None, axes]
        parts.append(products.reshape(len(starts), -1) / (2 * ranges[axes].max()))
    return np.hstack(parts)
