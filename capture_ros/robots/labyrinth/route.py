"""The cost-to-go over a maze."""

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from capture_ros.arrays import Array, inlined
from capture_ros.robots.labyrinth.space import MazeSpace
from capture_ros.robots.labyrinth.walls import wall_distances

_MOST_CELLS = 400_000
_MOVES = [(1, 0), (0, 1), (1, 1), (1, -1), (2, 1), (1, 2), (2, -1), (1, -2)]
_KEEP_OFF = (1 / 3, 1 / 6, 0)  # ball radii from a hole; the widest that leaves a route is used


class Route:
    """The length of the shortest way to `goal` from everywhere, on a grid.

    Boards have shortcuts that are too narrow to take, so the way keeps off the holes. `exists`
    is false if there is no way from `start`. At a hole's edge, each metre counts as
    1 + `caution`, so that the gain from passing a hole makes up for some of its risk. So it does at
    the goal, or the last centimetre would not be worth leaving a wall for.
    """

    def __init__(self, space: MazeSpace, start: Array, goal: Array, caution: float = 0.0) -> None:
        maze = space.maze
        self.cell = max(maze.ball_radius / 6, float(np.sqrt(np.prod(maze.size) / _MOST_CELLS)))
        shape = tuple(int(side / self.cell) + 2 for side in maze.size)
        points = np.indices(shape).reshape(2, -1).T * self.cell
        # Half a cell of slack keeps corridors open that the ball only just fits.
        fits = wall_distances(points, space.walls) >= maze.ball_radius - self.cell / 2
        fits &= (points < maze.size).all(axis=1)
        clearance = np.full(len(points), np.inf)
        if maze.holes:
            clearance = KDTree(maze.holes).query(points)[0] - maze.hole_radius
        to_start, to_goal = (np.linalg.norm(points - end, axis=1) for end in (start, goal))
        nearness = np.clip(clearance, 0, to_goal / 3)
        slowness = 1 + caution * np.exp(-nearness / maze.ball_radius * 2)
        for hole_margin in np.multiply(_KEEP_OFF, maze.ball_radius):
            passable = fits & (clearance > hole_margin)
            graph = _grid_graph(passable.reshape(shape), slowness)
            source = np.where(passable, to_goal, np.inf).argmin()
            lengths = dijkstra(graph, directed=False, indices=source) * self.cell
            reached = np.isfinite(lengths)
            self.exists = bool(
                max(to_start[reached].min(), to_goal[source]) <= hole_margin + 2 * self.cell
            )
            if self.exists:
                break
        self.hole_margin = float(hole_margin)
        # Other cells take the length of the nearest one reached, and the way there: first round
        # the walls, for a marble that strays close to a hole, and then straight.
        graph = _grid_graph((fits & (clearance > 0)).reshape(shape), slowness)
        away, _, nearest = dijkstra(
            graph, False, np.flatnonzero(reached), return_predecessors=True, min_only=True
        )
        reached = np.isfinite(away)
        lengths = (lengths[np.maximum(nearest, 0)] + away * self.cell).reshape(shape)
        away, nearest = ndimage.distance_transform_edt(~reached.reshape(shape), return_indices=True)
        self.grid = (lengths[tuple(nearest)] + away * self.cell).astype(np.float32)

    def length(self, point: Array) -> float:
        """The cost-to-go from one point."""
        return float(interpolate(self.grid, self.cell, point[0], point[1]))


def _grid_graph(passable: Array, slowness: Array) -> sparse.csr_matrix:
    """Edges between passable cells in sixteen directions, in cells of length."""
    cells = np.flatnonzero(passable)
    rows, columns = np.unravel_index(cells, passable.shape)
    padded, edges = np.pad(passable, 2), []
    for down, across in _MOVES:
        starts = cells[padded[rows + 2 + down, columns + 2 + across]]
        ends = starts + down * passable.shape[1] + across
        edges.append(
            (np.hypot(down, across) * (slowness[starts] + slowness[ends]) / 2, starts, ends)
        )
    weights, starts, ends = map(np.concatenate, zip(*edges, strict=True))
    return sparse.csr_matrix((weights, (starts, ends)), shape=(passable.size, passable.size))


@inlined
def interpolate(grid: Array, cell: float, x: float, y: float) -> np.float32:
    """The grid's bilinear value at a point; the border's value beyond it, and for NaN."""
    zero, density = np.float32(0), np.float32(1 / cell)
    u, v = np.float32(x) * density, np.float32(y) * density
    u = min(u, np.float32(grid.shape[0] - 1.01)) if u > 0 else zero
    v = min(v, np.float32(grid.shape[1] - 1.01)) if v > 0 else zero
    i, j, one = np.uint32(u), np.uint32(v), np.uint32(1)
    u, v = u - np.float32(i), v - np.float32(j)
    low = grid[i, j] + u * (grid[i + one, j] - grid[i, j])
    high = grid[i, j + one] + u * (grid[i + one, j + one] - grid[i, j + one])
    return np.float32(low + v * (high - low))
