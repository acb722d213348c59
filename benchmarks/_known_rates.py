"""Missions whose true rates of failure are known, to be certified at 5%.

Each attempt returns whether its certificate is false, or None if it got none.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from capture_ros.arrays import Array
from capture_ros.certify import certify_episodes
from capture_ros.conformal import Proportion, RateTest

FAILURE = 0.05
_JUST_OVER = 0.0501
# The true rate of each setting, from the most careful. Each is quicker than the last.
KNOBS = {
    "dips after a bad setting": (0.002, 0.001, _JUST_OVER, 0.01, _JUST_OVER, 0.3),
    "times out when careful": (0.6, 0.06, 0.004, _JUST_OVER, 0.02, _JUST_OVER),
    "just too often everywhere": (_JUST_OVER, 0.06, _JUST_OVER, 0.055, _JUST_OVER, 0.07),
}
_PATIENCE = 2000  # runs of one setting
_GIVES_UP = 60  # failures


def fixed_count_is_false(rates: Sequence[float], rng: np.random.Generator) -> bool | None:
    """The search in simulation, which begins at the second of the true `rates`."""

    def run(value: float, seed: int) -> float | None:
        return None if rng.random() < rates[int(value)] else 20 - value

    evidence = certify_episodes(run, range(len(rates)), FAILURE, first=1)
    assert evidence.best.value is not None
    return rates[int(evidence.best.value)] > FAILURE if evidence.certified else None


def impatient_user_is_wrong(
    rates: Sequence[float], rng: np.random.Generator, anytime: bool = True
) -> bool | None:
    """A user who looks after every run, and takes a bolder setting as soon as one passes.

    They begin at the third of the true `rates`. Their test is valid only if it is `anytime`.
    """
    needed = _needed(anytime)
    runs = np.arange(1, _PATIENCE + 1)
    counts = []
    for rate in rates[2:]:
        failures = (rng.random(_PATIENCE) < rate).cumsum()
        passes = runs >= needed[failures.clip(max=_GIVES_UP)]
        last = int(passes.argmax()) if passes.any() else _PATIENCE - 1
        counts.append(Proportion(int(failures[last]), last + 1))
    passed = RateTest(FAILURE, anytime=anytime).in_sequence(counts).passed
    return max(rates[2 : 2 + passed]) > FAILURE if passed else None


@cache
def _needed(anytime: bool) -> Array:
    """The runs that pass, for each number of failures."""
    test = RateTest(FAILURE, anytime=anytime)
    return np.array([*map(test.needed, range(_GIVES_UP)), np.inf])
