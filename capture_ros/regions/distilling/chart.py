"""A chart of a planar space's walls, found with `locate`. A maze has too many for a network.

Each cell of a grid holds four lines: the tangents of the nearest walls that face +x, +y, -x and -y.
So every place in a maze looks like a place in a box. Lengths here count in cells.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.regions.space import INFEASIBLE, Space

CELLS = 160  # along each side
_MARGIN = 0.15  # of the visited range
_HALVINGS = 20
_BESIDE = 0.05  # how far along a wall its direction is taken
_SLACK = 1.0  # by which a cell's centre may be behind a tangent, or to one side of it
_FAR = 1000.0


class Chart(NamedTuple):
    """The `lines` (CELLS, CELLS, 4, 3) of a grid from a `corner` (2,), with cells of a `size` (2,).

    A line's gap is its first two numbers times a configuration, plus the third. `boundary` (2, n)
    holds the points that they were drawn through, and `facing` (n,) which line each is on.
    """

    lines: Array
    corner: Array
    size: Array
    boundary: Array
    facing: Array


def bisected(is_sunk: Callable[[Array], Array], inside: Array, outside: Array, times: int) -> Array:
    """The boundary (c, n) between points `inside` a wall and `outside`, halving so many `times`.

    `is_sunk` says which (n,) of some points (c, n) are in a wall.
    """
    for _ in range(times):
        middle = (inside + outside) / 2
        is_inside = is_sunk(middle)
        inside = np.where(is_inside, middle, inside)
        outside = np.where(is_inside, outside, middle)
    return outside


def charted(space: Space, visited: Array) -> Chart | None:
    """The chart of `space` around the `visited` points (2, n); None if it has no wall there."""
    span = np.ptp(visited, axis=1, keepdims=True)
    if not span.all():
        return None
    corner = visited.min(axis=1, keepdims=True) - _MARGIN * span
    size = (1 + 2 * _MARGIN) * span / CELLS

    def is_sunk(cells: Array) -> Array:
        return np.asarray(space.locate((corner + size * cells).T).kinds == INFEASIBLE)

    centres = np.indices((CELLS, CELLS)).reshape(2, -1) + 0.5
    sunk = is_sunk(centres)
    points, normals = _tangents(is_sunk, sunk.reshape(CELLS, CELLS))
    if not points.size:
        return None
    boundary = space.locate((corner + size * points).T).points.T  # without the space's tolerance
    facing = np.rint(np.arctan2(normals[1], normals[0]) / (np.pi / 2)).astype(int) % 4
    lines = _lines(centres, sunk, (boundary - corner) / size, normals, facing)
    lines[..., :2] /= size.T
    lines[..., 2] -= lines[..., :2] @ corner[:, 0]
    return Chart(lines.reshape(CELLS, CELLS, 4, 3), corner[:, 0], size[:, 0], boundary, facing)


def _tangents(is_sunk: Callable[[Array], Array], sunk: Array) -> tuple[Array, Array]:
    """Points and unit normals (2, n) of the walls, between neighbours in the grid `sunk`."""
    ends = []
    for axis in range(2):
        step = np.eye(2, dtype=int)[:, [axis]]
        first = np.array(np.nonzero(np.diff(sunk, axis=axis)))
        is_first_inside = sunk[first[0], first[1]]
        ends.append([first + step * ~is_first_inside, first + step * is_first_inside])
    inside, outside = np.concatenate(ends, axis=2) + 0.5
    if not inside.size:
        return inside, inside
    across = outside - inside
    beside = _BESIDE * np.array([-across[1], across[0]])
    crosses = is_sunk(inside + beside) & ~is_sunk(outside + beside)
    points = bisected(is_sunk, inside, outside, _HALVINGS)
    along = bisected(is_sunk, inside + beside, outside + beside, _HALVINGS) - points
    normals = np.array([along[1], -along[0]]) / np.hypot(*along)
    return points[:, crosses], normals[:, crosses]


def _lines(centres: Array, sunk: Array, points: Array, normals: Array, facing: Array) -> Array:
    """The four lines (cells, 4, 3) of each of the `centres`; far away where it faces no wall."""
    from scipy.spatial import KDTree

    depths = sunk * KDTree(points.T).query(centres.T)[0]
    lines = np.zeros((len(sunk), 4, 3))
    lines[..., 2] = _FAR
    for side in np.unique(facing):
        own = np.flatnonzero(facing == side)
        distances, nearest = KDTree(points.T[own]).query(centres.T)
        point, normal = points[:, own[nearest]], normals[:, own[nearest]]
        gaps = (normal * (centres - point)).sum(axis=0)
        is_opposite = distances**2 - gaps**2 < (_SLACK + depths + 0.3 * np.abs(gaps)) ** 2
        # Deep in one wall, only the nearest way out counts.
        kept = is_opposite & (gaps > -_SLACK - depths)
        lines[kept, side] = np.vstack([normal, -(normal * point).sum(axis=0)]).T[kept]
    return lines
