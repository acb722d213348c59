"""Steering the marble to a goal."""

import math

import numpy as np
import shapely

from capture_ros.arrays import Array, kernel
from capture_ros.errors import InputError
from capture_ros.planning import Discs, Problem, RateTargets, Rollouts
from capture_ros.regions.maze import MazeSpace
from capture_ros.regions.walls import EDGE, FREE
from capture_ros.tasks.labyrinth.board import (
    POSITION,
    RATE_LIMIT,
    TILT_LIMIT,
    TILTS,
    VELOCITY,
    VX,
    VY,
    X,
    Y,
    maze_space,
    require_standing_room,
)
from capture_ros.tasks.labyrinth.route import Route, interpolate
from capture_ros.tasks.mission import Mission
from capture_ros.tasks.task import Task

_BRAKING_STEPS = 4
_BRAKING_GAIN = 0.45  # rad of tilt for each m/s


class Tilts(RateTargets):
    """Tilt targets, whose rest is a level board."""

    def brake(self, state: Array, steps: int) -> Array:
        """Lean against the marble's velocity for a moment, then level."""
        return np.outer(np.arange(steps) < _BRAKING_STEPS, -_BRAKING_GAIN * state[VELOCITY])


class LabyrinthMission(Mission):
    """Follow the shortest safe route, slowly enough and smoothly enough to stay in control."""

    def __init__(self, task: Task, goal: Array | None = None) -> None:
        space, maze = maze_space(task), task.maze
        label = f"{task.maze_path}: goal" if goal is None else "the goal"
        self._goal = np.array(maze.goal) if goal is None else goal
        if goal is not None:
            require_standing_room(space, goal, label)
        self._radius = maze.ball_radius
        self.route = Route(space, np.array(maze.start), self._goal)
        if not self.route.exists:
            raise InputError(
                f"{label} {self._goal.tolist()} has no route from the start; "
                "move it, or open a way between the walls and holes"
            )
        self.problem = Problem(
            Tilts(TILTS, TILT_LIMIT, RATE_LIMIT, task.spec.period),
            {"progress": self._progress, "speed": speed, "effort": effort},
            _hazards(space),
        )

    def remaining(self, state: Array) -> float:
        """The length of the route that is left."""
        return self.route.length(state[POSITION])

    def arrived(self, state: Array) -> bool:
        """Whether the marble's centre is within its radius of the goal."""
        return math.dist(state[POSITION], self._goal) <= self._radius

    def _progress(self, rollouts: Rollouts) -> Array:
        """The mean change in the route's length over the steps, in metres.

        The length drops across a hole, so a rollout stops gaining once it comes close to one.
        """
        path = rollouts.forecast.path
        clear = rollouts.steps_clear(min(self.route.keep_off, rollouts.clearance[0].max() / 2))
        return _mean_gain(path, clear, self.route.grid, self.route.cell)


def speed(rollouts: Rollouts) -> Array:
    """The mean square of the marble's speed."""
    path = rollouts.forecast.path[1:]
    return (path[:, VX] ** 2 + path[:, VY] ** 2).mean(axis=0)


def effort(rollouts: Rollouts) -> Array:
    """The mean square of the motors' speeds."""
    actions = rollouts.forecast.actions
    return np.einsum("tmn,tmn->n", actions, actions) / len(actions)


def _hazards(space: MazeSpace) -> list[Discs]:
    """The holes, and the points where a marble that rolls along a wall meets one."""
    maze = space.maze
    if not maze.holes:
        return []
    rims = shapely.buffer(shapely.points(maze.holes), maze.hole_radius, quad_segs=32)
    crossings = shapely.get_coordinates(shapely.intersection(shapely.boundary(rims), space.strata[EDGE]))
    hazards = [Discs(maze.holes, maze.hole_radius, FREE), Discs(crossings, 0.0, EDGE)]
    return [hazard for hazard in hazards if len(hazard.centres)]


@kernel
def _mean_gain(path: Array, clear: Array, grid: Array, cell: float) -> Array:
    steps, gains = len(path) - 1, np.empty(len(clear))
    start = interpolate(grid, cell, path[0, X, 0], path[0, Y, 0])
    for i in range(len(clear)):
        total, length = 0.0, start
        for step in range(1, steps + 1):
            if step <= clear[i]:
                length = interpolate(grid, cell, path[step, X, i], path[step, Y, i])
            total += length
        gains[i] = total / steps - start
    return gains
