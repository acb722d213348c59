"""The latest states of a running robot, from which the monitor predicts."""

from collections import deque

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array, checked
from capture_ros.regions.adapting.steps import Step
from capture_ros.regions.dead_time import MAX_DEAD_TIME
from capture_ros.regions.predictor import RegionPredictor


class Trail:
    """One run's latest states, as the robot of a `predictor` knew each at its time.

    Attributes:
        filter: Estimates them, if the task has a sensor.
        shown: How many of them are settled, and have since been measured.
    """

    def __init__(self, predictor: RegionPredictor) -> None:
        self._spec = predictor.system.spec
        self._measured = self._spec.sensed.state
        self.filter = predictor.state_filter()
        self.shown = 0
        memory = max(predictor.with_history.memory, MAX_DEAD_TIME + 1)
        self._length = predictor.calibration.steps + 1 + memory
        # Oldest first, each joined to the action that led to it.
        self._rows: deque[Array] = deque(maxlen=self._length + self._spec.latency)

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def is_settled(self) -> bool:
        """Whether regions hold from the latest state."""
        return not self.filter or self.filter.is_settled

    def add(self, action: ArrayLike, measurement: ArrayLike, follows: bool) -> Step | None:
        """Take the `measurement` after an `action`, which `follows` the last or begins a run.

        Returns:
            The step that it is a measurement of, unless that step's estimate was not settled.

        Raises:
            InputError: Either has the wrong size, or is not finite.
        """
        spec = self._spec
        action = checked(action, spec.action, "action")
        state = measured = checked(measurement, self._measured, "state")
        if not follows:
            self._rows.clear()
        if self.filter:
            (self.filter.update if self._rows else self.filter.begin)(action[None], measured[None])
            state = self.filter.present()[0]
        self._rows.append(np.concatenate([state, action]))
        if not self.filter:
            self.shown = len(self._rows)
            return Step(action, state, state, state)
        settled = self.filter.age - spec.latency - self.filter.settings.settling + 1
        self.shown = min(max(settled, 0), self._length)
        if not self.shown:
            return None
        state, action = np.split(self._rows[-1 - spec.latency], [len(state)])
        filtered = self.filter.feasible(self.filter.means)[0]
        return Step(action, state, filtered, self.filter.measured(measured[None])[0])

    def states_and_past(self, only_shown: bool) -> tuple[Array, Array]:
        """The states (k, d), or `only_shown` ones; and the one before each, with its action.

        The latter are (k, d + m). The first has only its action, beside its own state.
        """
        rows = np.array(self._rows)
        if only_shown:
            rows = rows[: len(rows) - self._spec.latency][-self.shown :]
        states, actions = np.split(rows, [len(self._spec.state)], axis=1)
        return states, np.hstack([np.vstack([states[:1], states[:-1]]), actions])
