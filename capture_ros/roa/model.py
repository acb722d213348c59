"""All that the verifier learns before it is calibrated."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.roa.estimator import Estimator
from capture_ros.roa.rule import DecisionRule
from capture_ros.trajectories.black_box import Label
from capture_ros.trajectories.constants import extended
from capture_ros.trajectories.starts import StartSet

TYPICAL_DRAWS = 2000


class Assessment(NamedTuple):
    """What a model and its rule make of n starts, at the worst of the constants' values.

    Attributes:
        probabilities: The shares (n, 3) of samples that succeed, fail and are invalid.
        scores: The nonconformity score (n, 3) of each label.
        confidences: How sure it is (n, 2) of Succ and of Fail.
        invalid: Whether each start (n,) has too many invalid samples to be believed.
        start_failed: Whether each (n,) meets the failure criterion already.
        divided: Whether each (n,) has Succ at one value of the constants and Fail at another.
    """

    probabilities: Array
    scores: Array
    confidences: Array
    invalid: Array
    start_failed: Array
    divided: Array | bool = False

    def sureness(self, label: Label) -> Array:
        """The confidence (n,) in a `label` where the rule gives it, and elsewhere minus infinity.

        A start that has failed is Fail by the criterion, and not by the rule.
        """
        is_alone = (np.delete(self.scores, label, axis=1) > 0).all(axis=1)
        return np.where(is_alone & ~self.start_failed, self.confidences[:, label], -np.inf)


@dataclass(frozen=True, eq=False)
class RoaModel:
    """An `estimator`, the decision `rule` tuned for it, and the `starts` it was trained on.

    With c uncertain constants, it speaks for all the values `probes` (·, c) at once.
    """

    estimator: Estimator
    rule: DecisionRule
    starts: StartSet
    probes: Array = field(default_factory=lambda: np.empty((1, 0)))

    @property
    def samples(self) -> int:
        """How many terminal states the flow gives for a start."""
        return self.estimator.flow.noise.shape[1]

    def assess(self, states: Array) -> Assessment:
        """The `states` (n, d). A label scores its least over the probes, so their sets unite."""
        estimate = self.estimator(extended(states, self.probes) if self.probes.size else states)
        each = (
            estimate.probabilities,
            self.rule.scores(estimate),
            estimate.confidences,
            self.rule.invalid(estimate),
            estimate.start_failed,
        )
        if not self.probes.size:
            return Assessment(*each)
        shape = len(states), len(self.probes)
        probabilities, scores, confidences, invalid, failed = (
            part.reshape(shape + part.shape[1:]) for part in each
        )
        labels = self.rule.labels(estimate).reshape(shape)
        return Assessment(
            probabilities.mean(axis=1),
            scores.min(axis=1),
            confidences.min(axis=1),
            invalid.any(axis=1),
            failed[:, 0],
            (labels == Label.SUCC).any(axis=1) & (labels == Label.FAIL).any(axis=1),
        )

    def typical(self, label: Label) -> Array:
        """The confidence of each of 2,000 fixed uniform starts that the rule gives a `label`."""
        sureness = self._typical.sureness(label)
        return sureness[np.isfinite(sureness)]

    @cached_property
    def _typical(self) -> Assessment:
        return self.assess(self.starts.sample(TYPICAL_DRAWS, np.random.default_rng(0)))
