"""Binomial proportions, with exact confidence bounds."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Proportion:
    """`hits` out of `count` trials. Its bounds take the trials to be independent."""

    hits: int
    count: int

    @property
    def share(self) -> float | None:
        """The share of hits, or None without trials."""
        return self.hits / self.count if self.count else None

    def interval(self, confidence: float = 0.95) -> tuple[float, float]:
        """The two-sided Clopper-Pearson interval (lower, upper) at this `confidence`."""
        one_sided = (1 + confidence) / 2
        misses = Proportion(self.count - self.hits, self.count)
        return 1 - misses.upper(one_sided), self.upper(one_sided)

    def upper(self, confidence: float) -> float:
        """The one-sided Clopper-Pearson upper bound at this `confidence`; 1 without a miss."""
        from scipy.special import betaincinv

        misses = self.count - self.hits
        return float(betaincinv(self.hits + 1, misses, confidence)) if misses else 1.0

    def __str__(self) -> str:
        if not self.count:
            return "no data"
        lower, upper = self.interval()
        return f"{self.share:.1%} ({lower:.1%} to {upper:.1%}) of {self.count:,}"
