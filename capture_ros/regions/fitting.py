"""CaPTURe's offline calibration."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, get_args

import numpy as np

from capture_ros.arrays import Array
from capture_ros.conformal import GroupedScores, conformal_rank, scores_needed
from capture_ros.errors import InputError, require_part
from capture_ros.files.log_files import Logs, read_logs
from capture_ros.files.logs import Log
from capture_ros.files.schema import validate
from capture_ros.regions.batch import locate_steps
from capture_ros.regions.calibration import Calibration, Grouping
from capture_ros.regions.envelope import envelope_of
from capture_ros.regions.features import feature_count
from capture_ros.regions.forecast import Forecast
from capture_ros.regions.learned import LearnedModel
from capture_ros.regions.learning import learn_model
from capture_ros.regions.partition import Partition, PartitionBuilder
from capture_ros.regions.predictor import RegionPredictor
from capture_ros.regions.probes import record_probes
from capture_ros.regions.space import INFEASIBLE
from capture_ros.regions.spec import RegionSettings
from capture_ros.regions.system import System
from capture_ros.regions.tuning import estimate_scale, tune_model
from capture_ros.regions.windows import Windows, split

_PARTITION_SHARE = 0.35
_LEARNING_SHARES = [0.35, 0.15]  # for the model, and for the trees
_MAX_TRAINING = 100_000  # windows
_MAX_FEATURES = 40_000_000
_MAX_SCORES = 8_000_000
_DRAWS = 64  # of the model's own, from which an uncalibrated outcome is picked
_MAX_INFEASIBLE = 0.01
_logger = logging.getLogger(__name__)


class _Scored(NamedTuple):
    """n windows of H steps: their F `features` (H, F, n), `scores` (H, n) and `kinds` (H, n).

    The kind is INFEASIBLE where a step cannot be used.
    """

    features: Array
    scores: Array
    kinds: Array


def fit_regions(
    system: System,
    logs: Logs,
    rng: np.random.Generator | int = 0,
    alpha: float = 0.1,
    steps: int | None = None,
    grouping: Grouping = "local",
) -> RegionPredictor:
    """Calibrate prediction regions on logs, by split conformal prediction.

    One split of the logs fits the model's parameters, the scale and the trees; the other gives the
    scores. A task with no model learns one on a third split.

    Args:
        system: The robot's space and approximate model, as `task.system`.
        logs: Its states and actions, in any form that `read_logs` takes.
        rng: A generator, or a seed.
        alpha: The miscoverage rate.
        steps: Regions are calibrated for 1 to this many steps ahead; by default, as the task says.
        grouping: "local" has a tree of thresholds for each step and kind of stratum. The others
            are baselines: "unlabelled" has one tree for all the kinds, "global" has one threshold
            a step, and "uncalibrated" takes that from the model's own draws.

    Raises:
        InputError: A setting is out of range, a log is bad or too short, over 1% of its rows are
            outside the space, or the model fails.
    """
    require_part(system, System, "system")
    conformal_rank(0, alpha)  # refuses a bad alpha before any work
    if grouping not in get_args(Grouping):
        raise InputError(f"grouping: is '{grouping}'; use one of {get_args(Grouping)}")
    steps = validate(RegionSettings, {"steps": steps or system.spec.regions.steps}, "the fit").steps
    log = read_logs(logs, system.spec)
    rng = np.random.default_rng(rng)
    _check_feasible(system, log)
    learned = {}
    if isinstance(system.model, LearnedModel):
        learning, training, held_out = split(log, steps, _LEARNING_SHARES, rng)
        if not (learning and (training or held_out)):
            raise InputError(
                f"the log's {len(log.runs):,} rows are too few to learn a model from and to "
                "calibrate it; log more, or name a model"
            )
        learned = learn_model(system, learning, rng)._asdict()
        system = replace(system, model=system.model.with_arrays(learned))
    else:
        training, held_out = split(log, steps, [_PARTITION_SHARE], rng)
    max_training = min(_MAX_TRAINING, _MAX_FEATURES // (steps * _feature_count(system)))
    training = training.sample(max_training, rng)
    if steps * len(held_out) > _MAX_SCORES:
        held_out = held_out.sample(_MAX_SCORES // steps, rng)
    # A query may not know the previous action, so a model that uses it is calibrated both ways.
    splits = [(training.without_previous(), held_out.without_previous())]
    if system.model.uses_previous:
        splits.append((training, held_out))
    envelope = envelope_of(log, system.is_angle)
    calibrations = [
        _calibrate(system, *pair, envelope, learned, alpha, grouping, rng) for pair in splits
    ]
    return RegionPredictor(system, *calibrations)


def _calibrate(
    system: System,
    training: Windows,
    held_out: Windows,
    envelope: Array,
    learned: dict[str, Array],
    alpha: float,
    grouping: Grouping,
    rng: np.random.Generator,
) -> Calibration:
    """Tune the model, the scale and the trees on `training`, and then score `held_out`."""
    settings = system.spec.regions
    values = tune_model(system, training, rng)
    system = replace(system, model=system.model.with_values(values))
    scale = estimate_scale(system, training, rng)
    compact = _is_compact(system)
    has_trees = grouping in ("local", "unlabelled") and not compact
    for_trees = _score(system, training if has_trees else training.take(slice(0)), scale, rng)
    partition = _grow(for_trees, len(system.space.kinds), grouping == "local", alpha)
    scored = _score(system, held_out, scale, rng, simulated=grouping == "uncalibrated")
    scores, counts = _group(scored, partition)
    return Calibration(
        alpha=alpha,
        particles=settings.particles,
        k=settings.k,
        compact=compact,
        scale=scale,
        model_values=values,
        partition=partition,
        scores=scores,
        envelope=envelope,
        counts=counts,
        probes=record_probes(system, max(held_out, training, key=len), settings.particles, rng),
        learned=learned,
        grouping=grouping,
    )


def _is_compact(system: System) -> bool:
    compact = system.spec.regions.compact
    return isinstance(system.model, LearnedModel) if compact is None else compact


def _check_feasible(system: System, log: Log) -> None:
    """No region can hold an infeasible outcome, so many of them would void the guarantee."""
    outside = system.space.locate(log.states[:, system.axes]).kinds == INFEASIBLE
    if not outside.any():
        return
    first = log.states[outside.argmax(), system.axes].tolist()
    problem = (
        f"{outside.sum():,} of the log's {len(outside):,} rows lie outside the task's space, "
        f"first {dict(zip(system.spec.configuration, first, strict=True))}"
    )
    if outside.mean() > _MAX_INFEASIBLE:
        raise InputError(f"{problem}; mend the task's space, or raise space.tolerance")
    _logger.warning("%s; no region holds such points, and they are not calibrated on", problem)


def _score(
    system: System,
    windows: Windows,
    scale: Array,
    rng: np.random.Generator,
    simulated: bool = False,
) -> Iterator[_Scored]:
    """An empty batch, and then one for each chunk of `windows`.

    If `simulated`, a draw from the model stands in for each true outcome.
    """
    settings = system.spec.regions
    steps = len(scale)
    none = np.empty((steps, 0), np.int64)
    yield _Scored(np.empty((steps, _feature_count(system), 0), np.float32), none, none)
    for chunk in windows.chunks(system, settings.particles + simulated * _DRAWS):
        forecast = Forecast.run(system, chunk.inputs, settings.particles, steps, rng)
        forecast.require_finite()
        outcomes = chunk.outcomes
        if simulated:
            draws = system.model.rollout(chunk.inputs, _DRAWS, steps, rng)
            outcomes = draws[:, :, rng.integers(_DRAWS, size=len(chunk)), np.arange(len(chunk))]
        kinds, placed = locate_steps(system.space, outcomes[:, system.axes])
        scales = forecast.scales(scale, _is_compact(system))
        scores = forecast.scores(placed, scales, settings.k)
        kinds = np.where(chunk.valid, kinds, INFEASIBLE)
        yield _Scored(forecast.features(scales), scores, kinds)


def _feature_count(system: System) -> int:
    return feature_count(len(system.spec.state), len(system.spec.action), len(system.axes))


def _group(batches: Iterator[_Scored], partition: Partition) -> tuple[GroupedScores, Array]:
    """The scores by leaf, and how many there are (H, kinds). No batch's features are kept."""
    scores = []
    groups = []
    counts = np.zeros_like(partition.roots)
    kinds = counts.shape[1]
    for batch in batches:
        usable = batch.kinds != INFEASIBLE
        leaves = partition.groups(batch.features, usable, 0, kinds)
        groups.append(np.take_along_axis(leaves, batch.kinds[:, None], axis=1)[:, 0][usable])
        scores.append(batch.scores[usable])
        counts += (batch.kinds[:, :, None] == np.arange(kinds)).sum(axis=1)
    nodes = len(partition.cut)
    return GroupedScores.collect(np.concatenate(scores), np.concatenate(groups), nodes), counts


def _grow(batches: Iterator[_Scored], kinds: int, by_kind: bool, alpha: float) -> Partition:
    """A tree for each step, and `by_kind`, so that coverage holds in each. No rows give a leaf."""
    scored = _Scored(*(np.concatenate(arrays, axis=-1) for arrays in zip(*batches, strict=True)))
    min_leaf_size = max(100, 10 * scores_needed(alpha))
    builder = PartitionBuilder()
    roots = np.empty((len(scored.scores), kinds), np.int64)
    for step in range(len(roots)):
        for shared in np.arange(kinds).reshape(-1, 1 if by_kind else kinds):
            chosen = np.isin(scored.kinds[step], shared)
            features = scored.features[step].T[chosen]
            scores = scored.scores[step, chosen]
            roots[step, shared] = builder.add_tree(features, scores, min_leaf_size, alpha)
    return builder.build(roots)
