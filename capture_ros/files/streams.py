"""Rows one period apart from samples as they arrive, as a bag of them would give."""

import math
from collections import deque
from collections.abc import Iterator

import numpy as np

from capture_ros.arrays import Array
from capture_ros.files.resampling import Series, resample
from capture_ros.files.signals import Signals

_FEWEST, _MOST = 16, 5000  # samples that are kept of each name
_LONGEST_WAIT = 50  # periods, after which the rows start afresh


class Rows:
    """Holds a row back until every state has a sample at or after it."""

    def __init__(self, spec: Signals) -> None:
        self._spec, self._last, self._due = spec, -math.inf, -math.inf
        self._action: Array | None = None  # the last row's, if that was whole
        self._samples = {
            name: deque[tuple[float, float]](maxlen=_MOST) for name in (*spec.state, *spec.action)
        }

    def add(self, name: str, time: float, value: float) -> None:
        """Take a finite sample. A clock that jumps back starts that name afresh."""
        if (own := self._samples.get(name)) is None:
            return
        if own and time <= own[-1][0]:
            if time > own[-1][0] - self._spec.period:
                return
            own.clear()
            self._last = self._due = -math.inf
        own.append((time, value))
        while len(own) > _FEWEST and own[1][0] < self._last:
            own.popleft()

    def take(self) -> Iterator[tuple[Array, Array, bool]]:
        """For each new row: the action before it, its state, and whether it follows the last."""
        spec, samples = self._spec, self._samples
        latest = min(samples[name][-1][0] if samples[name] else -math.inf for name in spec.state)
        if latest == -math.inf or latest < self._due:
            return
        series = {name: Series(*np.array(own).T) for name, own in samples.items() if own}
        while (time := self._next(series[spec.state[0]], latest)) <= latest:
            row, before = resample(series, spec, np.array([time])), self._action
            state = np.array([row[name][0] for name in spec.state])
            action = np.nan_to_num([row[name][0] if name in row else 0.0 for name in spec.action])
            follows = before is not None and abs(time - self._last - spec.period) < spec.period / 2
            self._last, self._action = time, action if np.isfinite(state).all() else None
            if self._action is not None:
                yield action if before is None else before, state, follows
        self._due = time if time < math.inf else latest

    def _next(self, lead: Series, latest: float) -> float:
        period = self._spec.period
        if latest - self._last > _LONGEST_WAIT * period:
            return latest
        if lead.keeps(period):
            return float(lead.times[lead.times > self._last + period / 2].min(initial=math.inf))
        return self._last + period
