"""Shaping regions on one split of a log, and scoring another."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from capture_ros.arrays import Array
from capture_ros.conformal import INDEPENDENT, Dependence, GroupedScores, scores_needed
from capture_ros.regions.calibration import Calibration, Grouping, Sizing, tested_steps
from capture_ros.regions.combinations import Combinations
from capture_ros.regions.identification import ModelFit
from capture_ros.regions.partition import Partition, PartitionBuilder
from capture_ros.regions.probes import record_probes
from capture_ros.regions.rest import is_resting, mostly_moving, still_limits
from capture_ros.regions.scorer import Grouped, Scored, Scorer, grouped
from capture_ros.regions.space import INFEASIBLE
from capture_ros.regions.system import System
from capture_ros.regions.tuning import estimate_scale, tune_model
from capture_ros.regions.upper_bound_fitting import fit_upper_bounds
from capture_ros.regions.windows import MIN_REST_SHARE, Windows

_MAX_TRAINING = 100_000  # windows
_MAX_FEATURES = 40_000_000
_MAX_SCORES = 8_000_000
_MIN_EARLY_SHARE = 0.01  # of the windows; fewer move the coverage by under a point
_LEARNED_SPREAD_LEAF = 4  # times the usual least leaf, as little is left for its trees to find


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
        most = min(_MAX_TRAINING, _MAX_FEATURES // (steps * system.feature_count))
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

    def calibrate(
        self, learned: Mapping[str, Array], with_history: bool, longest: int, dead_time: int
    ) -> Calibration:
        """Calibrate the model with the `learned` arrays, for queries `with_history` or without.

        A run's first steps lack the `longest` history of any model. They are all that a stream
        asks the model without one, and may be unlike the rest, so it must cover them apart too.
        Only a model with a history can be given its `dead_time`.
        """
        rng = self._rng
        model = self._system.model.with_arrays(learned).with_dead_time(dead_time * with_history)
        system = replace(self._system, model=model)
        spec = system.spec
        memory = system.model.history or int(with_history)
        training, held_out = (
            replace(one, memory=memory) for one in (self._training, self._held_out)
        )
        training = training.take(training.has_history)
        held_out = held_out.take(held_out.has_history)
        moving = mostly_moving(system, training, rng)
        # The filter's fit stands: the errors of estimated starts would pass for drag and lag.
        values = ModelFit.of(model).values if spec.sensor else tune_model(system, moving, rng)
        system = replace(system, model=system.model.with_values(values))
        scorer = Scorer(system, estimate_scale(system, moving, rng), rng)
        scorer.fit_tubes(moving)
        partition, still, rest_groups = self._partition(scorer, training)

        is_early = ~replace(held_out, memory=longest).has_history
        nodes, has_rest = len(partition.cut), bool(len(rest_groups))

        def sized(scorer: Scorer, windows: Windows) -> tuple[Grouped, Sizing]:
            batches = scorer.scored(windows, simulated=self._grouping == "uncalibrated")
            steps = grouped(batches, partition, still)
            sizing = scorer.sizing(steps, nodes, has_rest)
            if is_early.sum() > _MIN_EARLY_SHARE * len(windows):
                early = Grouped(*(field[:, is_early] for field in steps))
                sizing = sizing.covering(scorer.sizing(early, nodes, has_rest))
            return steps, sizing

        steps, sizing = sized(scorer, held_out)
        held = None
        if spec.topics and spec.action and held_out.steps > 1:
            _, held = sized(self._holding(scorer, moving), replace(held_out, is_held=True))
        return Calibration(
            **sizing._asdict(),
            held=held,
            alpha=self._alpha,
            particles=spec.regions.particles,
            k=spec.regions.k,
            compact=spec.regions.compact,
            floor=scorer.floor,
            model_values=values,
            partition=partition,
            envelope=self._envelope,
            counts=(steps.kinds[:, :, None] == np.arange(len(system.space.kinds))).sum(axis=1),
            probes=record_probes(system, self._probed(memory), spec.regions.particles, rng),
            learned=learned,
            combinations=self._combinations,
            still=still,
            rest_groups=rest_groups,
            dependence=_dependence(steps, sizing.scores, held_out, self._alpha),
            grouping=self._grouping,
            dead_time=model.dead_time,
            upper_bounds=fit_upper_bounds(system, training, held_out),
        )

    def _holding(self, scorer: Scorer, windows: Windows) -> Scorer:
        """The scorer for when the first action is held: its floor is the error that this adds."""
        windows = replace(windows, is_held=True)
        squares = estimate_scale(scorer.system, windows, self._rng) ** 2 - scorer.scale**2
        squares[0] = 0  # the first action is known
        scale = np.sqrt(scorer.scale**2 + squares.clip(min=0) / scorer.floor**2)
        holding = Scorer(scorer.system, scale, self._rng)
        holding.fit_tubes(windows)
        return holding

    def _probed(self, memory: int) -> Windows:
        return replace(max(self._held_out, self._training, key=len), memory=memory)

    def _partition(self, scorer: Scorer, training: Windows) -> tuple[Partition, Array, Array]:
        """A tree for each step and kind, so that coverage holds in each; and what is rest.

        A baseline's kinds share a tree, or a single leaf.

        Returns:
            The partition, the limits of the features at rest, and the groups of rest.
        """
        system = scorer.system
        is_grouped = self._grouping in ("local", "unlabelled")
        batches = scorer.scored(training if is_grouped else training.take(slice(0)))
        scored = Scored(*(np.concatenate(arrays, axis=-1) for arrays in zip(*batches, strict=True)))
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


def _dependence(
    steps: Grouped, scores: GroupedScores, windows: Windows, alpha: float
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
