"""The configuration space of a ball among walls."""

from functools import cached_property
from typing import Any

import numpy as np
import shapely

from capture_ros.arrays import Array
from capture_ros.files.maze_file import Maze
from capture_ros.regions.space import INFEASIBLE, Located, Space
from capture_ros.regions.walls import CORNER, FREE, locate_ball, wall_table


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
    def _pieces(self) -> list[shapely.STRtree]:
        """For each kind, an index of the sides or points that bound it."""
        rings = map(shapely.get_coordinates, shapely.get_parts(self.strata[1]))
        sides = np.concatenate([np.stack([ring[:-1], ring[1:]], axis=1) for ring in rings])
        boundary = shapely.STRtree(shapely.linestrings(sides))
        return [boundary, boundary, shapely.STRtree(shapely.get_parts(self.strata[CORNER]))]

    def clip(self, kind: int, lower: Array, upper: Array) -> tuple[Array, Array]:
        """Enclose the boundary pieces that cross each box, and the box's own free corners."""
        limit = np.array(self.maze.size)
        lower, upper = np.clip(lower, 0, limit), np.clip(upper, 0, limit)
        slack = 4e-4 * self.maze.ball_radius
        boxes = shapely.box(*(lower - slack).T, *(upper + slack).T)
        rows, found = self._pieces[kind].query(boxes)
        extents = shapely.bounds(self._pieces[kind].geometries[found])
        # Only a slanted piece stands for an arc, which may lie a little beyond it.
        pad = slack * (extents[:, 2:] - extents[:, :2] > 1e-12).all(axis=1, keepdims=True)
        least, most = np.full_like(lower, np.inf), np.full_like(upper, -np.inf)
        np.minimum.at(least, rows, extents[:, :2] - pad)
        np.maximum.at(most, rows, extents[:, 2:] + pad)
        if kind == FREE:
            for pick in ((True, True), (True, False), (False, True), (False, False)):
                corner = np.where(pick, lower, upper)
                free = self.locate(corner).kinds[:, None] == FREE
                least = np.where(free, np.minimum(least, corner), least)
                most = np.where(free, np.maximum(most, corner), most)
        return np.maximum(least, lower), np.minimum(most, upper)

    def describe(self) -> dict[str, Any]:
        """The whole maze."""
        maze = self.maze.model_dump(mode="json")
        return {"type": "maze", "maze": maze, "tolerance": self.tolerance}
