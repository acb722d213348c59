"""Everything that fitting learns from a log."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.conformal import Dependence, GroupedScores
from capture_ros.conformal.widening import widened
from capture_ros.errors import InputError
from capture_ros.regions.combinations import Combinations
from capture_ros.regions.partition import Partition
from capture_ros.regions.sensing.settings import FilterSettings
from capture_ros.regions.space import INFEASIBLE
from capture_ros.regions.stopping.calibration import StopCalibration
from capture_ros.regions.tube_calibration import TubeCalibration

Grouping = Literal["local", "unlabelled", "global", "uncalibrated"]


def tested_steps(steps: int) -> list[int]:
    """Which of so many `steps` a monitor tests. A delay hardly shows in one, so the last is too."""
    return sorted({0, steps - 1})


def threshold_ratios(scores: Array, thresholds: Array) -> Array:
    """`scores` over `thresholds`. An infinite threshold tells nothing, and gives NaN."""
    with np.errstate(all="ignore"):
        ratios = np.where(scores == 0, 0, scores / thresholds)
    return np.where(np.isinf(thresholds), np.nan, ratios)


class Nonconformity(NamedTuple):
    """How some configurations compare with their regions. All but the last are (T, n).

    Attributes:
        kinds: Each one's kind of stratum, or INFEASIBLE.
        groups: The calibration group whose threshold applies to it.
        scores: Its nonconformity score.
        resting: Whether the robot was predicted to stand still.
        first_errors: (c, n). As `Forecast.first_errors` gives them.
    """

    kinds: Array
    groups: Array
    scores: Array
    resting: Array
    first_errors: Array


class Sizing(NamedTuple):
    """The fields of a `Calibration` that set its sizes: its `scale`, `scores` and `tubes`."""

    scale: Array
    scores: GroupedScores
    tubes: TubeCalibration | None

    def covering(self, other: "Sizing") -> "Sizing":
        """This one, with no threshold under those of an `other` of the same scale and groups."""
        tubes = self.tubes
        if tubes and other.tubes:
            tubes = replace(tubes, scores=tubes.scores.covering(other.tubes.scores))
        return Sizing(self.scale, self.scores.covering(other.scores), tubes)


@dataclass(frozen=True, eq=False)
class Calibration:
    """Calibration scores by group, and all that is needed to score and group a new prediction.

    H steps ahead are calibrated, for d states, m actions and c configuration names. Arrays by
    group have an entry for each node of the partition, and a last one for `out_of_range_group`.

    Attributes:
        alpha: The miscoverage rate.
        particles: How many particles a prediction has.
        k: The score is the distance to the k-th nearest particle.
        compact: Whether a cloud's scale is capped. See `Forecast.shapes`.
        floor: A cloud's least scale, as a fraction of `scale`.
        scale: (H, c). The model's root-mean-square error.
        model_values: The fitted values of the model's parameters.
        partition: The trees that assign a prediction to a group.
        scores: The sorted calibration scores of each group.
        envelope: (2, d + m). The lowest and highest states and actions that get bounded regions.
        counts: (H, kinds). How many calibration scores there are.
        probes: A few inputs, with the model's and the space's outputs, to detect a change in them.
        learned: The arrays of the learned model; empty for a task that names a model.
        combinations: The pairs of values, within the envelope, that get bounded regions.
        still: (F,). The limits of the features in a prediction of rest. See `still_limits`.
        rest_groups: The groups of such predictions; none if the log had little rest.
        dependence: For the `tested_steps` in motion, and then for those at rest.
        tubes: The tubes' widths and scores, for a task with a pose.
        held: The sizing for when only the first action is known, if it was fitted.
        stops: What a shield needs, for a base with a footprint. Only the first calibration has it.
        grouping: The grouping that was fitted, or None if the fitted file does not say.
        dead_time: The model's, in periods. Only the calibration with a history has one.
        filter: What estimates the state, for a task with a sensor.
        upper_bounds: The arrays of an `UpperBound`, for each state that had a ceiling.
        widening: (H, kinds). Multiplies the thresholds after a drift. It is not stored.
    """

    alpha: float
    particles: int
    k: int
    compact: bool
    floor: float
    scale: Array
    model_values: Mapping[str, float]
    partition: Partition
    scores: GroupedScores
    envelope: Array
    counts: Array
    probes: Mapping[str, Array]
    learned: Mapping[str, Array]
    combinations: Combinations
    still: Array
    rest_groups: Array
    dependence: tuple[Dependence, ...]
    tubes: TubeCalibration | None = None
    held: Sizing | None = None
    stops: StopCalibration | None = None
    grouping: Grouping | None = None
    dead_time: int = 0
    filter: FilterSettings | None = None
    upper_bounds: Mapping[str, Mapping[str, Array]] = field(default_factory=dict)
    widening: Array | None = None

    @property
    def steps(self) -> int:
        """How many steps ahead are calibrated."""
        return len(self.scale)

    @property
    def kinds(self) -> int:
        """How many kinds of stratum there are."""
        return int(self.partition.roots.shape[1])

    def require_step(self, step: int) -> None:
        """Raise InputError unless regions `step` steps ahead, counted from 1, are calibrated."""
        if not 1 <= step <= self.steps:
            raise InputError(
                f"step {step} is not calibrated; ask for 1 to {self.steps}, "
                "or fit again with more --steps"
            )

    @property
    def has_rest(self) -> bool:
        """Whether rest is calibrated apart from motion."""
        return bool(len(self.rest_groups))

    @cached_property
    def rest_counts(self) -> Array:
        """How many of the `counts` (H, kinds) are in the groups of rest."""
        sizes = np.zeros(len(self.trees), np.int64)
        sizes[self.trees[self.rest_groups]] = np.diff(self.scores.offsets)[self.rest_groups]
        return np.minimum(sizes[self.partition.roots], self.counts)

    def holding(self) -> "Calibration":
        """The calibration for queries that hold their first action, not knowing the later ones."""
        return replace(self, **self.held._asdict(), held=None) if self.held else self

    @cached_property
    def tube_thresholds(self) -> Array:
        """The threshold in force for each group of tubes: widened as much as any step up to its."""
        assert self.tubes
        widening = np.ones(self.steps) if self.widening is None else self.widening.max(axis=1)
        factors = np.maximum.accumulate(widening).repeat(2)
        return widened(self.tubes.scores.thresholds(self.alpha), factors)

    @property
    def out_of_range_group(self) -> int:
        """The group of the queries outside the envelope. It has no scores, so is unbounded."""
        return len(self.scores)

    @cached_property
    def trees(self) -> Array:
        """The root node of each group's tree."""
        roots = np.unique(self.partition.roots)
        groups = np.arange(len(self.scores) + 1)
        return roots[np.searchsorted(roots, groups, side="right") - 1]

    @cached_property
    def factors(self) -> Array:
        """The widening of each group. Kinds that share a tree take the largest of theirs."""
        factors = np.ones(len(self.scores) + 1)
        if self.widening is None:
            return factors
        np.maximum.at(factors, self.partition.roots, self.widening)
        return factors[self.trees]

    @cached_property
    def fitted_thresholds(self) -> Array:
        """The conformal quantile of each group's scores; infinite where they are too few."""
        return np.append(self.scores.thresholds(self.alpha), np.inf)

    @cached_property
    def thresholds(self) -> Array:
        """The threshold in force for each group: the fitted one, widened."""
        return widened(self.fitted_thresholds, self.factors)

    def p_values(self, kinds: Array, groups: Array, scores: Array) -> Array:
        """The conformal p-values of `scores` in their `groups`; zero for infeasible `kinds`."""
        factors = self.factors[groups]
        narrowed = np.where(np.isinf(factors), 0, scores) / factors
        return np.where(kinds == INFEASIBLE, 0.0, self.scores.p_values(narrowed, groups))
