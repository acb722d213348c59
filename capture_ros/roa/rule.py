"""The decision rule, and its conformal scores."""

from dataclasses import dataclass

import numpy as np

from capture_ros.arrays import Array
from capture_ros.roa.estimator import Estimate
from capture_ros.trajectories.black_box import Label

_ERROR_WEIGHT = 0.9
_MILD_SHARE, _MILD_DOUBT, _MOST_UNSURE = 0.8, 1.0, 0.02
_DOUBTS = np.arange(4, -0.1, -0.5)


@dataclass(frozen=True)
class DecisionRule:
    """Succ from a share of `centre + width` (λ + δ), and Fail from `1 - (centre - width)`.

    A few samples cannot tell 90% from 99%, so it also abstains where |logit| is under `doubt`.
    """

    centre: float
    width: float
    doubt: float = 0.0

    @classmethod
    def tuned(
        cls, estimate: Estimate, truth: Array, samples: int, typical: Estimate
    ) -> "DecisionRule":
        """The rule with the least weighted sum of errors and abstentions, on held-out starts.

        Thresholds lie between the shares that so many `samples` can give. Among equal rules, the
        most cautious wins. Held-out starts are hard ones, judged by earlier models, so they
        overstate the errors: past a mild caution, a rule may abstain on few `typical` starts.
        """
        cuts = ((np.arange(samples) + 0.5) / samples).tolist()
        pairs = sorted((low - high, high + low) for high in cuts for low in cuts if low <= high)
        rules = [
            cls(total / 2, -gap / 2, float(doubt)) for gap, total in pairs for doubt in _DOUBTS
        ]
        rules.sort(key=lambda rule: rule_loss(rule.labels(estimate), truth))
        return next(rule for rule in rules if rule._is_affordable(typical))

    def _is_affordable(self, typical: Estimate) -> bool:
        if max(self.thresholds) < _MILD_SHARE and self.doubt <= _MILD_DOUBT:
            return True
        return bool((self.labels(typical) == Label.UNC).mean() <= _MOST_UNSURE)

    @property
    def thresholds(self) -> tuple[float, float]:
        """The least shares for Succ and for Fail."""
        return self.centre + self.width, 1 - (self.centre - self.width)

    def invalid(self, estimate: Estimate) -> Array:
        """Whether too many samples are invalid for the model to be believed."""
        return estimate.shares[:, Label.UNC] >= self.centre - self.width

    def flagged(self, estimate: Estimate) -> Array:
        """Whether the rule abstains, whatever the shares of success and failure."""
        return self.invalid(estimate) | (np.abs(estimate.logits) < self.doubt)

    def labels(self, estimate: Estimate) -> Array:
        """The uncalibrated labels (n,)."""
        succ, fail = (estimate.shares[:, :2] >= self.thresholds).T & ~self.flagged(estimate)
        return np.where(succ, Label.SUCC, np.where(fail, Label.FAIL, Label.UNC))

    def scores(self, estimate: Estimate) -> Array:
        """How ill each label (n, 3) suits each start. A flagged start suits them all."""
        scores = np.empty_like(estimate.shares)
        scores[:, :2] = self.thresholds - estimate.shares[:, :2]
        scores[:, 2] = -np.minimum(scores[:, 0], scores[:, 1])
        scores[self.flagged(estimate)] = 0
        return np.maximum(scores, 0).round(9)


def rule_loss(labels: Array, truth: Array) -> float:
    """What the rule is tuned on: an error costs as much as nine abstentions."""
    confident = labels != Label.UNC
    errors = np.count_nonzero(confident & (labels != truth))
    return _ERROR_WEIGHT * errors + (1 - _ERROR_WEIGHT) * np.count_nonzero(~confident)
