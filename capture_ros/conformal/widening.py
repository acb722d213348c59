"""Adaptive conformal inference, on the logarithm of a factor for the thresholds.

Moving alpha itself, as is usual, cannot pass the largest calibration score. A factor can.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MIN_STEP_SIZE = 0.05  # of a kind's own term, so that it never stops learning
_MAX_LOG_FACTOR = np.log(1e6)


@dataclass(eq=False)
class Widening:
    """Factors (rows, kinds) of 1 or more, which hold each one's long-run miss rate to alpha.

    Attributes:
        shared: The term (rows,) of a factor's logarithm that its row shares, so that a rare kind
            learns from the rest.
        by_kind: The term (rows, kinds) that is each factor's own.
        updates: The steps since the last `widen_to_cover`. The step size falls with these.
    """

    shared: NDArray[np.float64]
    by_kind: NDArray[np.float64]
    updates: int = 0

    @property
    def factors(self) -> NDArray[np.float64]:
        """The factors (rows, kinds), which are infinite where a million has not been enough."""
        logs = self.shared[:, None] + self.by_kind
        return np.where(logs < _MAX_LOG_FACTOR, np.exp(logs), np.inf)

    def arrays(self) -> dict[str, NDArray[Any]]:
        """All that it has learned, for `restored`."""
        return {"shared": self.shared, "own": self.by_kind, "count": np.array(self.updates)}

    def restored(self, arrays: Mapping[str, NDArray[Any]]) -> "Widening":
        """A new one from the `arrays` of one of this shape. Raises ValueError for any others."""
        shared = np.array(arrays["shared"], float)
        by_kind = np.array(arrays["own"], float)
        same_shape = shared.shape == self.shared.shape and by_kind.shape == self.by_kind.shape
        if not (same_shape and (shared[:, None] + by_kind >= 0).all() and arrays["count"] >= 0):
            raise ValueError("its factors do not fit this calibration")
        return Widening(shared, by_kind, int(arrays["count"]))

    def widen_to_cover(self, ratios: NDArray[np.float64], alpha: float) -> None:
        """Widen each row at once, and go back to the largest step size.

        Args:
            ratios: Scores over their thresholds (n, rows), of n outcomes. Only finite ones count.
            alpha: The share of those that may still miss.
        """
        for row, column in enumerate(ratios.T):
            finite = column[np.isfinite(column)]
            if len(finite):
                factor = max(np.quantile(finite, 1 - alpha, method="higher"), 1)
                self.shared[row] = min(self.shared[row] + np.log(factor), _MAX_LOG_FACTOR)
        self.updates = 0

    def update(self, kinds: NDArray[np.int64], ratios: NDArray[np.float64], alpha: float) -> None:
        """Take one step towards a miss rate of `alpha`: wider after a miss, narrower after a hit.

        `kinds` and `ratios` (rows,) are one outcome's. A negative kind or a NaN ratio is skipped.
        """
        rows = np.flatnonzero((kinds >= 0) & ~np.isnan(ratios))
        self.updates += 1
        step_size = 0.5 / np.sqrt(self.updates + 3)
        errors = (ratios[rows] > 1) - alpha
        self.shared[rows] = np.maximum(self.shared[rows] + step_size * errors, 0)
        self.by_kind[rows, kinds[rows]] += max(step_size, _MIN_STEP_SIZE) * errors
        self.by_kind = np.maximum(self.by_kind, -self.shared[:, None])


def widened(
    thresholds: NDArray[np.float64] | float, factors: NDArray[np.float64] | float
) -> NDArray[np.float64]:
    """`thresholds` times `factors`. An infinite factor gives infinity, even times zero."""
    return np.where(np.isinf(factors), np.inf, thresholds) * factors
