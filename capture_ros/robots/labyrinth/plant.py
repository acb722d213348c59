"""The labyrinth's true dynamics: lagging, noisy motors and a disturbed marble."""

import math

import numpy as np
import shapely

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.regions.space import INFEASIBLE
from capture_ros.robots.labyrinth.board import (
    RATE_LIMIT,
    TILT_LIMIT,
    maze_space,
    require_standing_room,
)
from capture_ros.robots.labyrinth.rig import SINKING, TICK, Rig
from capture_ros.robots.labyrinth.space import MazeSpace
from capture_ros.robots.labyrinth.walls import CORNER
from capture_ros.tasks.plant import Outcome, Plant
from capture_ros.tasks.task import Task

TIME_LIMIT = 90.0
_DIRTY = 0.6, 3.0  # the walls' friction, and the marble's drag in 1/s
_EXPLORATION_STEPS = 40
_SMALLEST_BALL = 0.001  # m, in radius; a smaller one needs too fine a time step


class LabyrinthPlant(Plant):
    """The state is [x, vx, y, vy, tilt_x, tilt_y]; the motors' speeds are hidden."""

    drifts = ("disturbance", "friction", "delay")
    lag = 0.04  # s, of the motors, first order
    gain_noise = 0.1
    disturbance = 0.1  # m/s² of the rolling marble's acceleration, on each axis

    def __init__(self, task: Task) -> None:
        self._maze, self._period, self._space = (
            maze_space(task).maze,
            task.spec.period,
            maze_space(task),
        )
        if self._maze.ball_radius < _SMALLEST_BALL:
            raise InputError(f"{task.maze_path}: ball_radius: give at least {_SMALLEST_BALL} m")
        require_standing_room(self._space, np.array(self._maze.start), f"{task.maze_path}: start")
        self._impact_space = MazeSpace(self._maze, tolerance=SINKING * self._maze.ball_radius)
        self._rig = Rig(self._maze)

    def reset(self, rng: np.random.Generator) -> Array:
        """Put the marble at rest on the start of a level board."""
        holes = np.reshape(self._maze.holes, (-1, 2))
        return self._begin(rng, np.array(self._maze.start), np.zeros(2), holes)

    def _begin(
        self, rng: np.random.Generator, position: Array, velocity: Array, holes: Array
    ) -> Array:
        self._rig.place(position, velocity, np.zeros(2))
        self._rng, self._holes, self._steps = rng, holes, 0
        self._speeds, self._last, self.outcome = [0.0, 0.0], np.zeros(2), Outcome.RUNNING
        return self._state(position, velocity)

    def step(self, action: Array) -> Array:
        """A marble that falls stays where its centre entered the hole."""
        rig, before, self._last = self._rig, self._last, action
        if "delay" in self.drifted:
            action = before
        if "friction" in self.drifted:
            rig.set_friction(*_DIRTY)
        disturbance = self.disturbance * (3 if "disturbance" in self.drifted else 1)
        gains = 1 + self.gain_noise * self._rng.standard_normal(2)
        wanted = np.clip(gains * np.clip(action, -RATE_LIMIT, RATE_LIMIT), -RATE_LIMIT, RATE_LIMIT)
        rig.push(*disturbance * self._rng.standard_normal(2))
        wanted_x, wanted_y = wanted.tolist()
        track = np.empty((round(self._period / TICK), 2))
        for tick in range(len(track)):
            rig.tick(self._turn(0, wanted_x), self._turn(1, wanted_y))
            track[tick] = rig.position()
        self._steps += 1
        distances = np.linalg.norm(track[:, None] - self._holes, axis=2)
        fallen = (distances < self._maze.hole_radius).any(axis=1)
        if fallen.any():
            self.outcome = Outcome.FAILURE
            return self._state(track[fallen.argmax()], np.zeros(2))
        if math.dist(track[-1], self._maze.goal) <= self._maze.ball_radius:
            self.outcome = Outcome.SUCCESS
        elif self._steps >= round(TIME_LIMIT / self._period):
            self.outcome = Outcome.TIMEOUT
        return self._state(track[-1], rig.velocity())

    def _turn(self, axis: int, wanted: float) -> float:
        """The tilt after one tick of a lagging motor, which stalls at the end stops."""
        gap = self._speeds[axis] - wanted
        left = gap * math.exp(-TICK / self.lag)
        tilt = self._rig.tilts[axis] + wanted * TICK + (gap - left) * self.lag
        self._speeds[axis] = wanted + left if abs(tilt) < TILT_LIMIT else 0.0
        return min(max(tilt, -TILT_LIMIT), TILT_LIMIT)

    def _state(self, position: Array, velocity: Array) -> Array:
        if self._space.locate(position[None]).kinds[0] == INFEASIBLE:
            # Caught in the middle of an impact: the solver lets the rigid ball sink in a little.
            position = self._impact_space.locate(position[None]).points[0]
        tilts = np.clip(self._rig.tilts, -TILT_LIMIT, TILT_LIMIT)
        return np.array([position[0], velocity[0], position[1], velocity[1], *tilts])

    def safe_action(self) -> Array:
        """Level the board. Stopping the motors would leave it tilted."""
        return self._towards(np.zeros(2))

    def joints(self) -> dict[str, float]:
        """The two hinges."""
        return dict(zip(("tilt_x", "tilt_y"), self._rig.tilts, strict=True))

    def _towards(self, tilts: Array) -> Array:
        return np.clip((tilts - self._rig.tilts) / self._period, -RATE_LIMIT, RATE_LIMIT)

    def explore(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Chase random tilts from a random place, with the holes covered.

        Covered holes keep the steps that would have been cut short by a fall, which are the ones
        that a planner most needs to know about.
        """
        position, inward = self._exploration_start(rng)
        states = [self._begin(rng, position, rng.normal(0, 0.05, 2), np.empty((0, 2)))]
        actions, lean = [], np.zeros(2)
        reach, jitter = rng.uniform(0.3, 1.0) * TILT_LIMIT, rng.uniform(0, 0.4) * TILT_LIMIT
        for step in range(_EXPLORATION_STEPS):
            if step == 0 or rng.random() < 0.15:
                lean = reach * (rng.uniform(-1, 1, 2) + inward)
            target = np.clip(lean + rng.normal(0, jitter, 2), -TILT_LIMIT, TILT_LIMIT)
            actions.append(self._towards(target))
            states.append(self.step(actions[-1]))
        return np.array(states), np.array(actions)

    def _exploration_start(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """A feasible place, and a bias for the tilts.

        Corners are rare, so half of the episodes start beside one and lean towards it.
        """
        corners = shapely.get_coordinates(self._space.strata[CORNER])
        corner = rng.choice(corners) if len(corners) and rng.random() < 0.5 else None
        while True:
            position, inward = rng.uniform(0, self._maze.size), np.zeros(2)
            if corner is not None:
                offset = rng.normal(0, self._maze.ball_radius / 2, 2)
                position, inward = corner + offset, -offset / np.linalg.norm(offset)
            if self._space.locate(position[None]).kinds[0] != INFEASIBLE:
                return position, inward
