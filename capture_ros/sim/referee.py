"""How an episode ends, for a task whose ready-made costs say where to go."""

import numpy as np

from capture_ros.arrays import Array
from capture_ros.tasks import Outcome, Task
from capture_ros.tasks.costs import ready_made
from capture_ros.world import World

_PATIENCE = 60.0  # seconds


class Referee:
    """Ends the episodes of a `task` whose plant need know nothing of its goal or its obstacles."""

    def __init__(self, task: Task) -> None:
        self._spec = task.spec
        self._mission = task.mission()
        self._world = World(*task.spec.obstacles)

    @classmethod
    def of(cls, task: Task) -> "Referee | None":
        """The referee of a `task` that has ready-made costs and no `mission`; else None."""
        return cls(task) if ready_made(task.spec) and not task.spec.mission else None

    def outcome(self, state: Array, seconds: float) -> Outcome:
        """How an episode stands in its true `state` (d,), after so many `seconds`."""
        if self._has_failed(state):
            return Outcome.FAILURE
        if self._mission.arrived(state):
            return Outcome.SUCCESS
        return Outcome.TIMEOUT if seconds >= _PATIENCE else Outcome.RUNNING

    def _has_failed(self, state: Array) -> bool:
        spec = self._spec
        for name in spec.limits:
            lower, upper = spec.allowed(name)
            value = state[spec.state.index(name)]
            if name in spec.angles and np.isfinite(lower):
                value = lower + (value - lower) % (2 * np.pi)
            if not lower <= value <= upper:
                return True
        position = state[spec.axes(spec.position)]
        return bool(self._world and self._world.distance(position) <= spec.radius)
