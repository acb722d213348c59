"""Everything that fitting learns from a log."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from capture_ros.arrays import Array
from capture_ros.conformal import GroupedScores
from capture_ros.regions.partition import Partition


@dataclass(frozen=True, eq=False)
class Calibration:
    """Scores by group, and all that is needed to score and group a new prediction.

    `scale` is (H, c). `envelope` (2, d + m) holds the least and greatest states and actions that
    are answered. `probes` holds a few starts and actions with what the model and space made of
    them, to tell whether either has changed since. `counts` (H, kinds) are calibration steps.
    `learned` is the model, for a task that names none.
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

    @property
    def steps(self) -> int:
        """How many steps ahead are calibrated."""
        return len(self.scale)

    @property
    def uncalibrated_group(self) -> int:
        """The group with no scores, which takes the queries outside the envelope."""
        return len(self.scores)

    @cached_property
    def thresholds(self) -> Array:
        """The threshold of each group, with the uncalibrated one last."""
        return np.append(self.scores.thresholds(self.alpha), np.inf)
