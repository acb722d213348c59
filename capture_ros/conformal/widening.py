"""Adaptive conformal inference, on the logarithm of a factor for the thresholds.

Moving alpha itself, as is usual, cannot pass the largest calibration score. A factor can.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

_SLOWEST = 0.05  # the rate at which a factor's own part goes on learning
_WIDEST = np.log(1e6)


class Widening:
    """Factors (rows, kinds) of 1 or more, which hold each one's long-run misses to alpha.

    A factor has a part of its own and one that its row shares, so a rare kind learns from the rest.
    """

    def __init__(self, rows: int, kinds: int) -> None:
        self._shared, self._own, self._count = np.zeros(rows), np.zeros((rows, kinds)), 0

    @property
    def factors(self) -> NDArray[np.float64]:
        """Infinite where no factor has been enough."""
        logs = self._shared[:, None] + self._own
        return np.where(logs < _WIDEST, np.exp(logs), np.inf)

    def arrays(self) -> dict[str, NDArray[Any]]:
        """All that it has learned."""
        return {"shared": self._shared, "own": self._own, "count": np.array(self._count)}

    def restore(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Take the `arrays` of one of the same shape. Raises ValueError for any others."""
        shared, own = (np.array(arrays[name], float) for name in ("shared", "own"))
        fits = (shared.shape, own.shape) == (self._shared.shape, self._own.shape)
        if not (fits and (shared[:, None] + own >= 0).all() and arrays["count"] >= 0):
            raise ValueError("its factors do not fit this calibration")
        self._shared, self._own, self._count = shared, own, int(arrays["count"])

    def leap(self, ratios: NDArray[np.float64], alpha: float) -> None:
        """Widen at once to cover `ratios` (n, rows) of scores to thresholds, and learn fast."""
        for row, column in enumerate(ratios.T):
            if len(known := column[np.isfinite(column)]):
                needed = np.quantile(known, 1 - alpha, method="higher")
                self._shared[row] = min(self._shared[row] + np.log(max(needed, 1)), _WIDEST)
        self._count = 0

    def learn(self, kinds: NDArray[np.int64], ratios: NDArray[np.float64], alpha: float) -> None:
        """Widen after a miss, and narrow after a hit. A negative kind or NaN teaches nothing."""
        rows = np.flatnonzero((kinds >= 0) & ~np.isnan(ratios))
        self._count += 1
        rate, errors = 0.5 / np.sqrt(self._count + 3), (ratios[rows] > 1) - alpha
        self._shared[rows] = np.maximum(self._shared[rows] + rate * errors, 0)
        self._own[rows, kinds[rows]] += max(rate, _SLOWEST) * errors
        np.maximum(self._own, -self._shared[:, None], out=self._own)


def widened(
    thresholds: NDArray[np.float64], factors: NDArray[np.float64] | float
) -> NDArray[np.float64]:
    """The products, which are unbounded for an infinite factor even where a threshold is zero."""
    return np.where(np.isinf(factors), np.inf, thresholds) * factors
