"""All that the verifier learns before it is calibrated."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from capture_ros.arrays import Array
from capture_ros.roa.estimator import Estimator
from capture_ros.roa.rule import DecisionRule
from capture_ros.trajectories.black_box import Label
from capture_ros.trajectories.starts import StartSet

_DRAWS = 2000


@dataclass(frozen=True, eq=False)
class RoaModel:
    """An `estimator`, the decision `rule` tuned for it, and the `starts` it was trained on."""

    estimator: Estimator
    rule: DecisionRule
    starts: StartSet

    @cached_property
    def succ_confidences(self) -> Array:
        """The confidence of each of 2,000 fixed uniform starts that the rule labels Succ."""
        estimate = self.estimator(self.starts.sample(_DRAWS, np.random.default_rng(0)))
        return estimate.confidence[self.rule.labels(estimate) == Label.SUCC]

    @property
    def succ_share(self) -> float:
        """The share of starts that the rule labels Succ."""
        return len(self.succ_confidences) / _DRAWS
