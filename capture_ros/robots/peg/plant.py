"""The peg task's true dynamics."""

import numpy as np

from capture_ros.arrays import Array
from capture_ros.robots.peg.parts import HOLE_DEPTH, PUSH_LIMIT, SEATED_HEIGHT, Z
from capture_ros.robots.peg.rig import Rig
from capture_ros.tasks.plant import Outcome, Plant
from capture_ros.tasks.task import Task

_STEP_LIMIT = 75
_START_RANGE = [-0.03, 0.03, -np.radians(20)], [0.03, 0.06, np.radians(20)]
_DISTURBANCE = np.array([1.0, 1.35])  # the standard deviations, in N on x and z, of each period's
_EXPLORATION_STEPS = 20


class PegPlant(Plant):
    """The Panda and its peg, with the period of `task`.

    An episode succeeds at 24 mm of depth, and otherwise times out.
    """

    def __init__(self, task: Task) -> None:
        self.rig = Rig(task.spec.period)

    def reset(self, rng: np.random.Generator) -> Array:
        """Hold the peg at rest over the hole, at a pose from `rng`, and return the state (7,)."""
        return self._begin(rng, rng.uniform(*_START_RANGE))

    def _begin(self, rng: np.random.Generator, pose: Array) -> Array:
        self.rig.place(pose)
        self._rng = rng
        self._steps = 0
        self.outcome = Outcome.RUNNING
        return self.rig.state()

    def step(self, action: Array) -> Array:
        """Pull for a period towards the pose plus `action` (3,), and return the state (7,)."""
        self.rig.run(np.clip(action, -PUSH_LIMIT, PUSH_LIMIT), self._rng.normal(0, _DISTURBANCE))
        self._steps += 1
        state = self.rig.state()
        if state[Z] <= SEATED_HEIGHT:
            self.outcome = Outcome.SUCCESS
        elif self._steps >= _STEP_LIMIT:
            self.outcome = Outcome.TIMEOUT
        return state

    def safe_action(self) -> Array:
        """Push nowhere, so that the arm stops and yields."""
        return np.zeros(3)

    def joints(self) -> dict[str, float]:
        """The angles of the arm's seven joints, in radians."""
        return {f"panda_joint{i}": angle for i, angle in enumerate(self.rig.angles.tolist(), 1)}

    def explore(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """The states and actions of a clumsy insertion, by a noisy PD controller drawn from `rng`.

        It begins at one of the task's starts, near the hole's mouth, or inside the hole.
        """
        starts = [
            rng.uniform(*_START_RANGE),
            rng.uniform([-0.004, HOLE_DEPTH + 0.001, -0.15], [0.004, HOLE_DEPTH + 0.005, 0.15]),
            np.array([0, rng.uniform(0.002, HOLE_DEPTH), 0]),
        ]
        state = self._begin(rng, starts[rng.choice(3, p=[0.35, 0.45, 0.2])])
        aim_error = rng.normal(0, [0.0005, 0, 0.06]) * rng.choice([0.2, 1, 1.5])
        gain = rng.uniform(0.7, 2.5)
        downward_push = rng.uniform(0.003, 0.02)
        jitter = rng.uniform(0.05, 0.4)
        noise = np.zeros(3)
        states = [state]
        actions = []
        for step in range(_EXPLORATION_STEPS):
            action = gain * (aim_error * (step < 10) - state[:3] - 0.08 * state[3:6])
            action[Z] = -downward_push
            noise = 0.6 * noise + 0.8 * rng.normal(0, jitter * PUSH_LIMIT)
            action = (action + noise).clip(-PUSH_LIMIT, PUSH_LIMIT)
            state = self.step(action)
            actions.append(action)
            states.append(state)
            if (np.array(states[-5:])[:, Z] < SEATED_HEIGHT).all():
                break
        return np.array(states), np.array(actions)
