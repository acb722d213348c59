"""Learn-then-Test: certifying that a rate of failure is at most a limit."""

import math
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from capture_ros.conformal.binomial import Proportion

_SHAPE = 0.5  # the alternatives are u times the limit, where u has the density 0.5 / sqrt(u)
_MOST_TRIALS = 2**40


class Tested(NamedTuple):
    """The `failures` of each candidate that a sequence reached, of which the first `passed`."""

    failures: list[Proportion]
    passed: int


@dataclass(frozen=True)
class RateTest:
    """A test that independent trials fail at no more than a `rate`.

    If they truly fail more often, it passes with a probability of at most 1 - `confidence`.

    Attributes:
        rate: Strictly between 0 and 1.
        confidence: Strictly between 0 and 1.
        anytime: Whether the trials may stop at a moment that depends on their outcomes. If not,
            their number must be fixed beforehand, and this is the exact binomial test.
    """

    rate: float
    confidence: float = 0.95
    anytime: bool = False

    def passes(self, failures: Proportion) -> bool:
        """Whether these `failures` certify the rate."""
        if self.anytime:
            return self._surplus(self.rate, failures) >= 0
        return failures.upper(self.confidence) <= self.rate

    def bound(self, failures: Proportion) -> float:
        """The lowest rate that these `failures` would certify; 1 without a success."""
        if not self.anytime:
            return failures.upper(self.confidence)
        from scipy.optimize import brentq

        lowest, highest = max(failures.share or 0.0, 1e-15), 1 - 1e-15
        if failures.hits == failures.count or self._surplus(highest, failures) < 0:
            return 1.0
        return float(brentq(self._surplus, lowest, highest, args=(failures,), xtol=1e-15))

    def needed(self, failures: int = 0) -> int:
        """The fewest trials in all that pass, if so many of them are `failures`."""
        counts = range(failures, _MOST_TRIALS)
        return failures + bisect_left(
            counts, True, key=lambda count: self.passes(Proportion(failures, count))
        )

    def in_sequence(self, candidates: Iterable[Proportion]) -> Tested:
        """Fixed-sequence testing: take the failures of `candidates` in turn, until one is refused.

        All that passed then hold at once, at this confidence. The order must not depend on the
        trials, but the true rates need follow no order. A generator is run no further than needed.
        """
        reached = []
        for failures in candidates:
            reached.append(failures)
            if not self.passes(failures):
                return Tested(reached, len(reached) - 1)
        return Tested(reached, len(reached))

    def _surplus(self, rate: float, failures: Proportion) -> float:
        """The log of the evidence against failing at `rate` or more, over that which is needed.

        The evidence is the likelihood ratio of a mixture of lower rates. It is a supermartingale
        under that hypothesis, so by Ville's inequality it ever reaches x with a probability of at
        most 1 / x.
        """
        from scipy.special import betainc, betaln

        successes = failures.count - failures.hits
        shape = failures.hits + _SHAPE
        mass = betainc(shape, successes + 1, rate)
        if not mass:
            return -math.inf
        mixture = math.log(_SHAPE * mass) + betaln(shape, successes + 1) - _SHAPE * math.log(rate)
        null = failures.hits * math.log(rate) + successes * math.log1p(-rate)
        return float(mixture - null + math.log1p(-self.confidence))
