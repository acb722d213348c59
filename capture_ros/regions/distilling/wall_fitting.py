"""Learning a space's walls: from its own gaps, or else from where `locate` finds them."""

import time
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array, single
from capture_ros.regions.box import BoxSpace
from capture_ros.regions.distilling.chart import Chart, bisected, charted
from capture_ros.regions.distilling.network import (
    Encoding,
    Network,
    Slopes,
    deviations,
    encoded,
    robust_slopes,
)
from capture_ros.regions.distilling.walls import Walls, measured
from capture_ros.regions.space import INFEASIBLE, Space
from capture_ros.regions.system import System

_POINTS = 30_000
_BOUNDARY_POINTS = 4000
_HALVINGS = 14
_SCATTERS = (0.02, 0.1, 0.3, 0.6)  # standard deviations of the configuration
_MAX_WALLS = 12  # with more, the rarest are taken as one
_CHART_ERROR = 0.01  # cells
_MIN_TOUCHES = 10
_WIDTH = 32
_BATCH = 256
_NUDGE = 3e-3  # standard deviations
_QUICK = 2.5e-6  # s for each point, in which NumPy or a kernel can locate, and Python cannot


class FittedWalls(NamedTuple):
    """The `walls`, the gap within which a state is in `touch`, and a `StandIn`'s `doubt`."""

    walls: Walls
    touch: float = 0.0
    doubt: float = 0.0


def fit_walls(
    system: System, visited: Array, iterations: int, rng: np.random.Generator
) -> FittedWalls:
    """The walls of `system` near the feasible configurations `visited` (c, n).

    A network is trained for so many `iterations`, with `rng`. `mobility` and `reach` are left at 1.
    """
    space = system.space
    scale = deviations(visited)
    if isinstance(space, BoxSpace):
        return FittedWalls(_faces(space, scale), 2 * space.tolerance)
    points = _scattered(visited, scale, _POINTS, rng)
    is_angle = system.is_angle[system.axes]
    gaps = space.gaps(points.T)
    if gaps is None and system.is_plane and (chart := charted(space, visited)):
        return _of_chart(space, chart)
    if gaps is None:
        points, gaps = _searched(space, points, visited, scale, rng)
    else:
        points, gaps = _near_contact(space, points, gaps.T, scale, rng)
    if not len(gaps):
        return FittedWalls(_faces(BoxSpace.free(len(scale)), scale))
    encoding = Encoding.fit(points, np.flatnonzero(~is_angle), np.flatnonzero(is_angle))
    network = _trained(encoded(encoding, single(points)), gaps, iterations, rng)
    return _levelled(space, _walls(encoding, network, scale), points, gaps)


def _walls(encoding: Encoding, network: Network, scale: Array) -> Walls:
    reach = np.ones(len(network.last), np.float32)
    chart = single(np.empty((0, 0, len(reach), 3)))
    return Walls(
        encoding, network, chart, single(_NUDGE * scale), single(scale**2), reach, reach[:0]
    )


def _linear(weights: Array, origin: Array, units: Array) -> tuple[Encoding, Network]:
    """The `weights` (G, c + 1) of a configuration, from an `origin` (c,) and in `units` (c,)."""
    size = len(units)
    encoding = Encoding(np.arange(size), np.arange(0), single(np.array([origin, 1 / units])))
    return encoding, Network(*map(single, (np.empty((0, size + 1)), np.empty((0, 0, 1)), weights)))


def _of_chart(space: Space, chart: Chart) -> FittedWalls:
    walls = _walls(*_linear(np.zeros((4, 3)), chart.corner, chart.size), chart.size)
    walls = walls._replace(chart=single(chart.lines))
    gaps = np.where(chart.facing == np.arange(4)[:, None], 0, np.inf)
    return _levelled(space, walls, chart.boundary, gaps, _CHART_ERROR)


def _faces(box: BoxSpace, scale: Array) -> Walls:
    size = len(scale)
    rows = np.block([[np.eye(size), -box.lower[:, None]], [-np.eye(size), box.upper[:, None]]])
    units = 1e3 * scale  # so that the encoding's limit is far away
    rows[:, :-1] *= units
    return _walls(*_linear(rows[np.isfinite(rows[:, -1])], 0 * scale, units), 100 * scale)


def _scattered(points: Array, scale: Array, count: int, rng: np.random.Generator) -> Array:
    """So many points (c, `count`) around `points` (c, n), some near and some far."""
    spreads = scale[:, None] * rng.choice(_SCATTERS, count)
    return np.asarray(rng.normal(points[:, rng.integers(points.shape[1], size=count)], spreads))


