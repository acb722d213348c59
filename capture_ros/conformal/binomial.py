"""Binomial proportions, with exact confidence bounds."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.conformal.dependence import Dependence


@dataclass(frozen=True)
class Proportion:
    """`hits` out of `count` trials. Its bounds take the trials to be independent."""

    hits: int
    count: int
    inflation: float = 1.0

    @classmethod
    def of(
        cls, hits: ArrayLike, rows: ArrayLike, runs: ArrayLike, scores: ArrayLike | None = None
    ) -> "Proportion":
        """Count n steps of a log, which may depend on each other."""
        hits = np.asarray(hits, bool)
        scores = np.asarray(~hits if scores is None else scores, float)
        p_values = 1 - np.searchsorted(np.sort(scores), scores) / (len(hits) + 1)
        dependence = Dependence.estimate(p_values, rows, runs, 0.1)
        return cls(int(hits.sum()), len(hits), dependence.inflation)

    @property
    def effective(self) -> float:
        """How many independent trials these are worth."""
        return self.count / self.inflation

    @property
    def share(self) -> float | None:
        """The share of hits, or None without trials."""
        return self.hits / self.count if self.count else None

    def interval(self, confidence: float = 0.95) -> tuple[float, float]:
        """The two-sided Clopper-Pearson interval (lower, upper) at this `confidence`."""
        one_sided = (1 + confidence) / 2
        misses = Proportion(self.count - self.hits, self.count, self.inflation)
        return 1 - misses.upper(one_sided), self.upper(one_sided)

    def upper(self, confidence: float) -> float:
        """The one-sided Clopper-Pearson upper bound at this `confidence`; 1 without a miss."""
        from scipy.special import betaincinv

        hits = self.hits / self.inflation
        misses = (self.count - self.hits) / self.inflation
        return float(betaincinv(hits + 1, misses, confidence)) if misses else 1.0

    def __str__(self) -> str:
        if not self.count:
            return "no data"
        lower, upper = self.interval()
        return f"{self.share:.1%} ({lower:.1%} to {upper:.1%}) of {self.count:,}"
