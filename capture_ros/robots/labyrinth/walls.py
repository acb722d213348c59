"""Distances from a point to rectangular walls at any angle, in metres in the board's frame."""

import numpy as np

from capture_ros.arrays import Array, clamp, inlined, kernel, squared_norm
from capture_ros.regions.space import INFEASIBLE
from capture_ros.robots.labyrinth.maze_file import Maze

FREE, EDGE, CORNER = range(3)
_PARALLEL = 0.05  # contact normals whose angle has a smaller sine belong to one edge


def wall_table(maze: Maze) -> Array:
    """The w walls of `maze` (w, 6), with the four of its border last.

    A row is the centre's x and y, the cosine and sine of the direction, the half length and the
    half thickness.
    """
    half = maze.wall_thickness / 2
    left = bottom = -half
    right, top = np.add(maze.size, half)
    border = [
        (left - half, bottom, right + half, bottom),
        (left - half, top, right + half, top),
        (left, bottom, left, top),
        (right, bottom, right, top),
    ]
    starts, ends = np.hsplit(np.array([*maze.walls, *border]), 2)
    along = ends - starts
    lengths = np.hypot(*along.T)[:, None]
    centres = (starts + ends) / 2
    return np.hstack([centres, along / lengths, lengths / 2, np.full_like(lengths, half)])


@inlined
def away_from_wall(
    x: float, y: float, cos: float, sin: float, half_length: float, half_thickness: float
) -> tuple[float, float]:
    """The vector from a wall's nearest point to (`x`, `y`), which is relative to its centre.

    `cos`, `sin`, `half_length` and `half_thickness` are from its row. All may be lanes.
    """
    along = x * cos + y * sin
    across = y * cos - x * sin
    along -= clamp(along, half_length)
    across -= clamp(across, half_thickness)
    return along * cos - across * sin, along * sin + across * cos


@inlined
def _away(x: float, y: float, walls: Array, wall: int) -> tuple[float, float]:
    x -= walls[wall, 0]
    y -= walls[wall, 1]
    return away_from_wall(x, y, walls[wall, 2], walls[wall, 3], walls[wall, 4], walls[wall, 5])


@kernel
def wall_distances(points: Array, walls: Array) -> Array:
    """The distance (n,) from each of `points` (n, 2) to the nearest of `walls`; zero inside one."""
    squares = np.full(len(points), np.inf)
    for i in range(len(points)):
        for wall in range(len(walls)):
            dx, dy = _away(points[i, 0], points[i, 1], walls, wall)
            squares[i] = min(squares[i], squared_norm(dx, dy))
    return np.sqrt(squares)


@kernel
def locate_ball(x: float, y: float, walls: Array, sizes: Array) -> tuple[int, float, float]:
    """The kind of contact of a ball at (`x`, `y`) with `walls`, and its projection onto that.

    `sizes` are its radius, the tolerance, and the board's width and height.
    """
    radius, tolerance, width, height = sizes
    if not (0 < x < width and 0 < y < height):
        return INFEASIBLE, x, y
    kind = FREE
    projected = x, y
    first_nx = first_ny = first_gap = 0.0  # of the first contact
    for wall in range(len(walls)):
        dx, dy = _away(x, y, walls, wall)
        square = squared_norm(dx, dy)
        if square > (radius + tolerance) ** 2:
            continue
        distance = np.sqrt(square)
        gap = distance - radius
        if gap < -tolerance or distance == 0:
            return INFEASIBLE, x, y
        nx = dx / distance
        ny = dy / distance
        sine = first_nx * ny - first_ny * nx
        if kind == FREE or (kind == EDGE and abs(sine) < _PARALLEL and gap < first_gap):
            kind = EDGE
            first_nx = nx
            first_ny = ny
            first_gap = gap
            projected = x - gap * nx, y - gap * ny
        elif kind == EDGE and abs(sine) >= _PARALLEL:
            kind = CORNER
            projected = (
                x - (first_gap * ny - gap * first_ny) / sine,
                y - (gap * first_nx - first_gap * nx) / sine,
            )
    return kind, projected[0], projected[1]


@kernel
def locate_balls(points: Array, walls: Array, sizes: Array) -> tuple[Array, Array]:
    """The kinds (n,) and projections (n, 2) of `points`, by `locate_ball` with `walls`, `sizes`."""
    kinds = np.empty(len(points), np.int64)
    projected = np.empty_like(points)
    for i, (x, y) in enumerate(points):
        kinds[i], projected[i, 0], projected[i, 1] = locate_ball(x, y, walls, sizes)
    return kinds, projected