def _near_contact(
    space: Space, points: Array, gaps: Array, scale: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The `points` (c, n) and more near the walls; and the gaps (G, n) that ever close."""
    touches = (gaps <= 0).sum(axis=1)
    order = np.argsort(-touches, kind="stable")[: (touches >= _MIN_TOUCHES).sum()]
    if not len(order):
        return points, gaps[:0]
    nearest = np.argsort(np.abs(gaps[order]), axis=1)[:, : _POINTS // 20].ravel()
    more = _scattered(points[:, nearest], scale / 4, _POINTS, rng)
    gaps = np.hstack([gaps, np.asarray(space.gaps(more.T)).T])[order]
    gaps[:_MAX_WALLS][-1] = gaps[len(gaps[:_MAX_WALLS]) - 1 :].min(axis=0)
    return np.hstack([points, more]), gaps[:_MAX_WALLS]


def _searched(
    space: Space, points: Array, visited: Array, scale: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Points (c, n), and their signed distance (1, n) from a boundary that bisection finds."""
    from scipy.spatial import KDTree

    def is_sunk(points: Array) -> Array:
        return np.asarray(space.locate(points.T).kinds == INFEASIBLE)

    sunk = is_sunk(points)
    if sunk.sum() < _MIN_TOUCHES:
        return points, points[:0]
    inside = points[:, sunk][:, :_BOUNDARY_POINTS]
    feasible = np.hstack([points[:, ~sunk], visited])
    outside = feasible[:, KDTree(feasible.T / scale).query(inside.T / scale, eps=0.5)[1]]
    boundary = space.locate(bisected(is_sunk, inside, outside, _HALVINGS).T).points.T
    distances = KDTree(boundary.T / scale).query(points.T / scale, eps=0.5)[0]
    gaps = np.append(np.where(sunk, -distances, distances), np.zeros(boundary.shape[1]))
    return np.hstack([points, boundary]), gaps[None]


def _trained(inputs: Array, gaps: Array, iterations: int, rng: np.random.Generator) -> Network:
    """A network for the `gaps` (G, n), which is most exact where they are smallest."""
    units = deviations(gaps)
    targets = single(gaps / units[:, None])
    # Deep in one wall, the others do not matter.
    weights = 1 / (1 + 10 * np.maximum(np.abs(targets), -targets.min(axis=0))) ** 2
    network = Network.random(len(inputs), _WIDTH, 2, len(gaps), rng)

    def batch() -> tuple[Array, Slopes]:
        rows = rng.integers(inputs.shape[1], size=_BATCH)
        target, weight = targets[:, rows], weights[:, rows]

        def slopes(outputs: Array) -> Array:
            is_phantom = (outputs < target / 2) & (target > 0)  # a wall where there is none
            return (weight + 0.1 * is_phantom.astype(np.float32)) * robust_slopes(
                outputs - target, 3e-3
            )

        return inputs[:, rows], slopes

    network.train(batch, iterations, "Learning the walls")
    return network.scaled(units)


def _levelled(
    space: Space, walls: Walls, points: Array, gaps: Array, least_error: float = 1e-12
) -> FittedWalls:
    """Shift the `walls` to where pressed points are most often feasible, and then in contact."""
    learned = measured(walls, single(points))[0]
    near = np.argsort(np.abs(gaps.min(axis=0)), kind="stable")[:_BOUNDARY_POINTS:2]
    wall = gaps[:, near].argmin(axis=0)
    error = float(np.quantile(np.abs(learned - gaps)[wall, near], 0.9)) + least_error
    pressed = points[:, near]
    for _ in range(2):
        at, _, pushes = measured(walls, single(pressed))
        outwards = pushes[wall, :, np.arange(len(near))].T
        pressed = pressed - at[wall, np.arange(len(near))] * outwards
    if is_quick(space, pressed.T):
        deepest = np.quantile(learned.min(axis=0)[gaps.min(axis=0) <= 0], 0.999)
        return FittedWalls(walls, 3 * error, 2 * max(float(deepest), 2 * error))
    levels = error * np.array([0, 0.5, 1, 2, 4, 8])
    merits = []
    for level in levels:
        kinds = space.locate((pressed + level * outwards).T).kinds
        merits.append((kinds > 0).mean() - 20 * (kinds == INFEASIBLE).mean())
    weights = walls.chart if len(walls.chart) else walls.network.last
    weights[..., -1] -= levels[np.argmax(merits >= np.max(merits) - 0.01)]
    return FittedWalls(walls, 3 * error)


def is_quick(space: Space, points: Array) -> bool:
    """Whether `space` locates `points` (n, c) quickly enough to be asked within every plan."""
    seconds = []
    for _ in range(3):
        began = time.thread_time()
        space.locate(points)
        seconds.append(time.thread_time() - began)
    return min(seconds) < _QUICK * len(points)
