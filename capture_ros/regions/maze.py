"""The configuration space of a ball among walls."""

from functools import cached_property
from typing import Any

import numpy as np
import shapely

from capture_ros.arrays import Array, kernel
from capture_ros.files.maze_file import Maze
from capture_ros.regions.space import INFEASIBLE, Located, Space
from capture_ros.regions.walls import CORNER, FREE, locate_ball, wall_table

_CORNERS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]], dtype=bool)[:, None]


class MazeSpace(Space):
    """Where the ball's centre can be: free, along a wall (edge), or against two (corner).

    Holes are feasible. They are hazards for the planner, and no part of the space.
    """

    kinds = ("free", "edge", "corner")

    def __init__(self, maze: Maze, tolerance: float = 1e-4) -> None:
        self.maze, self.tolerance = maze, tolerance
        self.walls = wall_table(maze)

    def locate(self, points: Array) -> Located:
        """Count the distinct directions in which walls touch the ball."""
        points = np.ascontiguousarray(points, dtype=np.float64)
        kinds, placed = locate_ball(points, self.walls, self.maze.ball_radius, self.tolerance)
        on_board = ((points > 0) & (points < self.maze.size)).all(axis=1)
        return Located(np.where(on_board, kinds, INFEASIBLE), placed)

    @cached_property
    def wall_polygons(self) -> Array:
        """Each wall as a shapely rectangle."""
        reach = self.walls[:, 2:4] * self.walls[:, 4:5]
        ends = np.stack([self.walls[:, :2] - reach, self.walls[:, :2] + reach], axis=1)
        return shapely.buffer(shapely.linestrings(ends), self.walls[:, 5], cap_style="flat")

    @cached_property
    def strata(self) -> list[shapely.Geometry]:
        """The free area, the edges and the corners. Arcs are within 0.04% of the ball's radius."""
        blocked = shapely.buffer(self.wall_polygons, self.maze.ball_radius, quad_segs=32)
        free = shapely.box(0, 0, *self.maze.size).difference(shapely.union_all(blocked))
        kinds, placed = self.locate(shapely.get_coordinates(free))
        corners = np.unique(placed[kinds == CORNER].round(9), axis=0)
        return [free, free.boundary, shapely.MultiPoint(corners)]

    def shapes(self, lower: Array, upper: Array) -> list[shapely.Geometry]:
        """All the strata."""
        return self.strata

    @cached_property
    def _pieces(self) -> list[Array]:
        """For each kind, the boxes (p, 4) around the sides or points that bound it."""
        rings = map(shapely.get_coordinates, shapely.get_parts(self.strata[1]))
        ends = np.concatenate([np.stack([ring[:-1], ring[1:]]) for ring in rings], axis=1)
        lower, upper = ends.min(axis=0), ends.max(axis=0)
        # A slanted side may stand for an arc, which lies a little beyond it.
        slanted = (upper - lower > 1e-12).all(axis=1, keepdims=True)
        pad = np.where(slanted, 4e-4 * self.maze.ball_radius, 1e-12)
        sides = np.hstack([lower - pad, upper + pad])
        corners = shapely.get_coordinates(self.strata[CORNER])
        return [sides, sides, np.hstack([corners - 1e-9, corners + 1e-9])]

    def clip(self, kind: int, lower: Array, upper: Array) -> tuple[Array, Array]:
        """Enclose the boundary pieces that cross each box, and the box's own free corners."""
        lower, upper = np.maximum(lower, 0), np.minimum(upper, self.maze.size)
        least, most = _enclose_overlaps(self._pieces[kind], lower, upper)
        if kind == FREE:
            corners = np.where(_CORNERS, lower, upper)
            free = self.locate(corners.reshape(-1, 2)).kinds.reshape(4, -1, 1) == FREE
            least = np.minimum(least, np.where(free, corners, np.inf).min(axis=0))
            most = np.maximum(most, np.where(free, corners, -np.inf).max(axis=0))
        return np.maximum(least, lower), np.minimum(most, upper)

    def describe(self) -> dict[str, Any]:
        """The whole maze."""
        maze = self.maze.model_dump(mode="json")
        return {"type": "maze", "maze": maze, "tolerance": self.tolerance}


@kernel
def _enclose_overlaps(pieces: Array, lower: Array, upper: Array) -> tuple[Array, Array]:
    least, most = np.full(lower.shape, np.inf), np.full(upper.shape, -np.inf)
    for i in range(len(lower)):
        for p in range(len(pieces)):
            left, bottom, right, top = pieces[p, 0], pieces[p, 1], pieces[p, 2], pieces[p, 3]
            if (
                left > upper[i, 0]
                or right < lower[i, 0]
                or bottom > upper[i, 1]
                or top < lower[i, 1]
            ):
                continue
            least[i, 0], least[i, 1] = min(least[i, 0], left), min(least[i, 1], bottom)
            most[i, 0], most[i, 1] = max(most[i, 0], right), max(most[i, 1], top)
    return least, most
