"""Watching coverage while a robot runs: an alarm, and then adaptation."""

from collections import deque
from collections.abc import Mapping, Sequence
from enum import Enum
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from capture_ros.conformal.alarm import Alarm, Reference
from capture_ros.conformal.binomial import Proportion
from capture_ros.conformal.e_process import tolerated
from capture_ros.conformal.widening import Widening

_WINDOW = 500  # outcomes of each kind in the running coverage
_MIN_SHARE_SEEN = 0.25  # of an outcome, for it to count in the running coverage
_RECOVERY_WINDOW = 100  # outcomes that must be covered well enough to end an alarm
_SAVED_COUNTS = ("alarms", "count", "since_alarm")


class CoverageStatus(str, Enum):
    """No alarm so far, an alarm in force, or coverage that is back after one."""

    NOMINAL = "nominal"
    ALARM = "alarm"
    RECOVERED = "recovered"


class Monitor:
    """Tests a stream of outcomes for under-coverage, and widens the thresholds after an alarm.

    Args:
        alpha: The miscoverage rate that the predictions claim.
        rows: How many predictions each outcome is scored against, such as one for each step ahead.
        kinds: How many kinds of outcome there are. Each has its own coverage and factor.
        adapt: Whether to widen after an alarm.
        tested: A (row, stride) for each test. A row whose predictions overlap in time is tested
            once in `stride` outcomes. The first gives the running coverage, and must be row 0.
        references: The calibration behind each of those. By default, the p-values are taken to be
            exact, and the outcomes independent.

    Attributes:
        status: Whether an alarm is in force.
        alarms: How many alarms have begun.
        count: The outcomes so far.
        since_alarm: The outcomes since the last alarm began.
        changed: If the latest outcome found a change, how many outcomes ago it began; or else 0.
    """

    def __init__(
        self,
        alpha: float,
        rows: int,
        kinds: int,
        adapt: bool,
        tested: Sequence[tuple[int, int]] = ((0, 1),),
        references: Sequence[Reference] | None = None,
    ) -> None:
        self.status = CoverageStatus.NOMINAL
        self.alarms = self.count = self.since_alarm = self.changed = 0
        self._adapt = adapt
        self._kinds = kinds
        self._tested = tested
        self._alarm = Alarm(alpha, kinds, [stride for _, stride in tested], references)
        self._inflation = references[0].dependence.correlation_time if references else 1.0
        self._widening = Widening(np.zeros(rows), np.zeros((rows, kinds)))
        self._ratios: deque[NDArray[np.float64]] = deque(maxlen=_WINDOW)  # the latest first
        self.set_alpha(alpha)

    def set_alpha(self, alpha: float) -> None:
        """Test and count afresh at the miscoverage rate `alpha`. The factors carry over."""
        self.alpha = alpha
        self._alarm.restart(alpha)
        # Of all outcomes, and then of each kind.
        self._hits = [deque[bool](maxlen=_WINDOW) for _ in range(1 + self._kinds)]
        self._untested: deque[bool] = deque(maxlen=_RECOVERY_WINDOW)
        self._tested_since_alarm = 0

    def recalibrated(self, rows: int, keep_factors: bool) -> None:
        """Go on with new predictions in so many `rows`, and `keep_factors` or start from 1."""
        old = self._widening
        shared = keep_factors * np.resize(old.shared, rows)
        by_kind = keep_factors * np.resize(old.by_kind, (rows, self._kinds))
        self._widening = Widening(shared, by_kind, old.updates)
        self._ratios.clear()
        self._alarm.restart(self.alpha)

    def begin_run(self) -> None:
        """Note that the next outcome does not directly follow the last one."""
        self._alarm.begin_run()

    def state(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """What must survive a restart: the alarm as JSON, and the adaptation as arrays."""
        counts = {name: getattr(self, name) for name in _SAVED_COUNTS}
        return {"standing": self.status.value, **counts}, self._widening.arrays()

    def restore(self, alarm: Mapping[str, Any], adaptation: Mapping[str, NDArray[Any]]) -> None:
        """Go on from the `alarm` and `adaptation` of an earlier monitor's `state`.

        The running coverage starts afresh.

        Raises:
            ValueError: They are not those of a monitor of this shape. Nothing is changed then.
        """
        status = CoverageStatus(alarm["standing"])
        widening = self._widening.restored(adaptation)
        self.alarms, self.count, self.since_alarm = (int(alarm[name]) for name in _SAVED_COUNTS)
        self.status = status
        if self._adapt:
            self._widening = widening
        elif widening.factors.max() > 1:  # it had recovered by factors that this one does not use
            self.status = CoverageStatus.ALARM

    def declare_alarm(self) -> None:
        """Enter the alarm, which ends only once enough outcomes have been covered."""
        if self.status != CoverageStatus.ALARM:
            self.status = CoverageStatus.ALARM
            self.alarms += 1
            self.since_alarm = self._tested_since_alarm = 0

    @property
    def evidence(self) -> float:
        """The largest e-value for under-coverage, scaled so that an alarm comes at 1."""
        return self._alarm.evidence

    @property
    def adapting(self) -> bool:
        """Whether `factors` may change with each outcome."""
        return self._adapt and self.alarms > 0

    @property
    def factors(self) -> NDArray[np.float64]:
        """What to multiply the thresholds by: (rows, kinds), each 1 or more."""
        return self._widening.factors

    def coverage(self) -> list[Proportion]:
        """The coverage of the last 500 tested outcomes, and then of the last 500 of each kind."""
        return [Proportion(sum(hits), len(hits), self._inflation) for hits in self._hits]

    def untested(self) -> Proportion:
        """How many of the last 100 outcomes had no bounded prediction to be tested against."""
        return Proportion(sum(self._untested), len(self._untested))

    def observe(
        self,
        p_values: Sequence[float],
        kinds: NDArray[np.int64],
        ratios: NDArray[np.float64],
        share: float = 1,
        error: NDArray[np.floating] | None = None,
    ) -> None:
        """Take one outcome, as scored under the factors in force.

        An outcome tests nothing if it could not have missed: if its p-value or its ratio is NaN,
        or its factor is infinite. It then counts neither as covered nor against an alarm.

        Args:
            p_values: The conformal p-value for each of `tested`.
            kinds: The outcome's kind (rows,), which is negative if it was infeasible.
            ratios: Each score over its threshold (rows,), or NaN if it was not scored.
            share: How much of the outcome was seen. A hit narrows the factors in proportion. One
                that was hardly seen may raise an alarm, but says nothing of the coverage.
            error: The outcome less the first row's prediction (c,), as `Dependence.estimate` was
                given it. Without it, a robot whose errors last is slow to raise an alarm.
        """
        unbounded = np.isnan(ratios)
        if self.adapting:
            unbounded |= np.isinf(self.factors[np.arange(len(kinds)), kinds])
        informative = [
            bool(p_value <= self.alpha or not (np.isnan(p_value) or unbounded[row]))
            for (row, _), p_value in zip(self._tested, p_values, strict=True)
        ]
        self.count += 1
        self.changed = 0
        self.since_alarm += 1
        self._untested.append(not informative[0])
        if informative[0] and share >= _MIN_SHARE_SEEN:
            self._tested_since_alarm += 1
            for stream in {0, max(1 + kinds[0], 0)}:
                self._hits[stream].append(bool(p_values[0] > self.alpha))
        if any(informative):
            self._ratios.appendleft(ratios)
        if self.adapting:
            self._widening.update(kinds, ratios, self.alpha * share)
        for index, (row, stride) in enumerate(self._tested):
            if informative[index] and self.count % stride == 0:
                self._alarm.add(index, p_values[index], int(kinds[row]))
        if informative[0] and error is not None:
            self._alarm.add_error(p_values[0], error)
        else:
            self._alarm.begin_run()
        if self.evidence >= 1:
            self._raise_alarm()
        elif self.status == CoverageStatus.ALARM and self._has_recovered():
            self.status = CoverageStatus.RECOVERED

    def _raise_alarm(self) -> None:
        self.changed = self._alarm.since_change_point
        if self._adapt:
            changed = islice(self._ratios, self.changed)
            self._widening.widen_to_cover(np.array([*changed]), self.alpha)
        self.declare_alarm()
        self._alarm.restart(self.alpha)

    def _has_recovered(self) -> bool:
        hits = sum(islice(reversed(self._hits[0]), _RECOVERY_WINDOW))
        needed = _RECOVERY_WINDOW * (1 - tolerated(self.alpha))
        return self._tested_since_alarm >= _RECOVERY_WINDOW and hits >= needed
