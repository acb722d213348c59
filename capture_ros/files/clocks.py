"""One time line for samples whose stamps may be missing, frozen, or on other clocks.

Every time is in whole nanoseconds. The lead is the topic that gives the first state.
"""

from collections import defaultdict, deque
from typing import NamedTuple

from capture_ros.files.samples import Sample

SECOND = 10**9
LONGEST_LATENCY = SECOND  # a stamp that is further from its arrival is on another clock
_LONGEST_BACKLOG = 10 * SECOND  # the same, for a topic that was on the lead's clock until now
MOST_DISORDER = SECOND // 2  # a stamp that goes further back means that its clock has restarted
_LONGEST_REPEAT = SECOND  # a stamp that stands for longer, while the values move, is frozen
_MAX_WAITING = 1000  # samples of each topic

_Source = tuple[str, ...]  # the names in a sample, which tell two publishers on one topic apart


def to_stamp(seconds: float) -> int:
    """A time in `seconds` as whole nanoseconds."""
    return round(1e9 * seconds)


class Timed(NamedTuple):
    """A `sample`, at its `time` in a `run`. It came `latency` after the time line passed that."""

    sample: Sample
    time: int
    run: int
    latency: int = 0


class TimeLine:
    """Gives each sample a time, on the clock of the lead's stamps.

    A sample with no usable stamp goes by its arrival. If arrivals are on another clock, that is
    read between the lead's samples on either side, so simulated time may run at any speed.
    A run ends when the lead's clock restarts, or its frame changes.

    Args:
        lead: The first state's name.
    """

    def __init__(self, lead: str) -> None:
        self._lead = lead
        self._first: Sample | None = None
        self._latest: Timed | None = None  # of the lead
        self._is_stamped = False
        self._stamp_arrival = 0  # when the lead's stamp last changed
        self._others: dict[_Source, tuple[Sample, bool]] = {}  # and whether its stamp was used
        self._waiting: dict[_Source, deque[Sample]] = defaultdict(
            lambda: deque(maxlen=_MAX_WAITING)
        )

    def now(self, arrival: int) -> int:
        """The time that the line is known to have reached at `arrival`."""
        if self._latest and not self._shares_clock(arrival):
            return self._latest.time
        return arrival

    def place(self, sample: Sample) -> list[Timed]:
        """Take a `sample`, in order of arrival, and give those whose time is now known."""
        if self._lead not in sample.values:
            return self._place_other(sample)
        if self._first is None:  # only the second shows whether the stamps advance
            self._first = sample
            return []
        placed = []
        if self._latest is None:
            self._is_stamped = sample.stamp != self._first.stamp
            placed = self._place_lead(self._first)
        return placed + self._place_lead(sample)

    def _shares_clock(self, arrival: int) -> bool:
        """Whether `arrival` is on the lead's clock."""
        if self._latest is None:
            return False
        heard = self._latest.sample.arrival
        return arrival >= heard and abs(heard - self._latest.time) < LONGEST_LATENCY

    def _place_lead(self, sample: Sample) -> list[Timed]:
        before = self._latest
        was_stamped = self._is_stamped
        self._judge_lead_stamp(sample)
        time = sample.stamp if self._is_stamped else sample.arrival
        run = before.run if before else 0
        if before and (
            time < before.time - MOST_DISORDER
            or self._is_stamped != was_stamped
            or sample.frame != before.sample.frame
        ):
            run += 1
            before = None
        self._latest = latest = Timed(sample, time, run)
        return [latest, *self._place_waiting(before, latest)]

    def _judge_lead_stamp(self, sample: Sample) -> None:
        """A paused simulator repeats its stamp too, but with the same values."""
        before = self._latest.sample if self._latest else None
        if before is None:
            self._stamp_arrival = sample.arrival
        elif sample.stamp != before.stamp:
            self._stamp_arrival = sample.arrival
            self._is_stamped = True
        elif sample.arrival - self._stamp_arrival > _LONGEST_REPEAT:
            self._is_stamped &= sample.values == before.values

    def _place_other(self, sample: Sample) -> list[Timed]:
        waiting = self._waiting[tuple(sample.values)]
        if self._latest and not waiting:
            now = self.now(sample.arrival)
            if self._shares_clock(sample.arrival) or self._has_usable_stamp(sample, now):
                return [self._timed(sample, now, self._latest.run)]
        waiting.append(sample)
        return []

    def _place_waiting(self, before: Timed | None, latest: Timed) -> list[Timed]:
        """Time the samples that came between the lead's sample `before`, and its `latest`."""
        heard = latest.sample.arrival
        speed = 1.0
        if before and heard > before.sample.arrival:
            speed = (latest.time - before.time) / (heard - before.sample.arrival)
        placed = []
        for waiting in self._waiting.values():
            while waiting:
                sample = waiting.popleft()
                now = min(sample.arrival, heard)  # it is later if that clock has restarted
                if not self._shares_clock(heard):
                    now = latest.time - round(speed * (heard - now))
                placed.append(self._timed(sample, now, latest.run))
        return placed

    def _timed(self, sample: Sample, now: int, run: int) -> Timed:
        is_stamped = self._has_usable_stamp(sample, now)
        self._others[tuple(sample.values)] = sample, is_stamped
        time = sample.stamp if is_stamped else now
        return Timed(sample, time, run, now - time)

    def _has_usable_stamp(self, sample: Sample, now: int) -> bool:
        """Whether a `sample` that came at `now` has a stamp that moves, on the lead's clock."""
        before, was_stamped = self._others.get(tuple(sample.values), (None, False))
        distance = abs(sample.stamp - now)
        if not sample.stamp:
            return False
        if before and sample.stamp == before.stamp:
            return was_stamped and sample.values == before.values and distance < MOST_DISORDER
        if before and was_stamped and sample.stamp > before.stamp - MOST_DISORDER:
            return distance < _LONGEST_BACKLOG
        return distance < LONGEST_LATENCY
