"""A plant's episodes, step by step."""

from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.demo.settings import PlantSettings
from capture_ros.errors import InputError
from capture_ros.tasks import Outcome, Plant, Task
from capture_ros.tasks.plant import Percept

_PLANT = 2  # a stream of the seed; a log takes 1, and the control step 3 to 5


class Observation(NamedTuple):
    """The plant's `state` (d,) at a step, and the action (m,) that was `applied` to reach it."""

    episode: int
    step: int
    state: Array
    applied: Array
    outcome: Outcome = Outcome.RUNNING
    percept: Percept | None = None

    @property
    def measured(self) -> Array:
        """The state as the robot knows it."""
        return self.percept.state if self.percept else self.state

    def follows(self, before: "Observation | None") -> bool:
        """Whether this is one step after `before`."""
        return before is not None and (self.episode, self.step - 1) == before[:2]

    def repeats(self, before: "Observation | None") -> bool:
        """Whether this is `before` again, as a plant that stands still sends it."""
        return (
            before is not None
            and self[:2] == before[:2]
            and np.array_equal(self.state, before.state)
        )

    def ending(self, period: float) -> str:
        """How the episode ended, in words."""
        return f"Episode {self.episode + 1}: {self.outcome.value} after {self.step * period:.1f} s"


class Simulation:
    """A plant that counts its episodes and steps."""

    def __init__(self, task: Task, settings: PlantSettings) -> None:
        self.plant: Plant = task.plant()
        self.steps, self._seed, self._idle = 0, settings.seed, np.zeros(len(task.spec.action))
        self._drift = tuple(settings.drift.replace(",", " ").split())
        self._drift_step = settings.drift_step
        for name in {*self._drift} - {*self.plant.drifts}:
            known = ", ".join(self.plant.drifts) or "none"
            raise InputError(f"drift: '{name}' is not one of this plant's, which are {known}")

    def begin(self, episode: int) -> Observation:
        """Start an episode. Its noise depends on the seed and its number alone."""
        state = self.plant.reset(np.random.default_rng([self._seed, _PLANT, episode]))
        percept = self.plant.perceive()
        # A robot that is steered by setpoints has one from the start.
        applied = self.plant.safe_action() if percept else self._idle
        self.now = Observation(episode, 0, state, applied, percept=percept)
        return self.now

    def step(self, action: Array) -> Observation:
        """Apply an action for one period."""
        if self.steps == self._drift_step:
            self.plant.drifted = self._drift
        state, now, self.steps = self.plant.step(action), self.now, self.steps + 1
        self.now = Observation(
            now.episode, now.step + 1, state, action, self.plant.outcome, self.plant.perceive()
        )
        return self.now
