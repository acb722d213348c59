"""The decision rule, and its nonconformity scores."""

from dataclasses import dataclass

import numpy as np

from capture_ros.arrays import Array
from capture_ros.roa.estimator import Estimate
from capture_ros.trajectories.black_box import Label

_ERROR_WEIGHT = 0.9
_MIN_LOGITS = np.arange(4, -0.1, -0.5).tolist()
# A rule that asks for more than these may abstain on only a small share of typical starts.
_MILD_THRESHOLD = 0.8
_MILD_LOGIT = 1.0
_MAX_ABSTENTIONS = 0.02


@dataclass(frozen=True)
class DecisionRule:
    """Labels a start Succ, Fail or Uncertain, from its estimate.

    Attributes:
        centre: The paper's λ. Succ needs a probability of λ + δ, and Fail one of 1 - (λ - δ).
        width: The paper's δ.
        min_logit: It abstains where |logit| is under this, as a few samples cannot tell 90% from
            99%.
    """

    centre: float
    width: float
    min_logit: float = 0.0

    @classmethod
    def tuned(
        cls, estimate: Estimate, truth: Array, samples: int, typical: Estimate
    ) -> "DecisionRule":
        """The rule with the least `rule_loss`. Among equal rules, the most cautious wins.

        Args:
            estimate: For n held-out starts.
            truth: Their true outcomes (n,).
            samples: The flow's for each start. Thresholds lie between the shares that they give.
            typical: For uniform starts. Held-out starts are hard ones, estimated by earlier
                models, so they overstate the errors. A very cautious rule is therefore taken only
                if it abstains on few of these.
        """
        cuts = ((np.arange(samples) + 0.5) / samples).tolist()
        widest_first = sorted(
            (low - high, high + low) for high in cuts for low in cuts if low <= high
        )
        rules = [
            cls(total / 2, -gap / 2, min_logit)
            for gap, total in widest_first
            for min_logit in _MIN_LOGITS
        ]
        rules.sort(key=lambda rule: rule_loss(rule.labels(estimate), truth))
        return next(
            rule
            for rule in rules
            if (max(rule.thresholds) < _MILD_THRESHOLD and rule.min_logit <= _MILD_LOGIT)
            or (rule.labels(typical) == Label.UNC).mean() <= _MAX_ABSTENTIONS
        )

    @property
    def thresholds(self) -> tuple[float, float]:
        """The least probabilities for Succ and for Fail."""
        return self.centre + self.width, 1 - (self.centre - self.width)

    def invalid(self, estimate: Estimate) -> Array:
        """Whether each start (n,) of an `estimate` has too many invalid samples to be believed."""
        return estimate.probabilities[:, Label.UNC] >= self.centre - self.width

    def labels(self, estimate: Estimate) -> Array:
        """The uncalibrated `Label` (n,) of each start of an `estimate`."""
        reached = estimate.probabilities[:, :2] >= self.thresholds
        succ, fail = reached.T & ~self._abstains(estimate)
        return np.where(succ, Label.SUCC, np.where(fail, Label.FAIL, Label.UNC))

    def scores(self, estimate: Estimate) -> Array:
        """The nonconformity score (n, 3) of each label, for each start of an `estimate`.

        It is how far the probabilities are from giving that label. Where the model is not to be
        believed, every label scores 0, and so is in the prediction set.
        """
        scores = np.empty_like(estimate.probabilities)
        scores[:, :2] = self.thresholds - estimate.probabilities[:, :2]
        scores[:, 2] = -np.minimum(scores[:, 0], scores[:, 1])
        scores[self._abstains(estimate)] = 0
        return np.maximum(scores, 0).round(9)

    def _abstains(self, estimate: Estimate) -> Array:
        """Whether it abstains whatever the probabilities of success and failure."""
        return self.invalid(estimate) | (np.abs(estimate.logits) < self.min_logit)


def rule_loss(labels: Array, truth: Array) -> float:
    """The cost of `labels` (n,), given the `truth` (n,). An error is worth nine abstentions."""
    confident = labels != Label.UNC
    errors = np.count_nonzero(confident & (labels != truth))
    return _ERROR_WEIGHT * errors + (1 - _ERROR_WEIGHT) * np.count_nonzero(~confident)
