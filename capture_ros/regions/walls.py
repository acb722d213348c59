"""Distances from a point to rectangular walls at any angle.

A wall is a row of its centre's x and y, the cosine and sine of its direction, its half length
and its half thickness.
"""

import numpy as np

from capture_ros.arrays import Array, inlined, kernel
from capture_ros.files.maze_file import Maze
from capture_ros.regions.space import INFEASIBLE

FREE, EDGE, CORNER = range(3)
_PARALLEL = 0.05  # contact normals whose angle has a smaller sine belong to one edge


def wall_table(maze: Maze) -> Array:
    """The maze's walls (w, 6), with the four of its border last."""
    (width, height), half = maze.size, maze.wall_thickness / 2
    left, right, bottom, top = -half, width + half, -half, height + half
    border = [
        (left - half, bottom, right + half, bottom),
        (left - half, top, right + half, top),
        (left, bottom, left, top),
        (right, bottom, right, top),
    ]
    lines = np.array([*maze.walls, *border])
    along = lines[:, 2:] - lines[:, :2]
    lengths = np.hypot(*along.T)[:, None]
    centres = (lines[:, :2] + lines[:, 2:]) / 2
    return np.hstack([centres, along / lengths, lengths / 2, np.full_like(lengths, half)])


@inlined
def away_from_wall(
    x: float, y: float, cos: float, sin: float, half_length: float, half_thickness: float
) -> tuple[float, float]:
    """The vector from a wall's nearest point to (x, y), which is relative to the wall's centre."""
    along, across = x * cos + y * sin, y * cos - x * sin
    along -= min(max(along, -half_length), half_length)
    across -= min(max(across, -half_thickness), half_thickness)
    return along * cos - across * sin, along * sin + across * cos


@kernel
def _away(x: float, y: float, wall: Array) -> tuple[float, float]:
    return away_from_wall(x - wall[0], y - wall[1], wall[2], wall[3], wall[4], wall[5])


@kernel
def wall_distances(points: Array, walls: Array) -> Array:
    """The distance from each of `points` (n, 2) to the nearest wall; zero inside one."""
    squares = np.full(len(points), np.inf)
    for i in range(len(points)):
        for wall in walls:
            dx, dy = _away(points[i, 0], points[i, 1], wall)
            squares[i] = min(squares[i], dx * dx + dy * dy)
    return np.sqrt(squares)


@kernel
def locate_ball(
    points: Array, walls: Array, radius: float, tolerance: float
) -> tuple[Array, Array]:
    """The kind of contact of a ball at each of `points` (n, 2), and its place on that stratum."""
    kinds, placed = np.zeros(len(points), np.int64), points.copy()
    for i in range(len(points)):
        first_x = first_y = first_gap = 0.0
        for wall in walls:
            dx, dy = _away(points[i, 0], points[i, 1], wall)
            if dx * dx + dy * dy > (radius + tolerance) ** 2:
                continue
            distance = np.sqrt(dx * dx + dy * dy)
            gap = distance - radius
            if gap < -tolerance or distance == 0:
                kinds[i] = INFEASIBLE
                break
            nx, ny = dx / distance, dy / distance
            sine = first_x * ny - first_y * nx
            if kinds[i] == FREE or (kinds[i] == EDGE and abs(sine) < _PARALLEL and gap < first_gap):
                kinds[i], first_x, first_y, first_gap = EDGE, nx, ny, gap
                placed[i, 0], placed[i, 1] = points[i, 0] - gap * nx, points[i, 1] - gap * ny
            elif kinds[i] == EDGE and abs(sine) >= _PARALLEL:
                kinds[i] = CORNER
                placed[i, 0] = points[i, 0] - (first_gap * ny - gap * first_y) / sine
                placed[i, 1] = points[i, 1] - (gap * first_x - first_gap * nx) / sine
    return kinds, placed
