"""Steering the marble to a goal."""

import math
from functools import cache

import numpy as np
import shapely

from capture_ros.arrays import Array, kernel
from capture_ros.errors import InputError
from capture_ros.planning import Discs, Problem, RateTargets, Rollouts
from capture_ros.regions.maze import MazeSpace
from capture_ros.regions.walls import EDGE, FREE
from capture_ros.tasks.labyrinth.board import (
    GRAVITY,
    POSITION,
    RATE_LIMIT,
    TILT_LIMIT,
    TILT_X,
    TILT_Y,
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

_CAUTION = 7.0
_STIFFNESS, _DAMPING = 10.0, 5.5  # of the correction, in 1/s² and 1/s
_BRAKING_STEPS = 4
_BRAKING_GAIN = 0.45  # rad of tilt for each m/s


class Tilts(RateTargets):
    """Tilt targets, whose rest is a level board."""

    def brake(self, state: Array, steps: int) -> Array:
        """Lean against the marble's velocity for a moment, then level."""
        return np.outer(np.arange(steps) < _BRAKING_STEPS, -_BRAKING_GAIN * state[VELOCITY])

    def correct(self, error: Array, steps: int) -> Array:
        """The tilts with which a PD controller would bring a free marble back to the plan."""
        return _recovery(steps, self._period) @ np.array([error[POSITION], error[VELOCITY]])


class LabyrinthMission(Mission):
    """Follow the shortest safe route, slowly enough and smoothly enough to stay in control."""

    def __init__(self, task: Task, goal: Array | None = None) -> None:
        space, maze = maze_space(task), task.maze
        label = f"{task.maze_path}: goal" if goal is None else "the goal"
        self._goal = np.array(maze.goal) if goal is None else goal
        if goal is not None:
            require_standing_room(space, goal, label)
        self._radius, self._hole_radius = maze.ball_radius, maze.hole_radius
        self._holes = np.array([complex(*hole) for hole in maze.holes])
        self.route = Route(space, np.array(maze.start), self._goal, _CAUTION)
        if not self.route.exists:
            raise InputError(
                f"{label} {self._goal.tolist()} has no route from the start; "
                "move it, or open a way between the walls and holes"
            )
        self.problem = Problem(
            Tilts(TILTS, TILT_LIMIT, RATE_LIMIT, task.spec.period),
            {"progress": self._progress, "speed": speed, "effort": effort, "impact": impact},
            _hazards(space),
            self.remaining,
        )

    def remaining(self, state: Array) -> float:
        """The length of the route that is left, in which stretches beside holes count more."""
        return self.route.length(state[POSITION])

    def arrived(self, state: Array) -> bool:
        """Whether the marble's centre is within its radius of the goal."""
        return math.dist(state[POSITION], self._goal) <= self._radius

    def keep_off(self, position: tuple[float, float]) -> float:
        """How near a hole progress still counts; less for a marble that is already that near."""
        nearest = np.abs(self._holes - complex(*position)).min(initial=np.inf)
        return min(self.route.keep_off, float(nearest - self._hole_radius) / 2)

    def _progress(self, rollouts: Rollouts) -> Array:
        """The mean change in the route's length over the steps, in metres.

        The length drops across a hole, so a rollout stops gaining once it comes close to one.
        """
        path = rollouts.forecast.path
        clear = rollouts.steps_clear(self.keep_off((path[0, X, 0], path[0, Y, 0])))
        return _mean_gain(path, clear, self.route.grid, self.route.cell)


@cache
def _recovery(steps: int, period: float) -> Array:
    """The PD controller's tilts (T, 2) after a unit error in position, and in velocity."""
    (offset, drift), tilts = np.eye(2), np.zeros((steps, 2))
    for step in range(steps):
        pull = -_STIFFNESS * offset - _DAMPING * drift
        tilts[step] = pull / GRAVITY
        drift = drift + pull * period
        offset = offset + drift * period
    return tilts


def speed(rollouts: Rollouts) -> Array:
    """The mean square of the marble's speed."""
    return _mean_square(rollouts.forecast.path[1:], VX, VY)


def effort(rollouts: Rollouts) -> Array:
    """The mean square of the motors' speeds."""
    return _mean_square(rollouts.forecast.actions, 0, 1)


def impact(rollouts: Rollouts) -> Array:
    """The mean square of what the walls do to the velocity in a step. Hard knocks go astray."""
    system = rollouts.forecast.system
    rolling = system.model.parameters.get("rolling")
    pull = (rolling.value if rolling else 1.0) * GRAVITY * system.spec.period / 2
    return _mean_knock(rollouts.forecast.path, np.float32(pull))


@kernel
def _mean_knock(path: Array, pull: np.float32) -> Array:
    totals = np.zeros(path.shape[2], np.float32)
    for step in range(1, len(path)):
        before, after = path[step - 1], path[step]
        for velocity, tilt in ((VX, TILT_X), (VY, TILT_Y)):
            for i in range(len(totals)):
                free = before[velocity, i] + pull * (before[tilt, i] + after[tilt, i])
                totals[i] += (after[velocity, i] - free) ** 2
    return totals / np.float32(len(path) - 1)


@kernel
def _mean_square(values: Array, first: int, second: int) -> Array:
    totals = np.zeros(values.shape[2], np.float32)
    for step in range(len(values)):
        for i in range(len(totals)):
            totals[i] += values[step, first, i] ** 2 + values[step, second, i] ** 2
    return totals / np.float32(len(values))


def _hazards(space: MazeSpace) -> list[Discs]:
    """The holes, and the points where a marble that rolls along a wall meets one."""
    maze = space.maze
    if not maze.holes:
        return []
    rims = shapely.buffer(shapely.points(maze.holes), maze.hole_radius, quad_segs=32)
    crossings = shapely.get_coordinates(
        shapely.intersection(shapely.boundary(rims), space.strata[EDGE])
    )
    hazards = [Discs(maze.holes, maze.hole_radius, FREE), Discs(crossings, 0.0, EDGE)]
    return [hazard for hazard in hazards if len(hazard.centres)]


@kernel
def _mean_gain(path: Array, clear: Array, grid: Array, cell: float) -> Array:
    steps, samples = len(path) - 1, len(clear)
    start = interpolate(grid, cell, path[0, X, 0], path[0, Y, 0])
    gains, totals = np.zeros(samples, np.float32), np.zeros(samples, np.float32)
    for step in range(1, steps + 1):
        for i in range(samples):
            gain = interpolate(grid, cell, path[step, X, i], path[step, Y, i]) - start
            gains[i] = gain if step <= clear[i] else gains[i]
            totals[i] += gains[i]
    return totals / np.float32(steps)
