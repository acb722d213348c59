"""Shares with exact binomial intervals."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Proportion:
    """`hits` out of `count` trials."""

    hits: int
    count: int

    @property
    def share(self) -> float | None:
        """The share of hits, or None without trials."""
        return self.hits / self.count if self.count else None

    def interval(self, confidence: float = 0.95) -> tuple[float, float]:
        """The Clopper-Pearson interval, which takes the trials to be independent."""
        each, misses = (1 + confidence) / 2, Proportion(self.count - self.hits, self.count)
        return 1 - misses.upper(each), self.upper(each)

    def upper(self, confidence: float) -> float:
        """The exact one-sided upper bound."""
        from scipy.special import betaincinv

        misses = self.count - self.hits
        return float(betaincinv(self.hits + 1, misses, confidence)) if misses else 1.0

    def __str__(self) -> str:
        if not self.count:
            return "no data"
        lower, upper = self.interval()
        return f"{self.hits / self.count:.1%} ({lower:.1%} to {upper:.1%}) of {self.count:,}"
