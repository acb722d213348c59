"""The action in force at each row, and where commands fall between rows.

Every time is in whole nanoseconds.
"""

import math
from collections import deque
from collections.abc import Mapping
from statistics import fmean, median

from capture_ros.files.clocks import Timed, to_stamp
from capture_ros.files.series import Lateness, Series
from capture_ros.files.signals import Signals

# Each is a share of the period.
_GRACE = 0.2  # a command that comes this soon after a row, as the answer to it does, is that row's
_ALIGNED = 0.15  # rows that are this near to the commands stay where they are
_MOST_JITTER = 0.3  # among commands that keep one phase
_MOST_DRIFT = 0.03  # between the earlier and the later half of them

_STEADY_PERIODS = 100  # for which commands must keep one phase before the rows move to it
_STEADY_CHANGES = 8


class Commands:
    """The commands of one run. Each holds until the next, or until the task's timeout.

    Args:
        spec: The robot's signals.
        earlier: The action that is presumed until the first command. By default it is the task's
            `stop`, but a setpoint is NaN.

    Attributes:
        series: The samples of each action name.
        latest: The newest value of each action name, or else the presumed one.
    """

    def __init__(self, spec: Signals, earlier: Mapping[str, float] | None = None) -> None:
        self._period = to_stamp(spec.period)
        self._grace = round(_GRACE * self._period)
        self._timeout = to_stamp(spec.command_timeout) if spec.command_timeout else math.inf
        self._stop = spec.stop_values
        unknown = dict.fromkeys(spec.setpoint_actions, math.nan)
        self._presumed = dict(earlier or self._stop | unknown)
        self._latency = {name: Lateness() for name in spec.action}
        self._began: int | None = None
        self._ages: deque[tuple[int, int]] = deque()  # a row's time, and its command's age
        self.series = {name: Series(self._period) for name in spec.action}
        self.latest = dict(self._presumed)

    def add(self, timed: Timed) -> None:
        """Take any commands in a `timed` sample. A run's first sample tells when that began."""
        if self._began is None:
            self._began = timed.time
        for name in self.series.keys() & timed.sample.values.keys():
            series = self.series[name]
            series.add(timed.time, timed.sample.values[name])
            self.latest[name] = series.values[-1]
            if timed.time >= self._began:  # an older one was latched, and is not late
                self._latency[name].note(timed.time, timed.latency)

    def are_known(self, time: int, now: int) -> bool:
        """Whether by `now` the commands for the row at `time` should all have come."""
        return all(
            series.reaches(time) or now > time + self._grace + self._latency[name].most
            for name, series in self.series.items()
        )

    def first(self, time: int) -> int | None:
        """The time of any command that the row at `time` has; None before the first."""
        held = (series.held(time + self._grace) for series in self.series.values())
        return next((one[0] for one in held if one), None)

    def action(self, time: int) -> tuple[list[float], bool]:
        """The action (m,) from the row at `time` on, and whether it is known or only presumed."""
        action = []
        is_known = True
        for name, series in self.series.items():
            last = series.held(time + self._grace)
            heard = last[0] if last else self._began
            if name in self._stop and heard is not None and time - heard >= self._timeout:
                action.append(self._stop[name])
            elif last:
                changes = series.changes(time - self._grace, time + self._grace)
                change = min(changes, key=lambda own: abs(own - time), default=time)
                action.append((series.held(max(change, time)) or last)[1])
            else:
                action.append(self._presumed[name])
                is_known = False
        return action, is_known

    def lead_on(self, time: int) -> int | None:
        """By how much the commands come before the rows, if they steadily do.

        Call it once for each row, with its `time`. After an answer, the evidence starts afresh.
        """
        reach = round(_ALIGNED * self._period)
        ages = [
            time - change
            for series in self.series.values()
            for change in series.changes(time + reach - self._period, time + reach)
        ]
        if not ages:
            return None
        recent = self._ages
        recent.append((time, min(ages, key=abs)))
        since = time - _STEADY_PERIODS * self._period
        while len(recent) > _STEADY_CHANGES and recent[1][0] <= since:
            recent.popleft()
        if len(recent) < _STEADY_CHANGES or recent[0][0] > since or recent[-1][1] <= reach:
            return None
        ages = [age for _, age in recent]
        if not self._are_steady(ages) or median(ages) <= reach:
            return None
        recent.clear()
        return round(median(ages))

    def _are_steady(self, ages: list[int]) -> bool:
        """Commands that drift pass through every phase, and so favour none."""
        half = len(ages) // 2
        drift = abs(fmean(ages[:half]) - fmean(ages[half:]))
        jitter = max(ages) - min(ages)
        return jitter <= _MOST_JITTER * self._period and drift <= _MOST_DRIFT * self._period
