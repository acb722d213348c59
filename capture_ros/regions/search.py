"""A search over a few bounded values that can be paused, and needs no gradient."""

from collections.abc import Callable

import numpy as np

from capture_ros.arrays import Array

_FIRST_STEP = 0.1  # of each range
_LONGEST_STEP = 0.4


class CoordinateSearch:
    """Lowers a `loss` by trying a step along each value in turn. Impacts make losses rough.

    Args:
        loss: Of the values (p,).
        start: The first values (p,).
        lower: Their least (p,).
        upper: Their greatest (p,). A value is held if the two are equal.
        penalty: The loss that is added for moving a value across its whole range, so that one on
            which the data say nothing stays where it was.

    Attributes:
        values: The best so far.
        lowest: Their loss, with the penalty.
    """

    def __init__(
        self,
        loss: Callable[[Array], float],
        start: Array,
        lower: Array,
        upper: Array,
        penalty: float = 0.0,
    ) -> None:
        self._loss = loss
        self._start = start
        self._lower = lower
        self._upper = upper
        self._spans = upper - lower
        self._prices = penalty / np.where(self._spans > 0, self._spans, np.inf)
        self._steps = np.full(len(start), _FIRST_STEP)
        self.values = start
        self.lowest = loss(start)

    def sweep(self) -> None:
        """Try each value once. Its step doubles after a gain, and shrinks otherwise."""
        for index in np.flatnonzero(self._spans > 0).tolist():
            step = self._steps[index]
            gained = next((one for one in (step, -step) if self._gains(index, one)), 0.0)
            self._steps[index] = np.clip(2 * gained, -_LONGEST_STEP, _LONGEST_STEP) or step / 3

    def _gains(self, index: int, step: float) -> bool:
        """Take the step if it lowers the loss."""
        trial = self.values.copy()
        trial[index] += step * self._spans[index]
        trial = trial.clip(self._lower, self._upper)
        if trial[index] == self.values[index]:
            return False
        loss = self._loss(trial) + float(self._prices @ np.abs(trial - self._start))
        if not loss < self.lowest:
            return False
        self.values = trial
        self.lowest = loss
        return True
