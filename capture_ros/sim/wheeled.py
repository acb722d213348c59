"""What a simulator of a wheeled robot offers, beyond any plant."""

from abc import abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array
from capture_ros.tasks.plant import Plant


class WheeledPlant(Plant):
    """A robot on an empty floor. Its state is its odometry: x, y, heading, speed, sideways, turn.

    Attributes:
        swept: The true poses (k, 3) that it passed through in the last period.
        velocity: The true speed, sideways speed and turn.
    """

    swept: Array
    velocity: Array

    @property
    def pose(self) -> Array:
        """The true x, y and heading."""
        return self.swept[-1]

    @abstractmethod
    def place(self, pose: ArrayLike, rng: np.random.Generator) -> Array:
        """Start a run at rest at `pose` (3,), with noise from `rng`, and return the state (6,).

        The odometry starts at `pose` too.
        """

    @abstractmethod
    def halt(self, pose: Array) -> Array:
        """Put the robot back at `pose` (3,), at rest, as a bump does. Return the state (6,)."""

    @abstractmethod
    def follow(self, actions: Array) -> Array:
        """Command `actions` (k, m) in turn, for one period in all, and return the state (6,)."""

    @abstractmethod
    def twist(self, action: Array) -> Array:
        """The speed, sideways speed and turn that `action` (m,) asks for, if no wheel slips."""

    def reset(self, rng: np.random.Generator) -> Array:
        """Start a run at the origin, with noise from `rng`, and return the state (6,)."""
        return self.place(np.zeros(3), rng)

    def step(self, action: Array) -> Array:
        """Command `action` (m,) for one period, and return the state (6,)."""
        return self.follow(np.atleast_2d(action))
