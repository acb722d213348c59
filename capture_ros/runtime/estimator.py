"""From what a robot measures to the state that it is in."""

from collections import deque

import numpy as np

from capture_ros.arrays import Array, checked
from capture_ros.regions import RegionPredictor
from capture_ros.regions.dead_time import MAX_DEAD_TIME
from capture_ros.runtime.observation import Observation
from capture_ros.runtime.robot import STALE_PERIODS


class Estimator:
    """Estimates the present state of a robot whose task has a `sensor`, with its fitted model.

    The observations of any other robot are passed on as they are.

    Args:
        predictor: The robot's regions, whose fit has tuned the filter.
    """

    def __init__(self, predictor: RegionPredictor) -> None:
        self._spec = predictor.system.spec
        self._measured = self._spec.sensed.state
        self._filter = predictor.state_filter()
        self._latest: tuple[Observation, Observation] | None = None  # as it came, and as estimated
        self._past: deque[Array] = deque(maxlen=MAX_DEAD_TIME + 1)

    def use(self, predictor: RegionPredictor) -> None:
        """Go on with the model of another `predictor` for the same task."""
        if self._filter and (settings := predictor.calibration.filter):
            self._filter.use(settings, predictor.fit)

    @property
    def is_settled(self) -> bool:
        """Whether the run has lasted long enough for regions to hold from the latest estimate."""
        return not self._filter or self._filter.is_settled

    @property
    def past(self) -> Array:
        """The run's last few states (K, d + m), oldest first, each with the action after it."""
        return np.reshape(self._past, (-1, len(self._spec.state) + len(self._spec.action)))

    def estimate(self, now: Observation) -> Observation:
        """The observation `now`, with the whole state (d,) at its stamp in place of a measurement.

        Up to two lost measurements in a row are bridged. After more, or a reset, it starts afresh.

        Raises:
            InputError: The measurement or the action does not suit the task.
        """
        periods = None
        if self._latest:
            if now.repeats(self._latest[0]):
                return now._replace(state=self._latest[1].state)
            periods = now.periods_since(self._latest[0], self._spec.period)
        estimated = self._filtered(now, periods or 0) if self._filter else now
        if self._latest and periods == 1:
            self._past.append(np.concatenate([self._latest[1].state, now.applied]))
        else:
            self._past.clear()
        self._latest = now, estimated
        return estimated

    def _filtered(self, now: Observation, periods: int) -> Observation:
        assert self._filter
        measurement = checked(now.state, self._measured, "the measurement")[None]
        action = checked(now.applied, self._spec.action, "the applied action")[None]
        if 0 < periods <= STALE_PERIODS:
            for _ in range(periods - 1):
                self._filter.update(action, None)
            self._filter.update(action, measurement)
        else:
            self._filter.begin(action, measurement)
        return now._replace(state=self._filter.present()[0])
