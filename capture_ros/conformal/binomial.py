"""Proportions, with confidence bounds for independent trials or for the steps of a log."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.conformal.dependence import Dependence

_NOTABLE_INFLATION = 2.0


@dataclass(frozen=True)
class Proportion:
    """`hits` out of `count` trials, of which `inflation` are worth one independent trial.

    By default they are independent, and the bounds are exact.
    """

    hits: int
    count: int
    inflation: float = 1.0

    @classmethod
    def of(
        cls, hits: ArrayLike, rows: ArrayLike, runs: ArrayLike, scores: ArrayLike | None = None
    ) -> "Proportion":
        """Count n steps of a log, and estimate from them how much they depend on each other.

        Args:
            hits: (n,). Whether each was a hit.
            rows: (n,). Its row in the log. These rise, and may have gaps.
            runs: (n,). The label of its unbroken run.
            scores: (n,). Higher is nearer to a miss. These show dependence where misses are few.
        """
        misses = ~np.asarray(hits, bool)
        count = len(misses)
        if not count:
            return cls(0, 0)
        scores = np.asarray(misses if scores is None else scores, float)
        ranks = np.searchsorted(np.sort(scores), scores) + count * misses  # every miss is worse
        p_values = 1 - np.searchsorted(np.sort(ranks), ranks) / count
        dependence = Dependence.estimate(p_values, rows, runs, (misses.sum() + 0.5) / count)
        return cls(count - int(misses.sum()), count, dependence.inflation)

    @property
    def share(self) -> float | None:
        """The share of hits, or None without trials."""
        return self.hits / self.count if self.count else None

    @property
    def effective(self) -> float:
        """How many independent trials these are worth."""
        return Dependence(self.inflation).effective(self.count)

    def interval(self, confidence: float = 0.95) -> tuple[float, float]:
        """The two-sided Clopper-Pearson interval (lower, upper) at this `confidence`."""
        one_sided = (1 + confidence) / 2
        misses = Proportion(self.count - self.hits, self.count, self.inflation)
        return 1 - misses.upper(one_sided), self.upper(one_sided)

    def upper(self, confidence: float) -> float:
        """The one-sided Clopper-Pearson upper bound at this `confidence`; 1 without a miss."""
        from scipy.special import betaincinv

        misses = self.count - self.hits
        if not misses:
            return 1.0
        worth = self.effective / self.count
        return float(betaincinv(worth * self.hits + 1, worth * misses, confidence))

    def __str__(self) -> str:
        if not self.count:
            return "no data"
        lower, upper = self.interval()
        text = f"{self.share:.1%} ({lower:.1%} to {upper:.1%}) of {self.count:,}"
        if self.inflation < _NOTABLE_INFLATION:
            return text
        return f"{text}, worth {self.effective:,.0f} independent"
