"""How many consecutive steps are worth one independent step."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_SIGNIFICANT = 3.5  # standard errors, for an octave of lags to count after a negative one
_MAX_PAIRS = 0.5  # of all pairs of steps, beyond which a sum of autocorrelations says nothing
_MARGIN = 1.0  # standard errors, added to an estimate


class CorrelationTime(NamedTuple):
    """Integrated autocorrelation times, in steps. Each is 1 for independent steps.

    Attributes:
        sampled: Of the steps that were given: the factor on the variance of their mean.
        dense: Of a stream with no gaps.
    """

    sampled: float = 1.0
    dense: float = 1.0


def correlation_time(series: NDArray[np.float64], rows: NDArray[np.int64]) -> CorrelationTime:
    """The longest correlation time among k `series` (k, n), at these rising `rows` (n,) of a log.

    A short log underestimates slow dependence, so each time is raised by its own standard error.
    """
    varying = [values for values in series if len(values) > 1 and np.ptp(values) > 0]
    if not varying:
        return CorrelationTime()
    rows = rows - rows[0]
    widths = 2 ** np.arange(int(rows[-1]).bit_length())
    pairs = _octave_sums(np.ones(len(rows)), rows, widths)
    times = [
        _integrate(_octave_sums((one - one.mean()) / one.std(), rows, widths), pairs, len(rows))
        for one in varying
    ]
    return CorrelationTime(*np.max(times, axis=0).tolist())


def _octave_sums(
    values: NDArray[np.float64], rows: NDArray[np.int64], widths: NDArray[np.int64]
) -> NDArray[np.float64]:
    """For each w of `widths`, the sum of products of the pairs that are w to 2w - 1 rows apart."""
    totals = np.append(0, np.cumsum(values))
    within = [values @ totals[np.searchsorted(rows, rows + lag)] for lag in (1, *2 * widths)]
    return np.diff(within)


def _integrate(
    products: NDArray[np.float64], pairs: NDArray[np.float64], count: int
) -> CorrelationTime:
    """Sum the octaves up to the last significant one, and on while they stay positive."""
    shares = (count + 2 * np.cumsum(pairs)) / count**2
    octaves = np.flatnonzero((pairs > 0) & (shares <= _MAX_PAIRS))
    kept = 0
    for index, octave in enumerate(octaves):
        time = max(1, 1 + 2 * products[:octave].sum() / count)
        noise = time * np.sqrt(pairs[octave])
        if products[octave] > (0 if kept == index else _SIGNIFICANT * noise):
            kept = index + 1
    if not kept:
        return CorrelationTime()
    octaves = octaves[:kept]
    share = shares[octaves[-1]]
    # Taking out the mean lowers every correlation by that mean's variance.
    sampled = max(1, (1 + 2 * products[octaves].sum() / count) / (1 - share))
    correlations = products[octaves] / pairs[octaves] + sampled / count
    dense = max(sampled, 1 + 2 * correlations @ 2.0**octaves)
    margin = 1 + _MARGIN * np.sqrt(2 * share)
    return CorrelationTime(min(sampled * margin, count), dense * margin)
