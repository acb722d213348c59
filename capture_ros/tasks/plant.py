"""What a task's `plant` must be: a simulator of the true robot."""

from abc import ABC, abstractmethod
from enum import Enum
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.world.obstacles import Obstacle


class Outcome(str, Enum):
    """How an episode stands."""

    RUNNING = "running"
    SUCCESS = "success"
    FAILURE = "failure"
    TIMEOUT = "timeout"


class Percept(NamedTuple):
    """What a simulated robot knows, all in the state's frame.

    Attributes:
        state: The state (d,) as its sensor reports it.
        waypoints: Those that are left (k, s), over the task's `setpoint` names.
        obstacles: Those that it sees, over the task's `position` names.
    """

    state: Array
    waypoints: Array
    obstacles: tuple[Obstacle, ...]


class Plant(ABC):
    """A simulator, built as `Plant(task)`. The same generator gives the same episode.

    Attributes:
        outcome: How the episode stands.
        drifts: The changes that it can undergo, to try a monitor on.
        drifted: Those that are in force.
    """

    outcome = Outcome.RUNNING
    drifts: tuple[str, ...] = ()
    drifted: tuple[str, ...] = ()

    @abstractmethod
    def reset(self, rng: np.random.Generator) -> Array:
        """Start an episode that draws its noise from `rng`, and return its state (d,)."""

    @abstractmethod
    def step(self, action: Array) -> Array:
        """Apply `action` (m,) for one period, update `outcome`, and return the state (d,)."""

    @abstractmethod
    def safe_action(self) -> Array:
        """The action (m,) to take when nobody commands one."""

    def perceive(self) -> Percept | None:
        """What the robot knows now, if that is not its true state."""
        return None

    def joints(self) -> dict[str, float]:
        """Joint positions to publish, by name, in radians or metres."""
        return {}

    @abstractmethod
    def explore(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """One episode for calibration, drawn from `rng`: states (T + 1, d) and actions (T, m)."""
