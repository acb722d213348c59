"""Observations from values that arrive one sensor at a time."""

import math
import time
from collections.abc import Mapping

from capture_ros.arrays import checked, wrap
from capture_ros.errors import InputError
from capture_ros.files.signals import Signals
from capture_ros.runtime.observation import Observation, to_stamp
from capture_ros.runtime.robot import STALE_PERIODS

_LONGEST_INTERVAL = 1.0  # seconds; a longer one is a dropout, and not the sensor's rate


class Readings:
    """The latest value of each state and action of `spec`.

    An action holds until the next, and is zero before the first; but a setpoint is waited for.

    Attributes:
        values: The latest of each name that has one.
    """

    def __init__(self, spec: Signals) -> None:
        self._spec = spec
        self.values = {name: 0.0 for name in spec.action if name not in spec.setpoint_actions}
        self._arrivals = dict.fromkeys(spec.state, -math.inf)
        self._intervals = dict.fromkeys(spec.state, (math.inf, math.inf))  # the last two
        self._stamp = 0
        self._run = 0

    def add(self, values: Mapping[str, float], seconds: float) -> None:
        """Take finite `values` by name, which were measured at `seconds` on the robot's clock.

        Raises:
            InputError: The setpoint has not come yet. The values are kept.
        """
        now = time.monotonic()
        self.values |= values
        for name in values.keys() & self._arrivals.keys():
            self._intervals[name] = self._intervals[name][1], now - self._arrivals[name]
            self._arrivals[name] = now
        if self._spec.state[0] in values:
            self._run += seconds < self._stamp / 1e9 - self._spec.period
            self._stamp = to_stamp(seconds)
        self._require_setpoint()

    def observation(self) -> Observation:
        """The latest values, with the stamp of the first state, and angles within ±π.

        Raises:
            InputError: The setpoint has not come, or a state is missing, or is older than three
                of its intervals or periods.
        """
        spec = self._spec
        self._require_setpoint()
        for name, arrival in self._arrivals.items():
            interval = min(self._intervals[name])  # so that one dropout is not taken for the rate
            if interval >= _LONGEST_INTERVAL:
                interval = 0
            if time.monotonic() - arrival > STALE_PERIODS * max(spec.period, interval):
                raise InputError(f"'{name}' is missing or stale")
        state = checked([self.values[name] for name in spec.state], spec.state, "topics")
        action = checked([self.values[name] for name in spec.action], spec.action, "topics")
        return Observation(self._stamp, wrap(state, spec.is_angle), action, self._run)

    def _require_setpoint(self) -> None:
        """An answer for a setpoint at the origin would be about another flight."""
        for name in sorted({*self._spec.setpoint_actions} - self.values.keys()):
            raise InputError(f"the setpoint's '{name}' has not come yet")
