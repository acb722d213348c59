"""A robot's topics as they arrive: their rows, and whether they are fresh."""

import math
import time

from capture_ros.arrays import checked, wrap
from capture_ros.errors import InputError
from capture_ros.files.resampling import Resampler, Row
from capture_ros.files.samples import Sample
from capture_ros.files.signals import Signals
from capture_ros.runtime.observation import Observation
from capture_ros.runtime.pace import Pace
from capture_ros.runtime.robot import STALE_PERIODS

_LONGEST_INTERVAL = 1.0  # seconds; a longer one is a dropout, and not the sensor's rate


class Readings:
    """Resamples the states and actions of `spec` as a bag of them would be, and times them.

    Attributes:
        resampler: Has the samples.
        pace: The speed of the first state's clock, on which staleness is judged.
    """

    def __init__(self, spec: Signals) -> None:
        self._spec = spec
        self._arrivals = dict.fromkeys(spec.state, -math.inf)  # in real seconds
        self._intervals = dict.fromkeys(spec.state, (math.inf, math.inf))  # the last two
        self.resampler = Resampler(spec)
        self.pace = Pace()

    def add(self, sample: Sample) -> list[Row]:
        """Take a `sample` that came just now, and give the rows that are then complete."""
        now = time.monotonic()
        for name in sample.values.keys() & self._arrivals.keys():
            self._intervals[name] = self._intervals[name][1], now - self._arrivals[name]
            self._arrivals[name] = now
        rows = self.resampler.add(sample)
        if self._spec.state[0] in sample.values:
            self.pace.note(self.resampler.now(sample.arrival))
        return rows

    def stale_state(self) -> str | None:
        """A state that is missing, or is older than three of its intervals or periods."""
        speed = self.pace.speed
        for name, arrival in self._arrivals.items():
            interval = min(self._intervals[name])  # so that one dropout is not taken for the rate
            if interval * speed >= _LONGEST_INTERVAL:
                interval = 0
            usual = max(self._spec.period / speed, interval)
            if time.monotonic() - arrival > STALE_PERIODS * usual:
                return name
        return None

    def observation(self, row: Row) -> Observation:
        """A `row` as an observation, with its command as `applied`, and angles within ±π.

        Raises:
            InputError: A value is too large, or the setpoint has not come.
        """
        spec = self._spec
        for name, value in zip(spec.action, row.action, strict=True):
            if math.isnan(value):  # an answer for the origin would be about another flight
                raise InputError(f"the setpoint's '{name}' has not come yet")
        state = wrap(checked(row.state, spec.state, "topics"), spec.is_angle)
        return Observation(row.stamp, state, checked(row.action, spec.action, "topics"), row.run)
