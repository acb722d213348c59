"""An anytime-valid test for under-coverage."""

from bisect import bisect_left
from dataclasses import dataclass, field
from math import log

import numpy as np
from numpy.typing import NDArray

BIN_EDGES = np.array([1 / 9, 1 / 3, 1])  # multiples of alpha, at which p-values are binned
# The alternatives: under each, a p-value is at most u with probability u^power.
_POWERS = np.array([0.75, 0.5, 0.25])
_PRIOR_MEDIAN = 1000  # outcomes before the change point
_CEILING = 1e5  # far over any alarm's e-value, and low enough that old evidence fades
_SLACK = 1.2
_HARMLESS_TIME = 0.5  # steps of a correlation time that the slack absorbs


def tolerated(alpha: float) -> float:
    """The highest miss rate that is no cause for an alarm, at a miscoverage rate of `alpha`."""
    return min(_SLACK * alpha, (1 + alpha) / 2)


def plausible_rates(alpha: float, counts: NDArray[np.float64], risk: float) -> NDArray[np.float64]:
    """How often p-values may fall under each bin edge (kinds, 3), by a calibration's luck alone.

    Given n independent scores, the rate under u has a beta distribution with a mean of at most u.

    Args:
        alpha: The miscoverage rate.
        counts: (kinds,). How many independent calibration scores each kind has.
        risk: The chance that any of the true rates is higher.
    """
    from scipy.special import betaincinv

    edges = alpha * BIN_EDGES
    ranks = counts[:, None] + 1
    rates = betaincinv(edges * ranks, (1 - edges) * ranks, 1 - risk / (counts.size * edges.size))
    return np.where(counts[:, None] > 0, rates, 0)  # with no scores, only the infeasible can miss


@dataclass
class _Stream:
    """The martingales of some of the outcomes, one for each alternative.

    Its CUSUM statistic estimates its change point: where that was last zero.
    """

    weight: float
    martingales: list[float] = field(default_factory=lambda: [0.0] * len(_POWERS))
    count: int = 0
    cusum: float = 0.0
    change_point: int = 0

    def add(self, ratios: list[float], now: int) -> None:
        # The prior probability that the change began with this outcome. These add up to one.
        shifted = _PRIOR_MEDIAN + self.count
        stake = self.weight * _PRIOR_MEDIAN / (shifted * (shifted + 1))
        self.martingales = [
            min((martingale + stake) * ratio, _CEILING)
            for martingale, ratio in zip(self.martingales, ratios, strict=True)
        ]
        self.count += 1
        if not self.cusum:
            self.change_point = now
        self.cusum = max(0.0, self.cusum + log(ratios[0]))


class EProcess:
    """A mixture of test martingales that grow on small conformal p-values.

    It mixes over the alternatives, over the change point, and over streams of outcomes: one for
    each kind, and a last one of all outcomes.

    Suppose that, whatever came before, a p-value is under each bin edge u with probability at most
    1.2 u, or its kind's rate if that is more. Then `value` reaches x with probability at most
    1 / x, however long it runs.

    Args:
        alpha: The miscoverage rate.
        kinds: How many kinds of outcome there are.
        rates: (kinds, 3), as from `plausible_rates`.
        correlation_time: So many outcomes count as one: each bet is taken to this root.

    Attributes:
        value: The e-value so far. Under the null hypothesis, its mean is at most 1.
    """

    def __init__(
        self,
        alpha: float,
        kinds: int,
        rates: NDArray[np.float64] | float = 0,
        correlation_time: float = 1,
    ) -> None:
        self.value = 0.0
        self._edges = (alpha * BIN_EDGES).tolist()
        # The last row is for outcomes of no kind, which are not scored against a calibration.
        null = np.tile(tolerated(alpha) * BIN_EDGES, (kinds + 1, 1))
        null[:-1] = np.maximum(null[:-1], rates)
        root = max(correlation_time - _HARMLESS_TIME, 1)
        self._ratios = (_likelihood_ratios(null) ** (1 / root)).tolist()
        shares = [0.5 / kinds] * kinds + [0.5]
        self._streams = [_Stream(share / len(_POWERS)) for share in shares]

    def add(self, p_value: float, kind: int) -> None:
        """Take the `p_value` of an outcome of this `kind`, or of none if that is negative."""
        kind = max(kind, -1)
        ratios = self._ratios[kind][bisect_left(self._edges, p_value)]
        now = self._streams[-1].count
        for stream in {kind, -1}:
            self._streams[stream].add(ratios, now)
        self.value = sum(sum(stream.martingales) for stream in self._streams)

    @property
    def since_change_point(self) -> int:
        """The outcomes, of any kind, since the change point of the stream with most evidence."""
        strongest = max(self._streams, key=lambda stream: sum(stream.martingales))
        return self._streams[-1].count - strongest.change_point


def _likelihood_ratios(null: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each bin's (kinds, 4, alternatives), from the `null` rates under the edges (kinds, 3)."""
    # With hardly any scores the rates all round to 1, and no bin may be empty.
    below_one = np.minimum(null, 1 - 1e-6 * (1 - null[-1]))
    cdf = np.pad(below_one, ((0, 0), (1, 1)), constant_values=(0, 1))[..., None]
    return np.diff(cdf**_POWERS, axis=1) / np.diff(cdf, axis=1)
