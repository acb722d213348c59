"""The labyrinth, drawn in the board's frame."""

import numpy as np
import shapely

from capture_ros.arrays import Array
from capture_ros.robots.labyrinth.board import POSITION, maze_space
from capture_ros.tasks.task import Task
from capture_ros.tasks.view import View
from capture_ros.viz.shapes import Camera, Shape, lift, planar


class LabyrinthView(View):
    """The board, and a close-up that follows the marble. Regions are those of its centre."""

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self._space, self._maze = maze_space(task), maze_space(task).maze
        self.lower, self.upper = np.zeros(2), np.array(maze_space(task).maze.size)
        self.stroke = maze_space(task).maze.ball_radius / 12

    def scene(self) -> list[Shape]:
        """The board, the part of it that the centre can reach, the holes, goal and walls."""
        maze, layer = self._maze, self.stroke / 2
        holes = shapely.MultiPoint(maze.holes).buffer(maze.hole_radius)
        goal = shapely.Point(maze.goal).buffer(maze.ball_radius)
        parts = [
            ("board", shapely.box(0, 0, *maze.size), (0.91, 0.85, 0.73, 1.0)),
            ("reachable", self._space.strata[0], (0.99, 0.97, 0.92, 1.0)),
            ("holes", holes, (0.13, 0.13, 0.15, 1.0)),
            ("goal", goal, (0.45, 0.8, 0.5, 1.0)),
            ("walls", shapely.union_all(self._space.wall_polygons), (0.45, 0.3, 0.18, 1.0)),
        ]
        return [
            planar(name, part, (index - len(parts)) * layer, colour)
            for index, (name, part, colour) in enumerate(parts)
            if not part.is_empty
        ]

    def robot(self, state: Array) -> list[Shape]:
        """A translucent marble, through which the first regions show."""
        radius = self._maze.ball_radius
        centre = lift(state[None, POSITION], radius)
        return [Shape("marble", "balls", centre, (0.4, 0.42, 0.47, 0.45), 2 * radius)]

    def cameras(self, state: Array) -> list[Camera]:
        """The whole board, and the marble's surroundings."""
        x, y = state[POSITION]
        side = 12 * self._maze.ball_radius
        return [*super().cameras(state), Camera((0, 1), (x, y), 0.8 * side, side)]
