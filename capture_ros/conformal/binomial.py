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
        from scipy.special import betaincinv

        tail, misses = (1 - confidence) / 2, self.count - self.hits
        lower = betaincinv(self.hits, misses + 1, tail) if self.hits else 0.0
        upper = betaincinv(self.hits + 1, misses, 1 - tail) if misses else 1.0
        return float(lower), float(upper)

    def __str__(self) -> str:
        if not self.count:
            return "no data"
        lower, upper = self.interval()
        return f"{self.hits / self.count:.1%} ({lower:.1%} to {upper:.1%}) of {self.count:,}"
