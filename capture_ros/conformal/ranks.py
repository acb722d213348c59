"""Conformal ranks in exact arithmetic."""

import math
from fractions import Fraction
from functools import lru_cache

from capture_ros.errors import InputError


@lru_cache
def _exact(alpha: float) -> Fraction:
    """The simple fraction that `alpha` stands for, so that 0.1 is one tenth."""
    if not 0 < alpha < 1:
        raise InputError(f"alpha is {alpha}; give a miscoverage rate between 0 and 1, such as 0.1")
    return Fraction(alpha).limit_denominator(10**12) or Fraction(alpha)


def conformal_rank(count: int, alpha: float) -> int:
    """The rank, from 1, of the threshold among `count` sorted scores: ⌈(count + 1)(1 - `alpha`)⌉.

    A rank above `count` means that the threshold is infinite.

    Raises:
        InputError: `alpha` is not strictly between 0 and 1.
    """
    return math.ceil((count + 1) * (1 - _exact(alpha)))


def scores_needed(alpha: float) -> int:
    """The fewest scores that give a finite threshold at the miscoverage rate `alpha`.

    Raises:
        InputError: `alpha` is not strictly between 0 and 1.
    """
    return math.ceil(1 / _exact(alpha)) - 1
