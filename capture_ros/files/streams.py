"""Rows one period apart from samples as they arrive, as a bag of them would give."""

import math
from collections import deque
from collections.abc import Iterator

import numpy as np

from capture_ros.arrays import Array
from capture_ros.files.resampling import Series, resample
from capture_ros.files.signals import Signals

_MIN_SAMPLES = 16  # that are kept of each name
_MAX_SAMPLES = 5000
_LONGEST_WAIT = 50  # periods, after which the rows start afresh


class Rows:
    """Resamples the states and actions of `spec`, as they arrive, into rows one period apart.

    A row is held back until every state has a sample at or after it.
    """

    def __init__(self, spec: Signals) -> None:
        self._spec = spec
        self._last = self._due = -math.inf  # the times of the last row, and of the next
        self._action: Array | None = None  # the last row's, if that had a whole state
        self._samples = {
            name: deque[tuple[float, float]](maxlen=_MAX_SAMPLES)
            for name in spec.state + spec.action
        }

    def add(self, name: str, time: float, value: float) -> None:
        """Take a finite `value` of `name`, stamped at `time` seconds. Other names are ignored.

        A clock that jumps back by a period or more starts that name afresh.
        """
        samples = self._samples.get(name)
        if samples is None:
            return
        if samples and time <= samples[-1][0]:
            if time > samples[-1][0] - self._spec.period:
                return
            samples.clear()
            self._last = self._due = -math.inf
        samples.append((time, value))
        while len(samples) > _MIN_SAMPLES and samples[1][0] < self._last:
            samples.popleft()

    def take(self) -> Iterator[tuple[Array, Array, bool]]:
        """Each new row's prior action (m,), its state (d,), and whether it follows the last."""
        spec = self._spec
        samples = self._samples
        latest = min(samples[name][-1][0] if samples[name] else -math.inf for name in spec.state)
        if latest == -math.inf or latest < self._due:
            return
        series = {name: Series(*np.array(queue).T) for name, queue in samples.items() if queue}
        while (time := self._next(series[spec.state[0]], latest)) <= latest:
            row = resample(series, spec, np.array([time]))
            state = np.array([row[name][0] for name in spec.state])
            action = np.nan_to_num([row[name][0] if name in row else 0.0 for name in spec.action])
            before = self._action
            follows = before is not None and abs(time - self._last - spec.period) < spec.period / 2
            self._last = time
            self._action = action if np.isfinite(state).all() else None
            if self._action is not None:
                yield action if before is None else before, state, follows
        self._due = time if time < math.inf else latest

    def _next(self, lead: Series, latest: float) -> float:
        period = self._spec.period
        if latest - self._last > _LONGEST_WAIT * period:
            return latest
        if lead.has_period(period):
            return float(lead.times[lead.times > self._last + period / 2].min(initial=math.inf))
        return self._last + period
