"""Steering the marble to a goal."""

import math

import numpy as np
import shapely

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.planning import Discs, Problem, Rollouts
from capture_ros.robots.labyrinth.board import (
    POSITION,
    RATE_LIMIT,
    TILT_LIMIT,
    TILTS,
    X,
    Y,
    maze_space,
)
from capture_ros.robots.labyrinth.costs import effort, impact, mean_route_change, speed
from capture_ros.robots.labyrinth.route import Route
from capture_ros.robots.labyrinth.space import MazeSpace
from capture_ros.robots.labyrinth.tilts import Tilts
from capture_ros.robots.labyrinth.walls import EDGE, FREE
from capture_ros.tasks.mission import Mission
from capture_ros.tasks.task import Task

_CAUTION = 7.0  # see `Route`


class LabyrinthMission(Mission):
    """Follow the shortest safe route, slowly enough and smoothly enough to stay in control.

    Args:
        task: A task in a maze.
        goal: (2,). In metres, in the board's frame; by default, the maze's own.

    Raises:
        InputError: The goal is in a wall or a hole, or has no route from the start.
    """

    def __init__(self, task: Task, goal: Array | None = None) -> None:
        space = maze_space(task)
        self._maze = maze = space.maze
        if goal is None:
            label = f"{task.maze_path}: goal"
            goal = np.array(maze.goal)
        else:
            label = "the goal"
            space.require_clear(goal, label)
        self._goal = goal
        self._holes = np.array([complex(*hole) for hole in maze.holes])
        self.route = Route(space, np.array(maze.start), goal, _CAUTION)
        if not self.route.exists:
            raise InputError(
                f"{label} {goal.tolist()} has no route from the start; "
                "move it, or open a way between the walls and holes"
            )
        self.problem = Problem(
            Tilts(TILTS, TILT_LIMIT, RATE_LIMIT, task.spec.period),
            {"progress": self._progress, "speed": speed, "effort": effort, "impact": impact},
            _hazards(space),
            self.remaining,
        )

    def remaining(self, state: Array) -> float:
        """The metres of route left from `state` (6,), with stretches beside holes counting more."""
        return self.route.length(state[POSITION])

    def arrived(self, state: Array) -> bool:
        """Whether the marble's centre in `state` (6,) is within its radius of the goal."""
        return math.dist(state[POSITION], self._goal) <= self._maze.ball_radius

    def hole_margin(self, position: tuple[float, float]) -> float:
        """How near a hole's edge progress still counts, in metres.

        It is less for a marble whose `position` is already about that near.
        """
        nearest = np.abs(self._holes - complex(*position)).min(initial=np.inf)
        return min(self.route.hole_margin, float(nearest - self._maze.hole_radius) / 2)

    def _progress(self, rollouts: Rollouts) -> Array:
        """The mean change in the route's length over the steps, in metres.

        The length drops across a hole, so a rollout stops gaining once it comes close to one.
        """
        path = rollouts.forecast.path
        margin = self.hole_margin((path[0, X, 0], path[0, Y, 0]))
        clear = rollouts.steps_clear(margin)
        return mean_route_change(path, clear, self.route.grid, self.route.cell)


def _hazards(space: MazeSpace) -> list[Discs]:
    """The holes, and the points where a marble that rolls along a wall meets one."""
    maze = space.maze
    if not maze.holes:
        return []
    rims = shapely.buffer(shapely.points(maze.holes), maze.hole_radius, quad_segs=32)
    crossings = shapely.get_coordinates(
        shapely.intersection(shapely.boundary(rims), space.strata[EDGE])
    )
    holes = Discs(maze.holes, maze.hole_radius, FREE)
    return [holes, Discs(crossings, 0.0, EDGE)] if len(crossings) else [holes]
