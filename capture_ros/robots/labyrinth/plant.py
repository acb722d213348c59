"""The labyrinth's true dynamics: lagging, noisy motors and a disturbed marble."""

import math

import numpy as np
import shapely

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.robots.labyrinth.board import RATE_LIMIT, TILT_LIMIT, maze_space
from capture_ros.robots.labyrinth.rig import MAX_PENETRATION, TICK, Rig
from capture_ros.robots.labyrinth.space import MazeSpace
from capture_ros.robots.labyrinth.walls import CORNER
from capture_ros.tasks.plant import Outcome, Plant
from capture_ros.tasks.task import Task

_TIME_LIMIT = 90.0  # s
_EXPLORATION_STEPS = 40
_MIN_BALL_RADIUS = 0.001  # m; a smaller ball needs too fine a time step


class LabyrinthPlant(Plant):
    """The marble in the maze of `task`. It succeeds at the goal, and fails in a hole.

    The state is [x, vx, y, vy, tilt_x, tilt_y]; the motors' speeds are hidden.

    Raises:
        InputError: The ball is too small, or its start is in a wall or a hole.
    """

    drifts = ("disturbance", "friction", "delay")
    lag = 0.04  # s, of the motors, first order
    gain_noise = 0.1  # the standard deviation of the motors' gain, redrawn every period
    disturbance = 0.1  # m/s² of the rolling marble's acceleration, on each axis

    def __init__(self, task: Task) -> None:
        self._space = maze_space(task)
        self._maze = maze = self._space.maze
        self._period = task.spec.period
        if maze.ball_radius < _MIN_BALL_RADIUS:
            raise InputError(f"{task.maze_path}: ball_radius: give at least {_MIN_BALL_RADIUS} m")
        self._start = np.array(maze.start)
        self._space.require_clear(self._start, f"{task.maze_path}: start")
        self._impact_space = MazeSpace(maze, tolerance=MAX_PENETRATION * maze.ball_radius)
        self._rig = Rig(maze)

    def reset(self, rng: np.random.Generator) -> Array:
        """Put the marble at rest on the start of a level board. Noise will come from `rng`."""
        return self._begin(rng, self._start, np.zeros(2), self._space.holes)

    def _begin(
        self, rng: np.random.Generator, position: Array, velocity: Array, holes: Array
    ) -> Array:
        self._rig.place(position, velocity, np.zeros(2))
        self._rng = rng
        self._holes = holes
        self._steps = 0
        self._motor_speeds = [0.0, 0.0]
        self._last_action = np.zeros(2)
        self.outcome = Outcome.RUNNING
        return self._state(position, velocity)

    def step(self, action: Array) -> Array:
        """Command the tilt rates `action` (2,), in rad/s, for a period, and return the state.

        A marble that falls stays where its centre entered the hole.
        """
        rig = self._rig
        applied = self._last_action if "delay" in self.drifted else action
        self._last_action = action
        if "friction" in self.drifted:
            rig.set_friction(walls=0.6, drag=3.0)
        disturbance = self.disturbance * (3 if "disturbance" in self.drifted else 1)
        gains = 1 + self.gain_noise * self._rng.standard_normal(2)
        rate_x, rate_y = _limit_rates(gains * _limit_rates(applied)).tolist()
        rig.set_disturbance(*disturbance * self._rng.standard_normal(2))
        track = np.empty((round(self._period / TICK), 2))
        for tick in range(len(track)):
            rig.tick(self._turn_motor(0, rate_x), self._turn_motor(1, rate_y))
            track[tick] = rig.position()
        self._steps += 1
        distances = np.linalg.norm(track[:, None] - self._holes, axis=2)
        fallen = (distances < self._maze.hole_radius).any(axis=1)
        if fallen.any():
            self.outcome = Outcome.FAILURE
            return self._state(track[fallen.argmax()], np.zeros(2))
        if math.dist(track[-1], self._maze.goal) <= self._maze.ball_radius:
            self.outcome = Outcome.SUCCESS
        elif self._steps >= round(_TIME_LIMIT / self._period):
            self.outcome = Outcome.TIMEOUT
        return self._state(track[-1], rig.velocity())

    def _turn_motor(self, axis: int, rate: float) -> float:
        """The tilt after one tick of a lagging motor, which stalls at the end stops."""
        error = self._motor_speeds[axis] - rate
        next_error = error * math.exp(-TICK / self.lag)
        tilt = self._rig.tilts[axis] + rate * TICK + (error - next_error) * self.lag
        self._motor_speeds[axis] = rate + next_error if abs(tilt) < TILT_LIMIT else 0.0
        return min(max(tilt, -TILT_LIMIT), TILT_LIMIT)

    def _state(self, position: Array, velocity: Array) -> Array:
        if not self._space.is_feasible(position):
            # Caught in the middle of an impact: the solver lets the rigid ball sink in a little.
            position = self._impact_space.locate(position[None]).points[0]
        tilts = np.clip(self._rig.tilts, -TILT_LIMIT, TILT_LIMIT)
        return np.array([position[0], velocity[0], position[1], velocity[1], *tilts])

    def safe_action(self) -> Array:
        """Level the board. Stopping the motors would leave it tilted."""
        return self._rates_towards(np.zeros(2))

    def joints(self) -> dict[str, float]:
        """The angles of the two hinges, in radians."""
        tilt_x, tilt_y = self._rig.tilts
        return {"tilt_x": tilt_x, "tilt_y": tilt_y}

    def _rates_towards(self, tilts: Array) -> Array:
        return _limit_rates((tilts - self._rig.tilts) / self._period)

    def explore(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """The states and actions of chasing tilts from `rng`, from anywhere, with no holes.

        Covering the holes keeps the steps that a fall would have cut short, which are the ones
        that a planner most needs to know about.
        """
        position, bias = self._exploration_start(rng)
        states = [self._begin(rng, position, rng.normal(0, 0.05, 2), np.empty((0, 2)))]
        actions = []
        amplitude = rng.uniform(0.3, 1.0) * TILT_LIMIT
        jitter = rng.uniform(0, 0.4) * TILT_LIMIT
        for step in range(_EXPLORATION_STEPS):
            if step == 0 or rng.random() < 0.15:
                mean_tilts = amplitude * (rng.uniform(-1, 1, 2) + bias)
            target = (mean_tilts + rng.normal(0, jitter, 2)).clip(-TILT_LIMIT, TILT_LIMIT)
            action = self._rates_towards(target)
            actions.append(action)
            states.append(self.step(action))
        return np.array(states), np.array(actions)

    def _exploration_start(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """A feasible position, and a bias for the tilts.

        Corners are rare, so half of the episodes start beside one and lean towards it.
        """
        corners = shapely.get_coordinates(self._space.strata[CORNER])
        corner = rng.choice(corners) if len(corners) and rng.random() < 0.5 else None
        bias = np.zeros(2)
        while True:
            position = rng.uniform(0, self._maze.size)
            if corner is not None:
                offset = rng.normal(0, self._maze.ball_radius / 2, 2)
                position = corner + offset
                bias = -offset / np.linalg.norm(offset)
            if self._space.is_feasible(position):
                return position, bias


def _limit_rates(rates: Array) -> Array:
    return np.clip(rates, -RATE_LIMIT, RATE_LIMIT)
