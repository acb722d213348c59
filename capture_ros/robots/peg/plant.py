"""The peg task's true dynamics."""

import numpy as np

from capture_ros.arrays import Array
from capture_ros.robots.peg.parts import HOLE_DEPTH, PUSH_LIMIT, SEATED_HEIGHT, Z
from capture_ros.robots.peg.rig import Rig
from capture_ros.tasks.plant import Outcome, Plant
from capture_ros.tasks.task import Task

STEPS = 75
STARTS = np.array([[-0.03, 0.03, -np.radians(20)], [0.03, 0.06, np.radians(20)]])
DISTURBANCE = np.array([1.0, 1.35])  # N on x and z, redrawn every period
_EXPLORATION_STEPS = 20


class PegPlant(Plant):
    """An episode succeeds at 24 mm of depth, and otherwise times out."""

    def __init__(self, task: Task) -> None:
        self.rig = Rig(task.spec.period)

    def reset(self, rng: np.random.Generator) -> Array:
        """Hold the peg at rest, somewhere over the hole."""
        return self.begin(rng, rng.uniform(*STARTS))

    def begin(self, rng: np.random.Generator, pose: Array) -> Array:
        """Start from rest at a pose."""
        self.rig.place(pose)
        self._rng, self._steps, self.outcome = rng, 0, Outcome.RUNNING
        return self.rig.state()

    def step(self, action: Array) -> Array:
        """Pull towards the target for one period."""
        self.rig.run(np.clip(action, -PUSH_LIMIT, PUSH_LIMIT), self._rng.normal(0, DISTURBANCE))
        state, self._steps = self.rig.state(), self._steps + 1
        if state[Z] <= SEATED_HEIGHT:
            self.outcome = Outcome.SUCCESS
        elif self._steps >= STEPS:
            self.outcome = Outcome.TIMEOUT
        return state

    def safe_action(self) -> Array:
        """Push nowhere, so that the arm stops and yields."""
        return np.zeros(3)

    def joints(self) -> dict[str, float]:
        """The arm's seven."""
        return {f"panda_joint{i}": angle for i, angle in enumerate(self.rig.angles.tolist(), 1)}

    def explore(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Head for the hole clumsily: from a task's start, from near the mouth, or from inside."""
        starts = [
            rng.uniform(*STARTS),
            rng.uniform([-0.004, HOLE_DEPTH + 0.001, -0.15], [0.004, HOLE_DEPTH + 0.005, 0.15]),
            np.array([0, rng.uniform(0.002, HOLE_DEPTH), 0]),
        ]
        states, actions = [self.begin(rng, starts[rng.choice(3, p=[0.35, 0.45, 0.2])])], []
        aim = rng.normal(0, [0.0005, 0, 0.06]) * rng.choice([0.2, 1, 1.5])
        gain, press, jitter = (
            rng.uniform(0.7, 2.5),
            rng.uniform(0.003, 0.02),
            rng.uniform(0.05, 0.4),
        )
        wander = np.zeros(3)
        for step in range(_EXPLORATION_STEPS):
            pose, speeds = states[-1][:3], states[-1][3:6]
            action = gain * (aim * (step < 10) - pose - 0.08 * speeds)
            action[Z] = -press
            wander = 0.6 * wander + 0.8 * rng.normal(0, jitter * PUSH_LIMIT)
            actions.append(np.clip(action + wander, -PUSH_LIMIT, PUSH_LIMIT))
            states.append(self.step(actions[-1]))
            if (np.array(states[-5:])[:, Z] < SEATED_HEIGHT).all():
                break
        return np.array(states), np.array(actions)
