"""The labyrinth, drawn in the board's frame."""

from collections.abc import Mapping

import numpy as np
import shapely

from capture_ros.arrays import Array
from capture_ros.robots.labyrinth.board import POSITION, maze_space
from capture_ros.tasks.task import Task
from capture_ros.tasks.view import View
from capture_ros.viz.shapes import Camera, Shape, lift, planar


class LabyrinthView(View):
    """The maze of `task`, and a close-up that follows the marble. Regions are of its centre."""

    labels: Mapping[str, str] = {"marble": "marble", "holes": "holes", "goal": "the maze's goal"}

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self._space = maze_space(task)
        self._radius = self._space.maze.ball_radius
        self.lower = np.zeros(2)
        self.upper = np.array(self._space.maze.size)
        self.stroke = self._radius / 12

    def scene(self) -> list[Shape]:
        """The board, the part of it that the centre can reach, the holes, goal and walls."""
        maze = self._space.maze
        spacing = self.stroke / 2
        holes = shapely.MultiPoint(maze.holes).buffer(maze.hole_radius)
        goal = shapely.Point(maze.goal).buffer(self._radius)
        layers = [
            ("board", shapely.box(0, 0, *maze.size), (0.91, 0.85, 0.73, 1.0)),
            ("reachable", self._space.strata[0], (0.99, 0.97, 0.92, 1.0)),
            ("holes", holes, (0.13, 0.13, 0.15, 1.0)),
            ("goal", goal, (0.45, 0.8, 0.5, 1.0)),
            ("walls", shapely.union_all(self._space.wall_polygons), (0.45, 0.3, 0.18, 1.0)),
        ]
        return [
            planar(name, geometry, level * spacing, colour)
            for level, (name, geometry, colour) in enumerate(layers, -len(layers))
            if not geometry.is_empty
        ]

    def robot(self, state: Array) -> list[Shape]:
        """A translucent marble at `state`, through which the first regions show."""
        centre = lift(state[None, POSITION], self._radius)
        return [Shape("marble", "balls", centre, (0.4, 0.42, 0.47, 0.45), 2 * self._radius)]

    def cameras(self, state: Array) -> list[Camera]:
        """The whole board, and the surroundings of the marble at `state`."""
        x, y = state[POSITION]
        side = 12 * self._radius
        return [*super().cameras(state), Camera((0, 1), (x, y), 0.8 * side, side)]
