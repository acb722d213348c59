"""From topics at their own rates to rows one period apart, for bags and live topics alike.

Every time is in whole nanoseconds. The lead is the topic that gives the first state.
"""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.files.clocks import LONGEST_LATENCY, Timed, TimeLine, to_stamp
from capture_ros.files.commands import Commands
from capture_ros.files.samples import Sample
from capture_ros.files.series import Series
from capture_ros.files.signals import Signals

_END_OF_TIME = 2**80
_SHORTEST_PERIOD = 1e-6  # seconds, so that rounding to nanoseconds is no great part of it


class Row(NamedTuple):
    """One row of a log.

    Attributes:
        stamp: Its time, on the clock of the lead.
        state: The state (d,) at that time.
        action: The command (m,) that is in force from then on.
        is_commanded: Whether that is known. Before the first command, it is only presumed.
        follows: Whether this is one period after the last row, whose command was known.
        run: A label that rises when the clock restarts, or the frame changes.
        episode: The task's `episode`, if it maps one that has come; else NaN.
        frame: The frame of the state; empty if its messages name none.
    """

    stamp: int
    state: Array
    action: Array
    is_commanded: bool
    follows: bool
    run: int
    episode: float
    frame: str


class Resampler:
    """Turns samples, in the order of their arrival, into the rows of `spec`.

    A row is held back until every state has a sample at or after it, and its command should have
    come, to judge by how late the recent ones were.

    Args:
        spec: The robot's signals.
        is_patient: Whether to wait as long as any sample can be late. A bag can afford to.

    Raises:
        InputError: The period is under a microsecond.
    """

    def __init__(self, spec: Signals, is_patient: bool = False) -> None:
        if spec.period < _SHORTEST_PERIOD:
            raise InputError(f"period: is {spec.period:g}; give seconds, and at least 1e-6")
        self._spec = spec
        self._is_patient = is_patient
        self._time_line = TimeLine(spec.state[0])
        self._run = _Run(spec, 0, "")
        self._earlier_repeats = 0

    def add(self, sample: Sample) -> list[Row]:
        """Take a `sample`, and give the rows that are then complete."""
        rows = []
        for timed in self._time_line.place(sample):
            if timed.run != self._run.label or not self._run.has_begun:
                rows += self.finish()
                self._earlier_repeats = self.repeats
                self._run = _Run(self._spec, timed.run, timed.sample.frame, self.commanded)
            self._run.add(timed)
        return rows + self.due(sample.arrival)

    def due(self, arrival: int) -> list[Row]:
        """The rows that are complete at `arrival`, as no further command has come for them."""
        return list(self._run.rows(self.now(arrival), self._is_patient))

    def now(self, arrival: int) -> int:
        """The time that the rows' clock is known to have reached at `arrival`."""
        return self._time_line.now(arrival)

    def finish(self) -> list[Row]:
        """The rows that were held back, now that nothing more is to come."""
        return list(self._run.rows(_END_OF_TIME, False))

    def latest(self) -> Row | None:
        """Each state's newest sample, with no wait, at the time of the lead's; or None."""
        return self._run.latest()

    @property
    def is_waiting(self) -> bool:
        """Whether a row lacks nothing but time for its command to come."""
        return self._run.is_waiting

    @property
    def commanded(self) -> dict[str, float]:
        """The newest value of each action, or the presumed one. A setpoint is NaN till it comes."""
        return self._run.commands.latest

    @property
    def repeats(self) -> int:
        """How many values have replaced one of the same time."""
        return self._earlier_repeats + sum(series.repeats for series in self._run.all_series)


