"""The cost-to-go over a maze."""

import math
from typing import Any

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from capture_ros.arrays import Array, inlined
from capture_ros.robots.labyrinth.space import MazeSpace
from capture_ros.robots.labyrinth.walls import wall_distances

_MAX_CELLS = 400_000
_MOVES = [(1, 0), (0, 1), (1, 1), (1, -1), (2, 1), (1, 2), (2, -1), (1, -2)]
_HOLE_MARGINS = (1 / 3, 1 / 6, 0)  # in ball radii; the widest that leaves a route is used


class Route:
    """The length of the shortest path to a goal from everywhere, on a grid, in metres.

    Args:
        space: The maze.
        start: (2,). A path must exist from here.
        goal: (2,).
        caution: At a hole's edge, each metre counts as 1 + caution, so that the gain from passing
            a hole makes up for some of its risk. So it does at the goal, or the last centimetre
            would not be worth leaving a wall for.

    Attributes:
        exists: Whether there is a path from the start.
        grid: The cost-to-go, in float32. Entry [i, j] is for the point (i, j) × `cell`.
        cell: The grid's spacing.
        hole_margin: How far paths stay from the holes, as some shortcuts are too narrow to take.
    """

    def __init__(self, space: MazeSpace, start: Array, goal: Array, caution: float = 0.0) -> None:
        maze = space.maze
        radius = maze.ball_radius
        self.cell = cell = max(radius / 6, math.sqrt(math.prod(maze.size) / _MAX_CELLS))
        shape = tuple(int(side / cell) + 2 for side in maze.size)
        points = np.indices(shape).reshape(2, -1).T * cell
        # Half a cell of slack keeps corridors open that the ball only just fits.
        fits = wall_distances(points, space.walls) >= radius - cell / 2
        fits &= (points < maze.size).all(axis=1)
        clearance = KDTree(space.holes).query(points)[0] - maze.hole_radius  # inf with no holes
        to_start = np.linalg.norm(points - start, axis=1)
        to_goal = np.linalg.norm(points - goal, axis=1)
        cost_per_metre = 1 + caution * np.exp(-clearance.clip(0, to_goal / 3) / radius * 2)
        for margin in _HOLE_MARGINS:
            self.hole_margin = margin * radius
            passable = fits & (clearance > self.hole_margin)
            graph = _grid_graph(passable.reshape(shape), cost_per_metre)
            source = np.where(passable, to_goal, np.inf).argmin()
            lengths = dijkstra(graph, directed=False, indices=source) * cell
            reached = np.isfinite(lengths)
            miss = max(to_start[reached].min(), to_goal[source])
            self.exists = bool(miss <= self.hole_margin + 2 * cell)
            if self.exists:
                break
        # Other cells take the length of the nearest one reached, and the way there: first round
        # the walls, for a marble that strays close to a hole, and then straight.
        graph = _grid_graph((fits & (clearance > 0)).reshape(shape), cost_per_metre)
        detours, _, nearest = dijkstra(
            graph, False, np.flatnonzero(reached), return_predecessors=True, min_only=True
        )
        lengths = (lengths[np.maximum(nearest, 0)] + detours * cell).reshape(shape)
        detours, nearest = ndimage.distance_transform_edt(np.isinf(lengths), return_indices=True)
        self.grid = (lengths[tuple(nearest)] + detours * cell).astype(np.float32)

    def length(self, point: Array) -> float:
        """The cost-to-go from `point` (2,)."""
        return float(interpolate(self.grid, self.cell, point[0], point[1]))


def _grid_graph(passable: Array, cost_per_metre: Array) -> sparse.csr_matrix:
    """Edges between passable cells in sixteen directions, with lengths in cells."""
    cells = np.flatnonzero(passable)
    rows, columns = np.nonzero(passable)
    padded = np.pad(passable, 2)
    edges = []
    for down, across in _MOVES:
        starts = cells[padded[rows + 2 + down, columns + 2 + across]]
        ends = starts + down * passable.shape[1] + across
        weights = np.hypot(down, across) * (cost_per_metre[starts] + cost_per_metre[ends]) / 2
        edges.append((weights, starts, ends))
    weights, starts, ends = map(np.concatenate, zip(*edges, strict=True))
    return sparse.csr_matrix((weights, (starts, ends)), shape=(passable.size, passable.size))


@inlined
def _grid_position(coordinate: float, density: np.float32, size: int) -> tuple[Any, Any]:
    """The index of the cell along one axis, and the fraction of the way across it."""
    position = np.float32(coordinate) * density
    position = min(position, np.float32(size - 1.01)) if position > 0 else np.float32(0)
    index = np.uint32(position)
    return index, position - np.float32(index)


@inlined
def interpolate(grid: Array, cell: float, x: float, y: float) -> np.float32:
    """The bilinear value at (`x`, `y`) of a `grid` whose spacing is `cell`.

    Beyond the grid, and for NaN, it is the border's value.
    """
    density = np.float32(1 / cell)
    i, u = _grid_position(x, density, grid.shape[0])
    j, v = _grid_position(y, density, grid.shape[1])
    one = np.uint32(1)
    low = grid[i, j] + u * (grid[i + one, j] - grid[i, j])
    high = grid[i, j + one] + u * (grid[i + one, j + one] - grid[i, j + one])
    return np.float32(low + v * (high - low))
