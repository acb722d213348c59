"""The configuration space of a ball among walls."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from capture_ros.arrays import Array, inlined, kernel
from capture_ros.errors import InputError
from capture_ros.regions.space import INFEASIBLE, CompiledSpace, Located, as_points
from capture_ros.robots.labyrinth.maze_file import Maze, read_maze
from capture_ros.robots.labyrinth.walls import (
    CORNER,
    EDGE,
    FREE,
    locate_ball,
    locate_balls,
    wall_table,
)

_Box = tuple[float, float, float, float]  # left, bottom, right and top
_CLUSTER = 32  # consecutive segments share one box, by which most are skipped


class MazeSpace(CompiledSpace):
    """Where the ball's centre can be: free, along a wall (edge), or against two (corner).

    Holes are feasible. They are hazards for the planner, and no part of the space.

    Attributes:
        maze: The board, in whose frame points are given, in metres.
        tolerance: A ball this close to a wall, or this far into it, is in contact.
        walls: (w, 6). The maze's `wall_table`.
        holes: (h, 2). The centres of its holes.
    """

    kinds = ("free", "edge", "corner")

    def __init__(self, maze: Maze, tolerance: float = 1e-4) -> None:
        self.maze = maze
        self.tolerance = tolerance
        self.walls = wall_table(maze)
        self.holes = np.reshape(maze.holes, (-1, 2))
        self._sizes = np.array([maze.ball_radius, tolerance, *maze.size])

    @classmethod
    def read(cls, path: Path, tolerance: float) -> "MazeSpace":
        """The space of the maze file at `path`, with this `tolerance`.

        Raises:
            InputError: The file is not a valid maze.
        """
        return cls(read_maze(path), tolerance)

    @classmethod
    def from_description(cls, description: dict[str, Any]) -> "MazeSpace":
        """The space whose `describe` gave this `description`."""
        return cls(Maze.model_validate(description["maze"]), description["tolerance"])

    def locate(self, points: Array) -> Located:
        """Classify `points` (n, 2) by how many distinct directions walls touch the ball from."""
        return Located(*locate_balls(as_points(points, 2), self.walls, self._sizes))

    def is_feasible(self, point: Array) -> bool:
        """Whether a ball at `point` (2,) is on the board, and not in a wall."""
        return self.locate(point[None]).kinds[0] != INFEASIBLE

    def require_clear(self, point: Array, label: str) -> None:
        """Raise InputError if a ball at `point` (2,), called `label`, is in a wall or a hole."""
        if not self.is_feasible(point):
            raise InputError(f"{label} {point.tolist()} is not a ball's radius clear of the walls")
        if (np.linalg.norm(self.holes - point, axis=1) <= self.maze.hole_radius).any():
            raise InputError(f"{label} {point.tolist()} is in a hole; move it")

    @cached_property
    def wall_polygons(self) -> Array:
        """Each wall as a shapely rectangle."""
        centres = self.walls[:, :2]
        to_end = self.walls[:, 2:4] * self.walls[:, 4:5]
        lines = shapely.linestrings(np.stack([centres - to_end, centres + to_end], axis=1))
        return shapely.buffer(lines, self.walls[:, 5], cap_style="flat")

    @cached_property
    def strata(self) -> list[shapely.Geometry]:
        """The free area, the edges and the corners. Arcs are within 0.04% of the ball's radius."""
        blocked = shapely.buffer(self.wall_polygons, self.maze.ball_radius, quad_segs=32)
        free = shapely.box(0, 0, *self.maze.size).difference(shapely.union_all(blocked))
        kinds, projected = self.locate(shapely.get_coordinates(free))
        corners = np.unique(projected[kinds == CORNER].round(9), axis=0)
        return [free, free.boundary, shapely.MultiPoint(corners)]

    def shapes(self, lower: Array, upper: Array) -> list[shapely.Geometry]:
        """The `strata` of the whole maze, whatever `lower` and `upper` are."""
        return self.strata

    @cached_property
    def _boundary_boxes(self) -> tuple[Array, Array, Array]:
        """Boxes (·, 4) around the edges' segments, around each cluster of those, and corners."""
        rings = map(shapely.get_coordinates, shapely.get_parts(self.strata[EDGE]))
        ends = np.concatenate([np.stack([ring[:-1], ring[1:]]) for ring in rings], axis=1)
        lower = ends.min(axis=0)
        upper = ends.max(axis=0)
        # A slanted segment may stand for an arc, which lies a little beyond it.
        slanted = (upper - lower > 1e-12).all(axis=1, keepdims=True)
        padding = np.where(slanted, 4e-4 * self.maze.ball_radius, 1e-12)
        lower -= padding
        upper += padding
        firsts = np.arange(0, len(lower), _CLUSTER)
        corners = shapely.get_coordinates(self.strata[CORNER])
        return (
            np.hstack([lower, upper]),
            np.hstack([np.minimum.reduceat(lower, firsts), np.maximum.reduceat(upper, firsts)]),
            np.hstack([corners - 1e-9, corners + 1e-9]),
        )

    def _clip_boxes(self, boxes: Array, first_kind: int) -> Array:
        return _clip(boxes, first_kind, *self._boundary_boxes, self.walls, self._sizes)

    def describe(self) -> dict[str, Any]:
        """JSON of the whole maze, and the tolerance."""
        maze = self.maze.model_dump(mode="json")
        return {"type": "maze", "maze": maze, "tolerance": self.tolerance}


@inlined
def _overlaps(box: _Box, others: Array, i: int) -> bool:
    left, bottom, right, top = box
    across = others[i, 0] <= right and others[i, 2] >= left
    return bool(across and others[i, 1] <= top and others[i, 3] >= bottom)


@inlined
def _extended(box: _Box, left: float, bottom: float, right: float, top: float) -> _Box:
    return min(box[0], left), min(box[1], bottom), max(box[2], right), max(box[3], top)


@inlined
def _extended_by_overlaps(hull: _Box, box: _Box, others: Array, first: int, last: int) -> _Box:
    for i in range(first, min(last, len(others))):
        if _overlaps(box, others, i):
            hull = _extended(hull, others[i, 0], others[i, 1], others[i, 2], others[i, 3])
    return hull


@kernel
def _clip(
    boxes: Array,
    first_kind: int,
    segments: Array,
    clusters: Array,
    corners: Array,
    walls: Array,
    sizes: Array,
) -> Array:
    """Enclose the boundary's pieces that cross each box, and the box's own free corners."""
    for index, i in np.ndindex(boxes.shape[1:3]):
        kind = first_kind + index
        left, bottom = boxes[0, index, i]
        right, top = boxes[1, index, i]
        box = max(left, 0.0), max(bottom, 0.0), min(right, sizes[2]), min(top, sizes[3])
        hull = np.inf, np.inf, -np.inf, -np.inf
        if kind == CORNER:
            hull = _extended_by_overlaps(hull, box, corners, 0, len(corners))
        else:
            for cluster in range(len(clusters)):
                if _overlaps(box, clusters, cluster):
                    first = cluster * _CLUSTER
                    hull = _extended_by_overlaps(hull, box, segments, first, first + _CLUSTER)
        if kind == FREE:
            for y in box[1], box[3]:
                for x in box[0], box[2]:
                    if locate_ball(x, y, walls, sizes)[0] == FREE:
                        hull = _extended(hull, x, y, x, y)
        for axis in range(2):
            boxes[0, index, i, axis] = max(hull[axis], box[axis])
            boxes[1, index, i, axis] = min(hull[2 + axis], box[2 + axis])
    return boxes
