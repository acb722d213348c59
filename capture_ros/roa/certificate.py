"""The conformal threshold, and the certified rates of wrong labels, from a fixed count of runs.

A label needs a level of confidence. Ever lower levels are tested, in an order that the calibration
data does not affect, until one fails. All that passed then hold at once, so the lowest is taken.
"""

import math
from collections.abc import Iterable
from itertools import takewhile
from typing import NamedTuple

import numpy as np
from pydantic import Field

from capture_ros.arrays import Array
from capture_ros.conformal import GroupedScores, Proportion, RateTest
from capture_ros.files.schema import Alpha, Schema
from capture_ros.roa.model import TYPICAL_DRAWS, Assessment, RoaModel
from capture_ros.trajectories.black_box import Label

CONFIDENT = (Label.SUCC, Label.FAIL)
_QUANTILE_LEVELS = 12


class Guarantee(Schema):
    """What the calibration must hold to. Each value is strictly between 0 and 1."""

    alpha: Alpha = Field(default=0.1, description="The share of sets that may miss the outcome")
    false_succ: Alpha = Field(default=0.05, description="The share of Succ that may be wrong")
    false_fail: Alpha = Field(default=0.05, description="The share of Fail that may be wrong")
    confidence: Alpha = Field(default=0.95, description="The confidence in each of those two")

    def test(self, label: Label) -> RateTest:
        """The test of a `label`, Succ or Fail, on a fixed count of runs."""
        return RateTest((self.false_succ, self.false_fail)[label], self.confidence)


class Evidence(NamedTuple):
    """What calibration found of one label.

    Attributes:
        level: The confidence that the label needs; infinite if none is certified.
        count: The calibration starts that had the label. If none is certified, this counts the
            surest, which failed their test.
        wrong: How many of those had another outcome.
        contradictions: With constants, the starts that had this outcome at every corner of the
            cell, and another between them.
    """

    level: float
    count: int  # type: ignore[assignment]
    wrong: int
    contradictions: int = 0


class Certificate(NamedTuple):
    """What a calibration found, for one cell of the constants' range.

    Attributes:
        threshold: A prediction set holds the labels that score at most this. It is infinite if
            there were too few calibration starts.
        count: The uniform starts that gave the threshold.
        succ: The evidence for Succ labels.
        fail: That for Fail labels. It is None for an older file, which gives all of them.
    """

    threshold: float
    count: int  # type: ignore[assignment]
    succ: Evidence
    fail: Evidence | None


class Sample(NamedTuple):
    """The `assessment` of n uniform starts, and the `outcomes` (n, k) of the runs from each."""

    assessment: Assessment
    outcomes: Array

    def wrong(self, label: Label, level: float) -> Proportion:
        """Of the starts that have a `label` at a `level`, those with a run that ended otherwise."""
        outcomes = self.outcomes[self.assessment.sureness(label) >= level]
        return Proportion(int((outcomes != label).any(axis=1).sum()), len(outcomes))


def set_threshold(samples: list[Sample], alpha: float) -> float:
    """The least at which sets hold all of a start's outcomes but for `alpha`, in all `samples`."""
    worst = (np.take_along_axis(seen.scores, outcomes, 1).max(axis=1) for seen, outcomes in samples)
    return max(GroupedScores.collect(scores).threshold(alpha) for scores in worst)


def certify(
    model: RoaModel, samples: list[Sample], label: Label, test: RateTest, threshold: float
) -> Evidence:
    """Find the confidence that a label needs.

    Args:
        model: What was learned, on other starts than the calibration's.
        samples: A level must pass on each of these.
        label: Succ or Fail.
        test: Has the rate to hold to.
        threshold: The prediction sets'.
    """
    expected = len(model.typical(label)) / TYPICAL_DRAWS * min(len(one.outcomes) for one in samples)
    if not expected:
        return Evidence(np.inf, 0, 0)
    # The first level should keep enough starts to pass with two errors.
    kept = min(1.0, 2.3 * test.needed() / expected)
    levels = levels_keeping(model, label, np.linspace(kept, 1, _QUANTILE_LEVELS))
    fractions = np.arange(model.samples + 1) / model.samples
    levels = np.union1d(levels, fractions[fractions < levels[0]])[::-1].tolist()

    def wrong(level: float) -> Proportion:
        return max((sample.wrong(label, level) for sample in samples), key=test.bound)

    _, passed = test.in_sequence(map(wrong, singletons(model, label, threshold, levels)))
    shown = wrong(levels[max(passed - 1, 0)])
    return Evidence(levels[passed - 1] if passed else np.inf, shown.count, shown.hits)


def levels_keeping(model: RoaModel, label: Label, shares: Iterable[float]) -> list[float]:
    """The levels that keep these `shares` of a `model`'s labels of one kind, `label`."""
    quantiles = [1 - share for share in shares]
    return np.quantile(model.typical(label), quantiles, method="lower").tolist()


def loosest_level(model: RoaModel, label: Label, threshold: float = 0.0) -> float:
    """The level that keeps every start whose set, by a `model` and `threshold`, is that `label`."""
    least = round((model.rule.thresholds[label] + min(threshold, 1)) * model.samples, 6)
    return (math.floor(least) + 1) / model.samples


def singletons(
    model: RoaModel, label: Label, threshold: float, levels: Iterable[float]
) -> list[float]:
    """The falling `levels` of a `model`'s `label` whose sets hold it alone, at this `threshold`."""
    loosest = loosest_level(model, label, threshold)
    return [*takewhile(lambda level: level >= loosest, levels)]
