"""Everything that fitting learns from a log."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.conformal import GroupedScores
from capture_ros.conformal.widening import widened
from capture_ros.regions.partition import Partition
from capture_ros.regions.space import INFEASIBLE

Grouping = Literal["local", "unlabelled", "global", "uncalibrated"]


class Judged(NamedTuple):
    """The `kinds` of some configurations, and their `groups` and `scores` in their regions."""

    kinds: Array
    groups: Array
    scores: Array


@dataclass(frozen=True, eq=False)
class Calibration:
    """Scores by group, and all that is needed to score and group a new prediction.

    `scale` is (H, c). `envelope` (2, d + m) holds the least and greatest states and actions that
    are answered. `probes` holds a few starts and actions with what the model and space made of
    them, to tell whether either has changed since. `counts` (H, kinds) are calibration steps.
    `learned` is the model, for a task that names none. `widening` (H, kinds) multiplies the
    thresholds after a drift, and is not stored. `grouping` is the one that was fitted, or None if
    the fitted file does not say.
    """

    alpha: float
    particles: int
    k: int
    compact: bool
    scale: Array
    model_values: Mapping[str, float]
    partition: Partition
    scores: GroupedScores
    envelope: Array
    counts: Array
    probes: Mapping[str, Array]
    learned: Mapping[str, Array]
    grouping: Grouping | None = None
    widening: Array | None = None

    @property
    def steps(self) -> int:
        """How many steps ahead are calibrated."""
        return len(self.scale)

    @property
    def uncalibrated_group(self) -> int:
        """The group with no scores, which takes the queries outside the envelope."""
        return len(self.scores)

    @cached_property
    def trees(self) -> Array:
        """The root of each group's tree. Here and below, the uncalibrated group is last."""
        roots = np.unique(self.partition.roots)
        return roots[np.searchsorted(roots, np.arange(len(self.scores) + 1), side="right") - 1]

    @cached_property
    def factors(self) -> Array:
        """The widening of each group. Kinds that share a tree take the widest of theirs."""
        factors = np.ones(len(self.scores) + 1)
        if self.widening is None:
            return factors
        np.maximum.at(factors, self.partition.roots, self.widening)
        return factors[self.trees]

    @cached_property
    def fitted_thresholds(self) -> Array:
        """The threshold of each group, before any widening."""
        return np.append(self.scores.thresholds(self.alpha), np.inf)

    @cached_property
    def thresholds(self) -> Array:
        """The threshold of each group."""
        return widened(self.fitted_thresholds, self.factors)

    def p_values(self, judged: Judged) -> Array:
        """The conformal p-value of each configuration; zero if it is infeasible."""
        kinds, groups, scores = judged
        factors = self.factors[groups]
        narrowed = np.where(np.isinf(factors), 0, scores) / factors
        return np.where(kinds == INFEASIBLE, 0.0, self.scores.p_values(narrowed, groups))