class _Run:
    """The rows of one run of the clock, which has this `label` and `frame`.

    Rows are timed so that commands change at them, and not at some phase between them that depends
    on when listening began. They begin on the lead's sample that is nearest to the first command's
    phase. They leave its samples only for commands that keep another phase.
    """

    def __init__(
        self, spec: Signals, label: int, frame: str, earlier: Mapping[str, float] | None = None
    ) -> None:
        self._spec = spec
        self._period = to_stamp(spec.period)
        self._frame = frame
        self._states = {name: Series(self._period) for name in spec.state}
        self._lead = self._states[spec.state[0]]
        self._episodes = Series(self._period)
        self._attitudes: dict[tuple[str, ...], list[float]] = {}
        self._origin: int | None = None  # the next row is `_count` periods after this
        self._count = 0
        self._earliest = 0  # that the next row may be
        self._last: Row | None = None
        self._is_broken = True  # whether the next row begins a new stretch
        self._begins_on_sample = True
        self._has_first_command = False
        self._keeps_command_phase = False
        self.label = label
        self.is_waiting = False
        self.commands = Commands(spec, earlier)
        self.all_series = [*self._states.values(), *self.commands.series.values(), self._episodes]

    @property
    def has_begun(self) -> bool:
        return bool(self._lead.times)

    def add(self, timed: Timed) -> None:
        self.commands.add(timed)
        for name, value in self._without_flips(timed.sample.values).items():
            if name in self._states:
                self._states[name].add(timed.time, value)
            elif name == "episode":
                self._episodes.add(timed.time, value)

    def _without_flips(self, values: dict[str, float]) -> dict[str, float]:
        """The quaternions q and -q are one attitude, but their mean is none."""
        for group in self._spec.quaternions:
            if all(name in values for name in group):
                attitude = [values[name] for name in group]
                if np.dot(attitude, self._attitudes.get(group, attitude)) < 0:
                    attitude = [-part for part in attitude]
                self._attitudes[group] = attitude
                values = values | dict(zip(group, attitude, strict=True))
        return values

    def latest(self) -> Row | None:
        if not all(series.times for series in self._states.values()):
            return None
        return self._row(self._lead.times[-1], [one.values[-1] for one in self._states.values()])

    def rows(self, now: int, is_patient: bool) -> Iterator[Row]:
        """The rows that are complete at `now`, each once."""
        self.is_waiting = False
        while (time := self._next_time(now, is_patient)) is not None:
            angles = self._spec.angles
            state = [
                one.interpolated(time, name in angles, self._keeps_command_phase)
                for name, one in self._states.items()
            ]
            self._last = row = self._row(time, state)
            self._is_broken = self._begins_on_sample = False
            self._count += 1
            self._earliest = time + self._period // 2
            if lead := self.commands.lead_on(time):
                self._keeps_command_phase = True
                self._break(time - lead, self._earliest, on_sample=False)
            for series in self.all_series:
                series.forget(time)
            yield row

    def _row(self, time: int, state: list[float]) -> Row:
        action, is_commanded = self.commands.action(time)
        held = self._episodes.held(time)
        last = self._last
        follows = bool(last and last.is_commanded and not self._is_broken)
        if last and held and held[1] != last.episode:
            follows = False
        episode = held[1] if held else math.nan
        values = np.array(state), np.array(action)
        return Row(time, *values, is_commanded, follows, self.label, episode, self._frame)

    def _next_time(self, now: int, is_patient: bool) -> int | None:
        """The time of the next row, past any dropouts; None unless that row is complete."""
        states = self._states.values()
        if self._origin is None:
            if not all(series.times for series in states):
                return None
            start = max(series.times[0] for series in states)
            self._break(self._lead.times[0], start, on_sample=True)
        while True:
            time = self._planned_time()
            is_overdue = now >= time + LONGEST_LATENCY
            if not all(series.reaches(time, is_overdue) for series in states):
                return None
            if is_patient and not is_overdue:
                return None
            if not self.commands.are_known(time, now):
                self.is_waiting = True
                return None
            if not self._has_first_command and (first := self.commands.first(time)) is not None:
                self._has_first_command = True
                self._break(first, self._earliest, on_sample=True)
            elif ends := [end for one in states if (end := one.dropout_end(time)) is not None]:
                on_sample = self._lead.keeps_period(time) and not self._keeps_command_phase
                self._break(time, max(ends), on_sample)
            else:
                if time != self._grid_time():
                    self._origin, self._count = time, 0
                return time

    def _grid_time(self) -> int:
        return (self._origin or 0) + to_stamp(self._count * self._spec.period)

    def _planned_time(self) -> int:
        """The grid's next time, or that of a sample of the lead's that can stand for it."""
        time = self._grid_time()
        if self._begins_on_sample and not self._lead.reaches(time, is_overdue=True):
            return time  # a nearer one may yet come
        reach = self._period // (2 if self._begins_on_sample else 10)
        nearest = self._lead.nearest(time, reach, self._earliest)
        if nearest is None or nearest == time:
            return time
        return nearest if self._begins_on_sample or self._lead.keeps_period(time) else time

    def _break(self, phase: int, earliest: int, on_sample: bool) -> None:
        """Begin a new stretch, from `earliest` on, at whole periods from the time `phase`.

        If it is to begin `on_sample`, the lead's nearest one sets the phase instead.
        """
        self._origin = phase
        self._count = math.ceil((earliest - phase) / 1e9 / self._spec.period - 1e-5)
        self._earliest = earliest
        self._is_broken = True
        self._begins_on_sample = on_sample
