"""The rover's hard check, for the marble: pass an action only if a hold after it stays clear.

A hold is linear feedback towards where the marble would stop. Its tube is calibrated on real holds,
over their whole window.
"""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.linalg import expm, solve_discrete_are
from scipy.optimize import nnls

from capture_ros.arrays import Array
from capture_ros.conformal import GroupedScores
from capture_ros.planning import Plan
from capture_ros.regions import Inputs, ParticleModel
from capture_ros.robots.labyrinth.board import (
    GRAVITY,
    POSITION,
    RATE_LIMIT,
    TILT_LIMIT,
    TILTS,
    VELOCITY,
)
from capture_ros.robots.labyrinth.maze_file import Maze
from capture_ros.runtime import Observation
from capture_ros.tasks import Plant, Task

_STEPS = 8  # of a hold, which has about stopped by then
_COAST = 0.25  # s of its velocity, to the point that it holds
_TOLERATED = 0.003  # m of error, which weighs as much as the motors' top speed
_HOLDS_IN_A_RUN = 6
_DRIVE = 5  # steps towards random tilts between two holds
_CANDIDATES = RATE_LIMIT * np.array([*product(np.linspace(-1, 1, 5), repeat=2)])


class Hold:
    """The feedback for a fitted `model` of the marble with this `period`, and its predictions."""

    def __init__(self, model: ParticleModel, period: float) -> None:
        self._model = model
        self._period = period
        values = {name: one.value for name, one in model.parameters.items()}
        lag = max(values["lag"], 1e-3)
        # One axis: the position, the velocity, the tilt, the motor's speed, and its command.
        rates = np.diag([1, values["rolling"] * GRAVITY, 1, 1 / lag], 1)
        rates -= np.diag([0, values["drag"], 0, 1 / lag, 0])
        a, b = np.hsplit(expm(rates * period)[:4], [4])
        effort = np.array([[RATE_LIMIT**-2]])
        costs = solve_discrete_are(a, b, np.diag([_TOLERATED**-2, 0, TILT_LIMIT**-2, 0]), effort)
        self._gains = np.linalg.solve(effort + b.T @ costs @ b, b.T @ costs @ a)[0]
        self._gains[3] *= -math.expm1(-period / lag)  # the motor's speed, from its last command

    def on(self, task: Task) -> "Hold":
        """The same hold, among the walls of another `task`."""
        values = {name: one.value for name, one in self._model.parameters.items()}
        return Hold(task.system.model.with_values(values), self._period)

    def action(self, states: Array, previous: Array, anchors: Array) -> Array:
        """The rates (2, n) in `states` (6, n) after `previous` (2, n), to hold `anchors` (2, n)."""
        errors = np.array([states[POSITION] - anchors, states[VELOCITY], states[TILTS], previous])
        return np.clip(-np.tensordot(self._gains, errors, 1), -RATE_LIMIT, RATE_LIMIT)

    def paths(self, state: Array, previous: Array, firsts: Array) -> tuple[Array, Array]:
        """From a `state` (6,) after `previous` (2,), take each of `firsts` (n, 2) and then hold.

        Returns:
            The positions (1 + steps, 2, n), and the anchors (2, n).
        """
        actions = firsts.T
        states = np.tile(state[:, None], len(firsts))
        before = np.tile(previous[:, None], len(firsts))
        rng = np.random.default_rng(0)
        path = []
        for step in range(1 + _STEPS):
            states = self._model.rollout(Inputs(states, actions[None], before), 1, 1, rng)[0, :, 0]
            path.append(states[POSITION])
            if not step:
                anchors = states[POSITION] + _COAST * states[VELOCITY]
            before, actions = actions, self.action(states, actions, anchors)
        return np.array(path), anchors

    def errors(self, plant: Plant, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """The speeds (n,) before `count` real holds, and their errors (n, 1 + steps) in metres."""
        speeds, errors = [], []
        while len(speeds) < count:
            states, actions = plant.explore(rng)  # which leaves the holes covered
            state, action = states[-1], actions[-1]
            for _ in range(_HOLDS_IN_A_RUN):
                target = rng.uniform(-0.6, 0.6, 2) * TILT_LIMIT
                for _ in range(_DRIVE):
                    action = np.clip(
                        (target - state[TILTS]) / self._period, -RATE_LIMIT, RATE_LIMIT
                    )
                    state = plant.step(action)
                first = rng.uniform(-RATE_LIMIT, RATE_LIMIT, 2) / 2
                path, anchors = self.paths(state, action, first[None])
                speeds.append(math.hypot(*state[VELOCITY]))
                errors.append([])
                for step, expected in enumerate(path[:, :, 0]):
                    held = self.action(state[:, None], action[:, None], anchors)[:, 0]
                    action = held if step else first
                    state = plant.step(action)
                    errors[-1].append(math.dist(state[POSITION], expected))
        return np.array(speeds), np.array(errors)


@dataclass(frozen=True, eq=False)
class HoldTube:
    """Each step's radius is its `weights` (1 + steps, 2) on 1 and the speed, times a threshold.

    The `scores` (n,) are those of whole holds.
    """

    weights: Array
    scores: Array

    @classmethod
    def fit(cls, speeds: Array, errors: Array) -> "HoldTube":
        """Shape it on a third of the holds from `Hold.errors`, and score the rest."""
        cut = len(speeds) // 3
        terms = np.column_stack([np.ones(len(speeds)), speeds])
        weights = np.array([nnls(terms[:cut], column)[0] for column in errors[:cut].T])
        weights[:, 0] = np.maximum(weights[:, 0], 1e-5)
        return cls(weights, (errors / (terms @ weights.T))[cut:].max(axis=1))

    def radii(self, speed: float, alpha: float) -> Array:
        """Those (1 + steps,) that hold a whole window from this `speed` with chance 1 - `alpha`."""
        return self.weights @ [1, speed] * GroupedScores.collect(self.scores).threshold(alpha)


@dataclass(frozen=True, eq=False)
class HoldCheck:
    """Stands between the planner and a `maze`, with a `hold` and its `tube` at this `alpha`.

    No tube fits through the narrowest gaps. So while the marble is held up, it shrinks to 1/e in
    each `patience`, as the planner's risk does.
    """

    hold: Hold
    tube: HoldTube
    maze: Maze
    alpha: float
    patience: float

    def __call__(self, now: Observation, plan: Plan) -> Array:
        """The action nearest the `plan`'s that passes at `now`; or that itself, if none does."""
        candidates = np.vstack([plan.action, _CANDIDATES])
        paths, _ = self.hold.paths(now.state, now.applied, candidates)
        offsets = paths[..., None] - np.transpose(self.maze.holes)[:, None]
        gaps = np.hypot(offsets[:, 0], offsets[:, 1]).min(axis=2) - self.maze.hole_radius
        radii = self.tube.radii(math.hypot(*now.state[VELOCITY]), self.alpha)
        margins = (gaps / radii[:, None]).min(axis=0)
        passes = margins >= math.exp(-plan.stall_time / self.patience)
        changes = np.linalg.norm(candidates - plan.action, axis=1)
        return candidates[np.where(passes, changes, np.inf).argmin()]
