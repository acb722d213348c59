"""Watching coverage while a robot runs: an alarm, and then adaptation."""

from collections import deque
from collections.abc import Mapping, Sequence
from enum import Enum
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from capture_ros.conformal.binomial import Proportion
from capture_ros.conformal.e_process import EProcess, tolerated
from capture_ros.conformal.widening import Widening

FALSE_ALARM = 0.01
_WINDOW = 500  # outcomes of each kind in the running coverage
_SEEN_ENOUGH = 0.25  # of an outcome, for it to count in the running coverage
_SETTLED = 100  # outcomes that must be covered well enough to end an alarm


class CoverageStatus(str, Enum):
    """What is known of the coverage."""

    NOMINAL = "nominal"
    ALARM = "alarm"
    RECOVERED = "recovered"


class Monitor:
    """Takes outcomes in `rows`, such as steps ahead. The first row gives the running coverage.

    Each of `tested` is a row and a stride: one whose outcomes overlap is tested once in so many.
    `count` is the outcomes so far, and `since_alarm` those since the last alarm began.
    """

    def __init__(
        self,
        alpha: float,
        rows: int,
        kinds: int,
        adapt: bool,
        tested: Sequence[tuple[int, int]] = ((0, 1),),
    ) -> None:
        self.status, self.alarms, self.count, self.since_alarm = CoverageStatus.NOMINAL, 0, 0, 0
        self._adapt, self._kinds, self._widening = adapt, kinds, Widening(rows, kinds)
        self._ratios: deque[NDArray[np.float64]] = deque(maxlen=_WINDOW)
        self._tested = tested
        self.set_alpha(alpha)

    def set_alpha(self, alpha: float) -> None:
        """Test and count afresh at this miscoverage rate. The factors carry over."""
        self.alpha = alpha
        self._restart_tests()
        self._hits: deque[bool] = deque(maxlen=_WINDOW)
        self._by_kind = [self._hits.copy() for _ in range(self._kinds)]
        self._untested: deque[bool] = deque(maxlen=_SETTLED)
        self._settling = 0  # tested outcomes since the last alarm began

    def state(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """The alarm as JSON, and the adaptation as arrays."""
        counts = {"alarms": self.alarms, "count": self.count, "since_alarm": self.since_alarm}
        return {"standing": self.status.value, **counts}, self._widening.arrays()

    def restore(self, alarm: Mapping[str, Any], adaptation: Mapping[str, NDArray[Any]]) -> None:
        """Go on from the `state` of an earlier monitor. The running coverage starts afresh."""
        standing, widening = CoverageStatus(alarm["standing"]), Widening(*self.factors.shape)
        widening.restore(adaptation)
        counts = [int(alarm[name]) for name in ("alarms", "count", "since_alarm")]
        self.status, (self.alarms, self.count, self.since_alarm) = standing, counts
        if self._adapt:
            self._widening = widening
        elif widening.factors.max() > 1:  # it had recovered by factors that this one does not use
            self.status = CoverageStatus.ALARM

    def declare_alarm(self) -> None:
        """Enter the alarm, which ends only once enough outcomes have been covered."""
        if self.status != CoverageStatus.ALARM:
            self.status, self.alarms = CoverageStatus.ALARM, self.alarms + 1
            self.since_alarm = self._settling = 0

    def _restart_tests(self) -> None:
        self._tests = [EProcess(self.alpha, self._kinds) for _ in self._tested]

    @property
    def evidence(self) -> float:
        """Of under-coverage, scaled so that an alarm comes at 1. The tests share FALSE_ALARM."""
        return max(test.value for test in self._tests) * FALSE_ALARM / len(self._tests)

    @property
    def adapting(self) -> bool:
        """Whether `factors` may change with each outcome."""
        return self._adapt and self.alarms > 0

    @property
    def factors(self) -> NDArray[np.float64]:
        """What to multiply the thresholds by: (rows, kinds)."""
        return self._widening.factors

    def coverage(self) -> list[Proportion]:
        """The running coverage of all tested outcomes, and then of each kind."""
        return [Proportion(sum(hits), len(hits)) for hits in (self._hits, *self._by_kind)]

    def untested(self) -> Proportion:
        """The latest outcomes that had no bounded prediction to be tested against."""
        return Proportion(sum(self._untested), len(self._untested))

    def observe(
        self,
        p_values: Sequence[float],
        kinds: NDArray[np.int64],
        ratios: NDArray[np.float64],
        share: float = 1,
    ) -> None:
        """Take each tested row's p-value, and each row's kind and ratio of score to threshold.

        All are under the factors in force. A negative kind is infeasible, and a NaN ratio was not
        scored. An outcome of which only a `share` was seen narrows the factors by as much less.
        One that was hardly seen may raise an alarm, but says nothing of the coverage.

        An outcome tests nothing if it could not have missed: if its p-value or its ratio is NaN,
        or its factor is infinite. It then counts neither as covered nor against an alarm.
        """
        unbounded = np.isnan(ratios) | np.isinf(self.factors[np.arange(len(kinds)), kinds])
        testing = [
            bool(p_value <= self.alpha or not (np.isnan(p_value) or unbounded[row]))
            for (row, _), p_value in zip(self._tested, p_values, strict=True)
        ]
        self.count, self.since_alarm = self.count + 1, self.since_alarm + 1
        self._untested.append(not testing[0])
        if testing[0] and share >= _SEEN_ENOUGH:
            self._tally(int(kinds[0]), bool(p_values[0] > self.alpha))
        if any(testing):
            self._ratios.appendleft(ratios)
        if self.adapting:
            self._widening.learn(kinds, ratios, self.alpha * share)
        rows = zip(self._tests, self._tested, p_values, testing, strict=True)
        for test, (row, stride), p_value, counts in rows:
            if counts and self.count % stride == 0:
                test.add(p_value, int(kinds[row]))
        if self.evidence >= 1:
            self._raise_alarm()
        elif self.status == CoverageStatus.ALARM and self._has_settled():
            self.status = CoverageStatus.RECOVERED

    def _tally(self, kind: int, hit: bool) -> None:
        self._settling += 1
        self._hits.append(hit)
        if kind >= 0:
            self._by_kind[kind].append(hit)

    def _raise_alarm(self) -> None:
        if self._adapt:
            pairs = zip(self._tests, self._tested, strict=True)
            test, (_, stride) = max(pairs, key=lambda pair: pair[0].value)
            suspects = islice(self._ratios, stride * test.suspects)
            self._widening.leap(np.array([*suspects]), self.alpha)
        self.declare_alarm()
        self._restart_tests()

    def _has_settled(self) -> bool:
        hits = sum(islice(reversed(self._hits), _SETTLED))
        return self._settling >= _SETTLED and hits >= _SETTLED * (1 - tolerated(self.alpha))
