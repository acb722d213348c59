"""An anytime-valid test for under-coverage."""

import numpy as np

_LEVELS = np.array([1 / 9, 1 / 3, 1])  # multiples of alpha at which p-values are told apart
_POWERS = np.array([[0.75], [0.5], [0.25]])  # each bets that a share u of misses has become u^power
_EARLY = 1000  # half of the stake is on a change within this many outcomes
SLACK = 1.2


def tolerated(alpha: float) -> float:
    """The share of misses that is no cause for an alarm."""
    return min(SLACK * alpha, (1 + alpha) / 2)


class EProcess:
    """An e-process that bets on small p-values: among all outcomes, and within each kind.

    Suppose that, whatever came before, a p-value is at most u with probability at most SLACK × u.
    Then its `value` reaches x with probability at most 1 / x, however long it runs.
    """

    def __init__(self, alpha: float, kinds: int) -> None:
        self._edges, null = alpha * _LEVELS, np.concatenate([[0], tolerated(alpha) * _LEVELS, [1]])
        self._payoffs = (np.diff(null**_POWERS) / np.diff(null)).T
        self._stakes = np.append(np.full(kinds, 0.5 / kinds), 0.5) / len(_POWERS)
        self._wealth, self._counts = np.zeros((kinds + 1, len(_POWERS))), np.zeros(kinds + 1)
        self._climbs, self._onsets = np.zeros(kinds + 1), np.zeros(kinds + 1)

    def add(self, p_value: float, kind: int) -> None:
        """Take an outcome of this kind, or of none if it is negative."""
        payoffs = self._payoffs[np.searchsorted(self._edges, p_value)]
        before = self._counts[-1]
        for stream in {max(kind, -1), -1}:
            # Each outcome opens a bet that the change began with it. The shares add up to one.
            later = _EARLY + self._counts[stream]
            share = _EARLY / (later * (later + 1))
            self._wealth[stream] = (self._wealth[stream] + share * self._stakes[stream]) * payoffs
            self._counts[stream] += 1
            if not self._climbs[stream]:
                self._onsets[stream] = before
            self._climbs[stream] = max(0.0, self._climbs[stream] + np.log(payoffs[0]))

    @property
    def suspects(self) -> int:
        """How many outcomes, of any kind, have come since the richest bet began to win."""
        return int(self._counts[-1] - self._onsets[self._wealth.sum(axis=1).argmax()])

    @property
    def value(self) -> float:
        """What a unit stake has won."""
        return float(self._wealth.sum())
