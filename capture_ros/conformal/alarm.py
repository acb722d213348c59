"""The tests behind a monitor's alarm, and how they share its false-alarm rate."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.conformal.dependence import INDEPENDENT, Dependence
from capture_ros.conformal.e_process import EProcess, plausible_rates
from capture_ros.conformal.innovations import InnovationTest

_FALSE_ALARM_RATE = 0.01  # over a run of any length
_CALIBRATION_RISK = 0.005  # the part of that which is left for an unlucky calibration


class Reference(NamedTuple):
    """The calibration that a test's p-values come from.

    Attributes:
        counts: (kinds,). How many calibration scores each kind has.
        dependence: How long the errors last.
    """

    counts: ArrayLike
    dependence: Dependence = INDEPENDENT

    def test(self, alpha: float, stride: int, risk: float) -> EProcess:
        """A test at `alpha` of one outcome in `stride`, for all but a `risk` of calibrations."""
        effective = np.array([*map(self.dependence.effective, np.ravel(self.counts))])
        rates = plausible_rates(alpha, effective, risk)
        return EProcess(alpha, len(effective), rates, self.dependence.correlation_time / stride)


class Alarm:
    """A test of coverage for each stream of p-values, and one of innovations if the errors last.

    Args:
        alpha: The miscoverage rate.
        kinds: How many kinds of outcome there are.
        strides: How many outcomes pass for each p-value, in each stream.
        references: The calibration behind each stream, or None if the p-values are exact.
    """

    def __init__(
        self,
        alpha: float,
        kinds: int,
        strides: Sequence[int],
        references: Sequence[Reference] | None,
    ) -> None:
        self._kinds = kinds
        self._strides = strides
        self._references = references
        self._test_risk = _FALSE_ALARM_RATE - (_CALIBRATION_RISK if references else 0)
        self.restart(alpha)

    def restart(self, alpha: float) -> None:
        """Drop the evidence so far, and test at the miscoverage rate `alpha`."""
        self._fast = None
        if not self._references:
            self._coverage = [EProcess(alpha, self._kinds) for _ in self._strides]
            return
        innovations = self._references[0].dependence.innovations
        risk = _CALIBRATION_RISK / (len(self._references) + bool(innovations))
        streams = zip(self._references, self._strides, strict=True)
        self._coverage = [reference.test(alpha, stride, risk) for reference, stride in streams]
        if innovations:
            self._fast = InnovationTest(innovations, alpha, risk)

    def begin_run(self) -> None:
        """Note that the next error does not directly follow the last one."""
        if self._fast:
            self._fast.begin_run()

    def add(self, stream: int, p_value: float, kind: int) -> None:
        """Take a `stream`'s `p_value` of an outcome of this `kind`, negative if it has none."""
        self._coverage[stream].add(p_value, kind)

    def add_error(self, p_value: float, error: ArrayLike) -> None:
        """Take an outcome's `p_value` in the first stream, with its `error` (c,)."""
        if self._fast:
            self._fast.add(p_value, np.array(error, float))

    @property
    def _tests(self) -> Sequence[EProcess | InnovationTest]:
        return [*self._coverage, self._fast] if self._fast else self._coverage

    @property
    def evidence(self) -> float:
        """The largest e-value, scaled so that an alarm comes at 1."""
        return max(test.value for test in self._tests) * self._test_risk / len(self._tests)

    @property
    def since_change_point(self) -> int:
        """The outcomes since the change point of the test with most evidence."""
        strongest = int(np.argmax([test.value for test in self._tests]))
        return [*self._strides, 1][strongest] * self._tests[strongest].since_change_point
