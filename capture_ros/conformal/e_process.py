"""An anytime-valid test for under-coverage."""

import numpy as np

_BIN_EDGES = np.array([1 / 9, 1 / 3, 1])  # multiples of alpha, at which p-values are binned
# The alternatives: under each, a p-value is at most u with probability u^power.
_POWERS = np.array([[0.75], [0.5], [0.25]])
_PRIOR_MEDIAN = 1000  # outcomes before the change point
_SLACK = 1.2


def tolerated(alpha: float) -> float:
    """The highest miss rate that is no cause for an alarm, at a miscoverage rate of `alpha`."""
    return min(_SLACK * alpha, (1 + alpha) / 2)


class EProcess:
    """A mixture of test martingales that grow on small conformal p-values.

    It mixes over the alternatives, over the change point, and over streams of outcomes: one for
    each of so many `kinds`, and a last one of all outcomes.

    Suppose that, whatever came before, a p-value is at most u with probability at most 1.2 u, for
    u up to `alpha`. Then `value` reaches x with probability at most 1 / x, however long it runs.
    """

    def __init__(self, alpha: float, kinds: int) -> None:
        self._edges = alpha * _BIN_EDGES
        null_cdf = np.array([0, *tolerated(alpha) * _BIN_EDGES, 1])
        self._likelihood_ratios = (np.diff(null_cdf**_POWERS) / np.diff(null_cdf)).T
        self._weights = np.append(np.full(kinds, 0.5 / kinds), 0.5) / len(_POWERS)
        self._martingales = np.zeros((kinds + 1, len(_POWERS)))
        # Each stream's CUSUM statistic estimates its change point: where that was last zero.
        self._counts, self._cusums, self._change_points = np.zeros((3, kinds + 1))

    def add(self, p_value: float, kind: int) -> None:
        """Take the `p_value` of an outcome of this `kind`, or of none if that is negative."""
        ratios = self._likelihood_ratios[np.searchsorted(self._edges, p_value)]
        now = self._counts[-1]
        for stream in {max(kind, -1), -1}:
            # The prior probability that the change began with this outcome. These add up to one.
            shifted = _PRIOR_MEDIAN + self._counts[stream]
            prior = _PRIOR_MEDIAN / (shifted * (shifted + 1))
            self._martingales[stream] += prior * self._weights[stream]
            self._martingales[stream] *= ratios
            self._counts[stream] += 1
            if not self._cusums[stream]:
                self._change_points[stream] = now
            self._cusums[stream] = max(0.0, self._cusums[stream] + np.log(ratios[0]))

    @property
    def since_change_point(self) -> int:
        """The outcomes, of any kind, since the change point of the stream with most evidence."""
        stream = self._martingales.sum(axis=1).argmax()
        return int(self._counts[-1] - self._change_points[stream])

    @property
    def value(self) -> float:
        """The e-value so far. Under the null hypothesis, its mean is at most 1."""
        return float(self._martingales.sum())
