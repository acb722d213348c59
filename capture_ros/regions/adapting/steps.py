"""A running robot's recent steps, as a log."""

from collections import deque
from itertools import islice
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.files.logs import EstimatedLog
from capture_ros.regions.windows import Windows

_MAX_STEPS = 2000


class Step(NamedTuple):
    """One period of a robot with d states and m actions. With no sensor, the states are the same.

    Attributes:
        action: (m,). What was commanded during it.
        state: (d,). The state after it, as the robot estimated that at the time.
        filtered: (d,). The same, once the sensor had shown it.
        measured: (d,). The same, with what the sensor showed in place of those states.
    """

    action: Array
    state: Array
    filtered: Array
    measured: Array


class RecentSteps:
    """The latest steps, which are numbered from the first that there ever was.

    Attributes:
        count: How many there have been.
        moved: How many of those were in motion.
    """

    def __init__(self) -> None:
        self.count = self.moved = self._run = 0
        self._steps: deque[tuple[Step, int, bool]] = deque(maxlen=_MAX_STEPS)

    def add(self, step: Step, follows: bool, is_moving: bool) -> None:
        """Keep a `step`, which `follows` the last or begins a run, and `is_moving` or at rest."""
        self._run += not follows
        self._steps.append((step, self._run, is_moving))
        self.count += 1
        self.moved += is_moving

    def latest(self, count: int) -> list[Step]:
        """The last `count` steps, oldest first; or fewer, if their run began since."""
        last = islice(reversed(self._steps), count)
        return [step for step, run, _ in last if run == self._run][::-1]

    def windows(self, first: int, length: int, in_hindsight: bool) -> Windows:
        """Windows of this `length` that begin in motion, with the step numbered `first` or later.

        They start from the filtered states if they are `in_hindsight`, and else from the estimates.
        """
        steps, runs, is_moving = zip(*self._steps, strict=True)
        actions, states, filtered, measured = map(np.array, zip(*steps, strict=True))
        labels = np.array(runs)
        starts = filtered if in_hindsight else states
        log = EstimatedLog(
            starts, np.roll(actions, -1, axis=0), labels, labels, 0 * labels, measured
        )
        windows = Windows.of(log, length)
        ends = windows.rows + 1
        numbers = self.count - len(steps) + ends
        return windows.take((numbers >= first) & np.array(is_moving)[ends])
