"""Shaping regions on one split of a log, and scoring another."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.conformal import INDEPENDENT, Dependence, GroupedScores, scores_needed
from capture_ros.regions.batch import locate_steps
from capture_ros.regions.calibration import Calibration, Grouping, tested_steps
from capture_ros.regions.combinations import Combinations
from capture_ros.regions.features import feature_count
from capture_ros.regions.forecast import COMPACT_FLOOR, SCALE_FLOOR, Forecast
from capture_ros.regions.learning.window_model import WindowModel
from capture_ros.regions.partition import Partition, PartitionBuilder
from capture_ros.regions.probes import record_probes
from capture_ros.regions.rest import is_resting, mostly_moving, still_limits
from capture_ros.regions.space import INFEASIBLE
from capture_ros.regions.system import System
from capture_ros.regions.tube_calibration import (
    TERMS,
    TubeCalibration,
    fit_widths,
    tube_errors,
    tube_groups,
    tube_scores,
    unit_widths,
    width_terms,
)
from capture_ros.regions.tuning import estimate_scale, tune_model
from capture_ros.regions.windows import MIN_REST_SHARE, Windows

_MAX_TRAINING = 100_000  # windows
_MAX_FEATURES = 40_000_000
_MAX_SCORES = 8_000_000
_MAX_TUBE_WINDOWS = 4000  # to which the widths are fitted
_DRAWS = 64  # of the model's own, from which an uncalibrated outcome is picked
_ROUNDING = 0.01  # of a score at rest
_LEARNED_SPREAD_FLOOR = 0.03
_LEARNED_SPREAD_LEAF = 4  # times the usual least leaf, as little is left for its trees to find


class _Scored(NamedTuple):
    """n windows of H steps: their F `features` (H, F, n), `scores` (H, n) and `kinds` (H, n).

    The kind is INFEASIBLE where a step cannot be used. `tube_scores` are (H, n) too, and
    `first_errors` are (c, n).
    """

    features: Array
    scores: Array
    kinds: Array
    tube_scores: Array
    first_errors: Array


class _Grouped(NamedTuple):
    """As `_Scored`, with each step's `groups` and whether it is `resting`, for its features."""

    groups: Array
    resting: Array
    scores: Array
    kinds: Array
    tube_scores: Array
    first_errors: Array


class _Scorer:
    """Scores windows of a `system` whose model is fitted, with the `scale` (H, c) of its errors."""

    def __init__(self, system: System, scale: Array, rng: np.random.Generator) -> None:
        self.system = system
        self.scale = scale
        self._rng = rng
        self.has_spread = isinstance(getattr(system.model, "chosen", None), WindowModel)
        self.floor = _LEARNED_SPREAD_FLOOR if self.has_spread else SCALE_FLOOR
        if system.spec.regions.compact:
            self.floor = COMPACT_FLOOR
        self.tube_weights: Array | None = None

    def _forecast(self, chunk: Windows) -> Forecast:
        count = self.system.spec.regions.particles
        return Forecast.run(
            self.system, chunk.inputs, count, chunk.steps, self._rng
        ).require_finite()

    def fit_tubes(self, windows: Windows) -> None:
        """Fit the tubes' widths to `windows`, so that they are scored from now on."""
        steps = windows.steps
        size = len(self.system.pose.axes)
        terms = [np.empty((steps, size, TERMS, 0))]
        errors = [np.empty((steps, size, 0))]
        for chunk in windows.chunks(self.system, self.system.spec.regions.particles):
            forecast = self._forecast(chunk)
            terms.append(width_terms(forecast))
            errors.append(tube_errors(forecast, chunk.outcomes))
        self.tube_weights = fit_widths(
            np.concatenate(terms, axis=-1), np.concatenate(errors, axis=-1), windows.valid
        )

    def scored(self, windows: Windows, simulated: bool = False) -> Iterator[_Scored]:
        """An empty batch, and then one for each chunk of `windows`.

        If `simulated`, a draw from the model stands in for each true outcome.
        """
        system = self.system
        settings = system.spec.regions
        steps = windows.steps
        none = np.empty((steps, 0), np.int64)
        features = np.empty((steps, _feature_count(system), 0), np.float32)
        yield _Scored(features, none, none, none, np.empty((len(system.axes), 0)))
        for chunk in windows.chunks(system, settings.particles + simulated * _DRAWS):
            forecast = self._forecast(chunk)
            outcomes = chunk.outcomes
            if simulated:
                draws = Forecast.run(system, chunk.inputs, _DRAWS, steps, self._rng).particles
                picks = self._rng.integers(_DRAWS, size=len(chunk))
                outcomes = draws[:, :, picks, np.arange(len(chunk))]
            kinds, placed = locate_steps(system.space, outcomes[:, system.axes])
            scales, headings = forecast.shapes(self.scale, self.floor, settings.compact)
            scores = of_tubes = forecast.scores(placed, scales, headings, settings.k)
            if self.tube_weights is not None:
                widths = unit_widths(self.tube_weights, width_terms(forecast))
                of_tubes = tube_scores(tube_errors(forecast, outcomes), widths)
            kinds = np.where(chunk.valid, kinds, INFEASIBLE)
            errors = forecast.first_errors(placed, self.scale)
            yield _Scored(forecast.features(scales), scores, kinds, of_tubes, errors)


