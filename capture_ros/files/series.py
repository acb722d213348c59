"""One name's recent samples, and its value between them. Times are in whole nanoseconds."""

import math
import operator
from bisect import bisect_left, bisect_right
from collections import deque
from itertools import pairwise

from capture_ros.files.clocks import LONGEST_LATENCY, SECOND

LONGEST_INTERVAL = 1000  # periods; no sensor is slower, so a longer silence is always a dropout
_LONGEST_GAP = 1.5  # of the usual interval or the period, whichever is longer
_INTERVALS = 15  # recent ones, which tell the usual interval
_MAX_SAMPLES = 20_000


class Lateness:
    """The most by which recent samples were late.

    Attributes:
        most: That, in nanoseconds. It is negative if all were early.
    """

    _COUNT = 100
    _MEMORY = 30 * SECOND
    _MIN_COUNT = 3  # that are remembered for longer, as a topic may speak only on a change

    def __init__(self) -> None:
        self._recent: deque[tuple[int, int]] = deque(maxlen=self._COUNT)
        self.most = 0

    def note(self, time: int, late: int) -> None:
        """Record that the sample for `time` was `late`."""
        recent = self._recent
        recent.append((min(late, LONGEST_LATENCY), time))
        while len(recent) > self._MIN_COUNT and recent[0][1] < time - self._MEMORY:
            recent.popleft()
        if late or self.most:
            self.most = max(recent)[0]


class Series:
    """The samples of one name, for rows that are `period` nanoseconds apart.

    Attributes:
        times: Their times, which rise.
        values: Their values.
        repeats: How many samples have replaced one of the same time.
    """

    def __init__(self, period: int) -> None:
        self._period = period
        self._tolerance = period // 10_000  # within which a sample is at a row's own time
        self.times: list[int] = []
        self.values: list[float] = []
        self.repeats = 0
        self._disorder = Lateness()  # how far behind the newest sample others have come

    def add(self, time: int, value: float) -> None:
        """Take the `value` at `time`. Of the samples at one time, the last counts."""
        times = self.times
        self._disorder.note(time, max(times[-1] - time, 0) if times else 0)
        index = bisect_left(times, time)
        if index < len(times) and times[index] == time:
            self.values[index] = value
            self.repeats += 1
            return
        times.insert(index, time)
        self.values.insert(index, value)
        if len(times) > _MAX_SAMPLES:
            del times[0], self.values[0]

    def forget(self, time: int) -> None:
        """Drop the samples that no row from `time` on needs."""
        count = bisect_left(self.times, time - self._period) - _INTERVALS - 1
        if count > 0:
            del self.times[:count], self.values[:count]

    def reaches(self, time: int, is_overdue: bool = False) -> bool:
        """Whether there is a sample at or after `time`, and no earlier one should still come.

        None is waited for once that time `is_overdue`.
        """
        margin = 0 if is_overdue else 2 * self._disorder.most  # as the worst is seldom seen
        return bool(self.times) and self.times[-1] - margin >= time - self._tolerance

    def nearest(self, time: int, reach: int, earliest: int) -> int | None:
        """The time of the sample nearest `time`, within `reach` and from `earliest` on, if any."""
        first = bisect_left(self.times, max(time - reach, earliest))
        near = self.times[first : bisect_right(self.times, time + reach)]
        return min(near, key=lambda own: abs(own - time), default=None)

    def keeps_period(self, time: int) -> bool:
        """Whether most of the intervals before `time` were the period, to within 5%."""
        intervals = self._intervals(bisect_left(self.times, time - self._period // 2))
        quarter = len(intervals) // 4
        usual = intervals[quarter : len(intervals) - quarter]
        return bool(usual) and all(abs(one - self._period) < self._period / 20 for one in usual)

    def dropout_end(self, time: int) -> int | None:
        """When the samples resume, if `time` is in a dropout. The series must reach `time`."""
        after = bisect_left(self.times, time - self._tolerance)
        if self.times[after] <= time + self._tolerance:
            return None
        if after and self._is_bridged(after):
            return None
        return self.times[after]

    def _is_bridged(self, index: int) -> bool:
        """Whether the interval that ends at sample `index` is a usual one."""
        gap = self.times[index] - self.times[index - 1]
        if gap <= _LONGEST_GAP * self._period:
            return True
        intervals = self._intervals(index)
        if len(intervals) == 1:  # nothing tells yet whether the sensor is slow
            return gap < min(SECOND, LONGEST_INTERVAL * self._period)
        usual = intervals[(len(intervals) - 1) // 2]
        return gap <= min(_LONGEST_GAP * usual, LONGEST_INTERVAL * self._period)

    def _intervals(self, index: int) -> list[int]:
        """The recent intervals up to sample `index`, shortest first."""
        recent = self.times[max(index - _INTERVALS, 0) : index + 1]
        return sorted(later - earlier for earlier, later in pairwise(recent))

    def interpolated(self, time: int, is_angle: bool, keeps_noise: bool = False) -> float:
        """The value at a `time` that is in no dropout. If it `is_angle`, it goes the short way.

        A straight line halves the variance of a sensor's noise midway between its samples. If it
        `keeps_noise`, a cubic through two more, earlier samples is used, where they are even.
        """
        after = bisect_left(self.times, time - self._tolerance)
        if self.times[after] <= time + self._tolerance:
            return self.values[after]
        first = after - 3 if keeps_noise and self._is_even(after - 3, after) else after - 1
        times = self.times[first : after + 1]
        values = self.values[first : after + 1]
        if is_angle:
            last = values[-1]
            values = [last + math.remainder(value - last, math.tau) for value in values]
        weights = [
            math.prod((time - other) / (own - other) for other in times if other != own)
            for own in times
        ]
        value = sum(map(operator.mul, weights, values))
        value = min(max(value, min(values)), max(values))  # so that it passes through no wall
        return math.remainder(value, math.tau) if is_angle else value

    def _is_even(self, first: int, last: int) -> bool:
        """Whether the samples from index `first` to `last` exist, and are about evenly spaced."""
        intervals = [later - earlier for earlier, later in pairwise(self.times[first : last + 1])]
        return first >= 0 and max(intervals) < 1.25 * min(intervals)

    def held(self, time: int) -> tuple[int, float] | None:
        """The time and the value of the last sample up to `time`, if there is one."""
        index = bisect_right(self.times, time + self._tolerance) - 1
        return (self.times[index], self.values[index]) if index >= 0 else None

    def changes(self, start: int, end: int) -> list[int]:
        """The times at which the value changes, after `start` and up to `end`."""
        indices = range(bisect_right(self.times, start), bisect_right(self.times, end))
        values = self.values
        return [self.times[i] for i in indices if i == 0 or values[i] != values[i - 1]]
