"""The configuration space of a ball among walls."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from capture_ros.arrays import Array, inlined, kernel
from capture_ros.regions.space import Located, Space, as_points
from capture_ros.robots.labyrinth.maze_file import Maze, read_maze
from capture_ros.robots.labyrinth.walls import CORNER, FREE, locate_ball, locate_one, wall_table

_Box = tuple[float, float, float, float]  # left, bottom, right and top
_RUN = 32  # pieces under one box, by which most are skipped


class MazeSpace(Space):
    """Where the ball's centre can be: free, along a wall (edge), or against two (corner).

    Holes are feasible. They are hazards for the planner, and no part of the space.
    """

    kinds = ("free", "edge", "corner")

    def __init__(self, maze: Maze, tolerance: float = 1e-4) -> None:
        self.maze, self.tolerance = maze, tolerance
        self.walls = wall_table(maze)
        self._measures = np.array([maze.ball_radius, tolerance, *maze.size])

    @classmethod
    def read(cls, path: Path, tolerance: float) -> "MazeSpace":
        """The space of the maze file at `path`. Raises InputError if that is not a valid one."""
        return cls(read_maze(path), tolerance)

    @classmethod
    def from_description(cls, description: dict[str, Any]) -> "MazeSpace":
        """The inverse of `describe`."""
        return cls(Maze.model_validate(description["maze"]), description["tolerance"])

    def locate(self, points: Array) -> Located:
        """Count the distinct directions in which walls touch the ball."""
        return Located(*locate_ball(as_points(points, 2), self.walls, self._measures))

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
    def _pieces(self) -> tuple[Array, Array, Array]:
        """The boxes (p, 4) around the edges' sides, around each run of those, and the corners."""
        rings = map(shapely.get_coordinates, shapely.get_parts(self.strata[1]))
        ends = np.concatenate([np.stack([ring[:-1], ring[1:]]) for ring in rings], axis=1)
        lower, upper = ends.min(axis=0), ends.max(axis=0)
        # A slanted side may stand for an arc, which lies a little beyond it.
        slanted = (upper - lower > 1e-12).all(axis=1, keepdims=True)
        pad = np.where(slanted, 4e-4 * self.maze.ball_radius, 1e-12)
        sides = np.hstack([lower - pad, upper + pad])
        corners = shapely.get_coordinates(self.strata[CORNER])
        firsts = np.arange(0, len(sides), _RUN)
        runs = np.minimum.reduceat(sides[:, :2], firsts), np.maximum.reduceat(sides[:, 2:], firsts)
        return sides, np.hstack(runs), np.hstack([corners - 1e-9, corners + 1e-9])

    def clip_kinds(self, boxes: Array) -> Array:
        """Enclose the boundary pieces that cross each box, and the box's own free corners."""
        return _clip(boxes, *self._pieces, self.walls, self._measures)

    def describe(self) -> dict[str, Any]:
        """The whole maze."""
        maze = self.maze.model_dump(mode="json")
        return {"type": "maze", "maze": maze, "tolerance": self.tolerance}


@inlined
def _overlaps(box: _Box, pieces: Array, p: int) -> bool:
    across = pieces[p, 0] <= box[2] and pieces[p, 2] >= box[0]
    return bool(across and pieces[p, 1] <= box[3] and pieces[p, 3] >= box[1])


@inlined
def _joined(box: _Box, other: _Box) -> _Box:
    return (
        min(box[0], other[0]),
        min(box[1], other[1]),
        max(box[2], other[2]),
        max(box[3], other[3]),
    )


@inlined
def _grown(found: _Box, box: _Box, pieces: Array, first: int, last: int) -> _Box:
    for p in range(first, min(last, len(pieces))):
        if _overlaps(box, pieces, p):
            found = _joined(found, (pieces[p, 0], pieces[p, 1], pieces[p, 2], pieces[p, 3]))
    return found


@kernel
def _clip(
    boxes: Array, sides: Array, runs: Array, corners: Array, walls: Array, measures: Array
) -> Array:
    for kind, i in np.ndindex(boxes.shape[1:3]):
        (left, bottom), (right, top) = boxes[0, kind, i], boxes[1, kind, i]
        box = max(left, 0.0), max(bottom, 0.0), min(right, measures[2]), min(top, measures[3])
        found = np.inf, np.inf, -np.inf, -np.inf
        if kind == CORNER:
            found = _grown(found, box, corners, 0, len(corners))
        for run in range(0 if kind == CORNER else len(runs)):
            if _overlaps(box, runs, run):
                found = _grown(found, box, sides, run * _RUN, (run + 1) * _RUN)
        for corner in range(4 if kind == FREE else 0):
            x, y = box[2 * (corner % 2)], box[1 + 2 * (corner // 2)]
            if locate_one(x, y, walls, measures)[0] == FREE:
                found = _joined(found, (x, y, x, y))
        for axis in range(2):
            boxes[0, kind, i, axis] = max(found[axis], box[axis])
            boxes[1, kind, i, axis] = min(found[2 + axis], box[2 + axis])
    return boxes
