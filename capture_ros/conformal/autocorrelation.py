"""How many consecutive steps are worth one independent step.

Autocorrelations are pooled in octaves of lags (1, 2 to 3, 4 to 7, ...). A slow and weak one, which
is lost in the noise at any one lag, then stands out.
"""

from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array

_SIGNIFICANT = 2.5  # standard errors, for an octave to count after one that is not positive
_MAX_PAIRS = 0.5  # of all pairs of steps, beyond which a sum of autocorrelations says nothing


class CorrelationTime(NamedTuple):
    """Integrated autocorrelation times, in steps. Each is 1 for independent steps.

    Attributes:
        sampled: Of the steps that were given: the factor on the variance of their mean.
        dense: Of a stream with no gaps.
    """

    sampled: float = 1.0
    dense: float = 1.0


class Lags:
    """The pairs among n steps at these rising `rows` (n,) of a log, by octave of lags."""

    def __init__(self, rows: Array) -> None:
        self._count = len(rows)
        self._widths = 2 ** np.arange(int(np.ptp(rows) if len(rows) else 0).bit_length())
        # For each octave's bounds, the first step that is at least so far after each step.
        self._ends = [
            np.searchsorted(rows, rows + lag).astype(np.int32) for lag in (1, *2 * self._widths)
        ]
        self._pairs = self._products(np.ones(len(rows)))

    def correlation_time(self, values: Array, power: int = 1) -> CorrelationTime:
        """The correlation time of `values`, plus its standard error: a short log underestimates it.

        Args:
            values: (n,), or vectors (n, c), whose axes are pooled.
            power: With 2, it is that of the values' squares, if the values are Gaussian. This finds
                a weak correlation far better than the squares themselves do.
        """
        count = self._count
        if count < 2 or not np.any(values != values[0]):
            return CorrelationTime()
        centred = values.reshape(count, -1) - values.mean(axis=0)
        products = np.sum([*map(self._products, centred.T)], axis=0) / centred.var(axis=0).sum()
        shares = (count + 2 * np.cumsum(self._pairs)) / count**2
        octaves = self._correlated(products, (self._pairs > 0) & (shares <= _MAX_PAIRS))
        if not len(octaves):
            return CorrelationTime()
        pairs = self._pairs[octaves]
        share = shares[octaves[-1]]
        # Taking out the mean has lowered every correlation by that mean's variance.
        mean_variance = (1 + 2 * products[octaves].sum() / count) / (count * (1 - share))
        correlations = (products[octaves] / pairs + mean_variance).clip(-1, 1) ** power
        sampled = max(1, 1 + 2 * correlations @ pairs / count)
        dense = max(sampled, 1 + 2 * correlations @ self._widths[octaves])
        margin = 1 + np.sqrt(2 * share)
        return CorrelationTime(float(min(sampled * margin, count)), float(dense * margin))

    def _products(self, values: Array) -> Array:
        """The sum, in each octave, of the products of the pairs of `values` (n,)."""
        totals = np.append(0, np.cumsum(values))
        return np.diff([values @ totals[ends] for ends in self._ends])

    def _correlated(self, products: Array, usable: Array) -> Array:
        """The `usable` octaves up to the last significant one, and on while they stay positive."""
        octaves = np.flatnonzero(usable)
        kept = 0
        for index, octave in enumerate(octaves):
            time = max(1, 1 + 2 * products[:octave].sum() / self._count)
            noise = time * np.sqrt(self._pairs[octave])
            if products[octave] > (0 if kept == index else _SIGNIFICANT * noise):
                kept = index + 1
        return octaves[:kept]
