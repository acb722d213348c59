"""Calibration: the conformal threshold, and the certified bound on wrong Succ labels."""

import math
from typing import NamedTuple

import numpy as np
from pydantic import Field

from capture_ros.arrays import Array
from capture_ros.conformal import GroupedScores, Proportion
from capture_ros.files.schema import Alpha, Schema
from capture_ros.roa.estimator import Estimate
from capture_ros.roa.model import RoaModel
from capture_ros.trajectories.black_box import Label

_QUANTILE_LEVELS = 12


class Guarantee(Schema):
    """What the calibration must hold to. Each value is strictly between 0 and 1."""

    alpha: Alpha = Field(default=0.1, description="The share of sets that may miss the outcome")
    false_succ: Alpha = Field(default=0.05, description="The share of Succ that may be wrong")
    confidence: Alpha = Field(default=0.95, description="The confidence in that share")

    @property
    def succ_needed(self) -> int:
        """The fewest Succ labels among the calibration starts that could certify any."""
        return math.ceil(math.log(1 - self.confidence) / math.log(1 - self.false_succ))


class Certificate(NamedTuple):
    """What a calibration found.

    Attributes:
        threshold: A prediction set holds the labels that score at most this. It is infinite if
            there were too few calibration starts.
        least_confidence: The `Estimate.confidence` that Succ needs; infinite if none is certified.
        count: The calibration starts.
        succ: How many of those were labelled Succ. If none is certified, this counts the surest,
            which failed their test.
        wrong: How many of those `succ` did not succeed.
    """

    threshold: float
    least_confidence: float
    count: int  # type: ignore[assignment]
    succ: int
    wrong: int


def certify(model: RoaModel, estimate: Estimate, truth: Array, guarantee: Guarantee) -> Certificate:
    """Find the conformal threshold, and then the confidence that Succ needs.

    This is fixed-sequence testing. Ever lower confidence levels take an exact binomial test, in an
    order that the calibration data does not affect, until one fails. All that passed then hold at
    once, so the lowest whose Succ labels are also singleton sets may be chosen.

    Args:
        model: What was learned, on other starts than these.
        estimate: The model's estimate for n calibration starts.
        truth: Their true outcomes (n,), as values of `Label`.
        guarantee: The rates to hold to.
    """
    rule = model.rule
    count = len(truth)
    scores = rule.scores(estimate)[np.arange(count), truth]
    threshold = GroupedScores.collect(scores).threshold(guarantee.alpha)
    labelled_succ = rule.labels(estimate) == Label.SUCC
    samples = model.estimator.flow.noise.shape[1]
    least_confidence = np.inf
    reported = Proportion(0, 0)
    for level in _confidence_levels(model, count, guarantee, samples):
        outcomes = truth[labelled_succ & (estimate.confidence >= level)]
        wrong = Proportion(int((outcomes != Label.SUCC).sum()), len(outcomes))
        least_probability = math.floor(level * samples + 1e-9) / samples
        is_singleton = round(least_probability - rule.thresholds[0], 9) > threshold
        passed = is_singleton and wrong.upper(guarantee.confidence) <= guarantee.false_succ
        if passed or np.isinf(least_confidence):
            reported = wrong
        if not passed:
            break
        least_confidence = level
    return Certificate(threshold, least_confidence, count, reported.count, reported.hits)


def _confidence_levels(
    model: RoaModel, count: int, guarantee: Guarantee, samples: int
) -> list[float]:
    """Falling levels. The first should keep enough of `count` starts to pass with two errors."""
    expected_succ = model.succ_share * count
    if not expected_succ:
        return []
    kept = min(1.0, 2.3 * guarantee.succ_needed / expected_succ)
    quantiles = np.linspace(1 - kept, 0, _QUANTILE_LEVELS)
    levels = np.quantile(model.succ_confidences, quantiles, method="lower")
    fractions = np.arange(samples + 1) / samples
    return np.union1d(levels, fractions[fractions < levels[0]])[::-1].tolist()