class Calibrator:
    """Calibrates models of one system on one log.

    Args:
        system: The robot, whose model is not fitted yet.
        training: The windows that tune the model, and shape the regions.
        held_out: The windows that are scored.
        envelope: (2, d + m). The range of the log.
        combinations: The pairs of values in it.
        alpha: The miscoverage rate.
        grouping: How predictions are grouped.
        rng: The source of every draw.
    """

    def __init__(
        self,
        system: System,
        training: Windows,
        held_out: Windows,
        envelope: Array,
        combinations: Combinations,
        alpha: float,
        grouping: Grouping,
        rng: np.random.Generator,
    ) -> None:
        steps = training.steps
        most = min(_MAX_TRAINING, _MAX_FEATURES // (steps * _feature_count(system)))
        self._training = training.sample(most, rng)
        self._held_out = held_out
        if steps * len(held_out) > _MAX_SCORES:
            self._held_out = held_out.sample(_MAX_SCORES // steps, rng)
        self._system = system
        self._envelope = envelope
        self._combinations = combinations
        self._alpha = alpha
        self._grouping = grouping
        self._rng = rng

    def calibrate(self, learned: Mapping[str, Array], with_history: bool) -> Calibration:
        """Calibrate the model with the `learned` arrays, for queries `with_history` or without."""
        rng = self._rng
        system = replace(self._system, model=self._system.model.with_arrays(learned))
        spec = system.spec
        memory = system.model.history or int(with_history)
        training, held_out = (
            replace(one, memory=memory) for one in (self._training, self._held_out)
        )
        training = training.take(training.has_history)
        held_out = held_out.take(held_out.has_history)
        moving = mostly_moving(system, training, rng)
        values = tune_model(system, moving, rng)
        system = replace(system, model=system.model.with_values(values))
        scorer = _Scorer(system, estimate_scale(system, moving, rng), rng)
        if system.pose:
            scorer.fit_tubes(moving.sample(_MAX_TUBE_WINDOWS, rng))
        partition, still, rest_groups = self._partition(scorer, training)

        def grouped(windows: Windows) -> _Grouped:
            batches = scorer.scored(windows, simulated=self._grouping == "uncalibrated")
            return _group(batches, partition, still)

        def collected(steps: _Grouped) -> tuple[GroupedScores, ...]:
            """The scores of the regions, and of any tubes."""
            usable = steps.kinds != INFEASIBLE
            nodes = len(partition.cut)
            of_regions = _padded(steps.scores, steps.resting)[usable]
            scores = GroupedScores.collect(of_regions, steps.groups[usable], nodes)
            if not system.pose:
                return (scores,)
            groups = tube_groups(steps.resting & bool(len(rest_groups)))[usable]
            of_tubes = _padded(steps.tube_scores, steps.resting)[usable]
            return scores, GroupedScores.collect(of_tubes, groups, 2 * len(usable))

        steps = grouped(held_out)
        scores, *of_tubes = collected(steps)
        is_live = spec.topics and spec.action and held_out.steps > 1
        weights = scorer.tube_weights
        return Calibration(
            alpha=self._alpha,
            particles=spec.regions.particles,
            k=spec.regions.k,
            compact=spec.regions.compact,
            floor=scorer.floor,
            scale=scorer.scale,
            model_values=values,
            partition=partition,
            scores=scores,
            envelope=self._envelope,
            counts=(steps.kinds[:, :, None] == np.arange(len(system.space.kinds))).sum(axis=1),
            probes=record_probes(system, self._probed(memory), spec.regions.particles, rng),
            learned=learned,
            combinations=self._combinations,
            still=still,
            rest_groups=rest_groups,
            dependence=_dependence(steps, scores, held_out, self._alpha),
            tubes=None if weights is None else TubeCalibration(weights, *of_tubes),
            held=collected(grouped(replace(held_out, is_held=True))) if is_live else (),
            grouping=self._grouping,
        )

    def _probed(self, memory: int) -> Windows:
        return replace(max(self._held_out, self._training, key=len), memory=memory)

    def _partition(self, scorer: _Scorer, training: Windows) -> tuple[Partition, Array, Array]:
        """A tree for each step and kind, so that coverage holds in each; and what is rest.

        A baseline's kinds share a tree, or a single leaf.

        Returns:
            The partition, the limits of the features at rest, and the groups of rest.
        """
        system = scorer.system
        is_grouped = self._grouping in ("local", "unlabelled")
        batches = scorer.scored(training if is_grouped else training.take(slice(0)))
        scored = _Scored(
            *(np.concatenate(arrays, axis=-1) for arrays in zip(*batches, strict=True))
        )
        still = still_limits(system, scored.features[0])
        resting = is_resting(scored.features, still)
        parts_rest = resting[0].sum() > MIN_REST_SHARE * len(training)
        kinds = len(system.space.kinds)
        # With contact, a learned spread covers its widest regions more, which trees would undo.
        has_trees = not (system.spec.regions.compact or (scorer.has_spread and kinds > 1))
        min_leaf_size = max(100, 10 * scores_needed(self._alpha))
        builder = PartitionBuilder()
        roots = np.empty((training.steps, kinds), np.int64)
        rest_groups = []
        for step in range(len(roots)):
            for shared in np.arange(kinds).reshape(-1, 1 if self._grouping == "local" else kinds):
                chosen = np.isin(scored.kinds[step], shared)
                root = None
                if parts_rest and (chosen & resting[step]).sum() >= min_leaf_size:
                    root, leaf = builder.add_rest(still)
                    rest_groups.append(leaf)
                    chosen &= ~resting[step]
                chosen &= has_trees
                features = scored.features[step].T[chosen]
                scores = scored.scores[step, chosen]
                overlap = _LEARNED_SPREAD_LEAF * (step + 1) if scorer.has_spread else 1
                in_motion = builder.add_tree(features, scores, overlap * min_leaf_size, self._alpha)
                roots[step, shared] = in_motion if root is None else root
        return builder.build(roots), still, np.array(rest_groups, np.int64)


def _feature_count(system: System) -> int:
    return feature_count(len(system.spec.state), len(system.spec.action), len(system.axes))


def _group(batches: Iterator[_Scored], partition: Partition, still: Array) -> _Grouped:
    """All the `batches`, with each step's group. No batch's features are kept."""
    parts = []
    for features, *rest in batches:
        kinds = rest[1]
        leaves = partition.groups(features, kinds != INFEASIBLE, 0, partition.roots.shape[1])
        groups = np.take_along_axis(leaves, kinds[:, None], axis=1)[:, 0]
        parts.append((groups, is_resting(features, still), *rest))
    return _Grouped(*map(np.hstack, zip(*parts, strict=True)))


def _padded(scores: Array, resting: Array) -> Array:
    """A parked robot's scores are equal but for rounding, which must not decide what is covered."""
    return np.where(resting, scores + _ROUNDING * (scores + _ROUNDING), scores)


def _dependence(
    steps: _Grouped, scores: GroupedScores, windows: Windows, alpha: float
) -> tuple[Dependence, ...]:
    """How long the errors last: at each tested step in motion, and then at rest."""
    estimates = []
    for resting in (False, True):
        for step in tested_steps(windows.steps):
            chosen = (steps.kinds[step] != INFEASIBLE) & (steps.resting[step] == resting)
            values = steps.scores[step, chosen]
            groups = steps.groups[step, chosen]
            rows = windows.rows[chosen]
            p_values = scores.p_values(values, groups)
            errors = None if step else steps.first_errors.T[chosen]
            runs = windows.log.runs[rows]
            estimate = len(rows) and Dependence.estimate(p_values, rows, runs, alpha, errors)
            estimates.append(estimate or INDEPENDENT)
    return tuple(estimates)
