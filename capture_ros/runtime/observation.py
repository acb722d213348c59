"""What a robot measures at one time."""

from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.tasks.plant import Outcome, Percept
from capture_ros.world import World


class Observation(NamedTuple):
    """What a robot knows at one time. A simulator's true state is no part of it.

    Attributes:
        stamp: When the state was measured, in nanoseconds on the robot's own clock.
        state: The measured state (d,), in the task's order, units and frame. With a `sensor`, it
            has only the states that are measured.
        applied: The action (m,) that was in force up to then.
        run: A label that changes when the robot is reset, or its clock jumps back.
        outcome: How the episode stands. A real robot's is always running.
        world: The obstacles that the robot sees, in the state's frame.
        waypoints: Those that are left (k, s), over the task's `setpoint` names.
    """

    stamp: int
    state: Array
    applied: Array
    run: int = 0
    outcome: Outcome = Outcome.RUNNING
    world: World = World()
    waypoints: Array = np.empty((0, 0))

    @property
    def percept(self) -> Percept:
        """The state, waypoints and obstacles, as a plant gives them and a view draws them."""
        return Percept(self.state, self.waypoints, self.world.obstacles)

    def step(self, period: float) -> int:
        """The stamp as a count of control periods, of `period` seconds each."""
        return round(self.stamp / 1e9 / period)

    def periods_since(self, earlier: "Observation", period: float) -> int | None:
        """How many periods of `period` seconds ago `earlier` was; None if in another run."""
        if self.run != earlier.run:
            return None
        return round((self.stamp - earlier.stamp) / 1e9 / period)

    def repeats(self, earlier: "Observation") -> bool:
        """Whether this is `earlier` again, as a robot sends it when it has nothing new."""
        is_same_time = (self.run, self.stamp) == (earlier.run, earlier.stamp)
        return is_same_time and np.array_equal(self.state, earlier.state)
