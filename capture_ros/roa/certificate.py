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

_RUNGS = 12


class Guarantee(Schema):
    """What the calibration must hold to."""

    alpha: Alpha = Field(default=0.1, description="The share of sets that may miss the outcome")
    false_succ: Alpha = Field(default=0.05, description="The share of Succ that may be wrong")
    confidence: Alpha = Field(default=0.95, description="The confidence in that share")

    @property
    def succ_needed(self) -> int:
        """The fewest Succ labels among the calibration starts that could certify any."""
        return math.ceil(math.log(1 - self.confidence) / math.log(1 - self.false_succ))


class Certificate(NamedTuple):
    """A set holds the labels that score at most `threshold`. Succ needs `least_confidence`.

    Of the `count` calibration starts, so many were labelled `succ`, and `wrong` of those were not.
    If no Succ label is certified, those two are of the surest, which failed their test.
    """

    threshold: float
    least_confidence: float
    count: int  # type: ignore[assignment]
    succ: int
    wrong: int


def certify(model: RoaModel, estimate: Estimate, truth: Array, guarantee: Guarantee) -> Certificate:
    """Calibrate on fresh starts, given their `estimate` and their true outcomes.

    Ever looser confidence levels take an exact binomial test, in an order that the calibration
    data does not affect, until one fails. All that passed then hold at once, so the loosest whose
    Succ labels are also conformal singletons may be chosen.
    """
    rule, count = model.rule, len(truth)
    scores = rule.scores(estimate)[np.arange(count), truth]
    result = Certificate(
        GroupedScores.collect(scores).threshold(guarantee.alpha), np.inf, count, 0, 0
    )
    labelled, confidence = rule.labels(estimate) == Label.SUCC, estimate.confidence
    samples = model.estimator.flow.noise.shape[1]
    for level in _ladder(model, count, guarantee, samples):
        chosen = labelled & (confidence >= level)
        wrong = Proportion(int((truth[chosen] != Label.SUCC).sum()), int(chosen.sum()))
        least_share = math.floor(level * samples + 1e-9) / samples
        if (
            wrong.upper(guarantee.confidence) > guarantee.false_succ
            or round(least_share - rule.thresholds[0], 9) <= result.threshold
        ):
            if np.isinf(result.least_confidence):
                result = result._replace(succ=wrong.count, wrong=wrong.hits)
            break
        result = result._replace(least_confidence=level, succ=wrong.count, wrong=wrong.hits)
    return result


def _ladder(model: RoaModel, count: int, guarantee: Guarantee, samples: int) -> list[float]:
    """Falling levels. The first should keep enough starts to pass with two errors."""
    if not model.succ_share * count:
        return []
    kept = min(1.0, 2.3 * guarantee.succ_needed / (model.succ_share * count))
    levels = np.quantile(model.succ_confidences, np.linspace(1 - kept, 0, _RUNGS), method="lower")
    shares = np.arange(samples + 1) / samples
    return sorted({*levels.tolist(), *shares[shares < levels[0]].tolist()}, reverse=True)
