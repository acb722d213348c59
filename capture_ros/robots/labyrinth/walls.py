"""Distances from a point to rectangular walls at any angle.

A wall is a row of its centre's x and y, the cosine and sine of its direction, its half length
and its half thickness.
"""

import numpy as np

from capture_ros.arrays import Array, inlined, kernel
from capture_ros.regions.space import INFEASIBLE
from capture_ros.robots.labyrinth.maze_file import Maze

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


@inlined
def _away(x: float, y: float, walls: Array, wall: int) -> tuple[float, float]:
    x, y = x - walls[wall, 0], y - walls[wall, 1]
    return away_from_wall(x, y, walls[wall, 2], walls[wall, 3], walls[wall, 4], walls[wall, 5])


@kernel
def wall_distances(points: Array, walls: Array) -> Array:
    """The distance from each of `points` (n, 2) to the nearest wall; zero inside one."""
    squares = np.full(len(points), np.inf)
    for i in range(len(points)):
        for wall in range(len(walls)):
            dx, dy = _away(points[i, 0], points[i, 1], walls, wall)
            squares[i] = min(squares[i], dx * dx + dy * dy)
    return np.sqrt(squares)


@kernel
def locate_one(x: float, y: float, walls: Array, measures: Array) -> tuple[int, float, float]:
    """The kind of contact of a ball at (x, y), and its place on that stratum.

    `measures` are its radius, the tolerance, and the board's width and height.
    """
    radius, tolerance, width, height = measures
    if not (0 < x < width and 0 < y < height):
        return INFEASIBLE, x, y
    kind, placed_x, placed_y, first_x, first_y, first_gap = FREE, x, y, 0.0, 0.0, 0.0
    for wall in range(len(walls)):
        dx, dy = _away(x, y, walls, wall)
        if dx * dx + dy * dy > (radius + tolerance) ** 2:
            continue
        distance = np.sqrt(dx * dx + dy * dy)
        gap = distance - radius
        if gap < -tolerance or distance == 0:
            return INFEASIBLE, x, y
        nx, ny = dx / distance, dy / distance
        sine = first_x * ny - first_y * nx
        if kind == FREE or (kind == EDGE and abs(sine) < _PARALLEL and gap < first_gap):
            kind, first_x, first_y, first_gap = EDGE, nx, ny, gap
            placed_x, placed_y = x - gap * nx, y - gap * ny
        elif kind == EDGE and abs(sine) >= _PARALLEL:
            kind = CORNER
            placed_x = x - (first_gap * ny - gap * first_y) / sine
            placed_y = y - (gap * first_x - first_gap * nx) / sine
    return kind, placed_x, placed_y


@kernel
def locate_ball(points: Array, walls: Array, measures: Array) -> tuple[Array, Array]:
    """The same for each of `points` (n, 2)."""
    kinds, placed = np.empty(len(points), np.int64), np.empty_like(points)
    for i, (x, y) in enumerate(points):
        kinds[i], placed[i, 0], placed[i, 1] = locate_one(x, y, walls, measures)
    return kinds, placed
