"""CaPTURe's offline calibration."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.conformal import GroupedScores, conformal_rank, scores_needed
from capture_ros.errors import InputError
from capture_ros.files.log_files import Logs, read_logs
from capture_ros.files.logs import Log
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
from capture_ros.regions.system import System
from capture_ros.regions.tuning import estimate_scale, tune_model
from capture_ros.regions.windows import Windows, split

_PARTITION_SHARE = 0.35
_LEARNING_SHARES = [0.35, 0.15]  # for the model, and for the trees
_MOST_SHAPING, _MOST_FEATURES = 100_000, 40_000_000
_MOST_SCORES = 8_000_000
_DRAWS = 64  # of the model's own, from which an uncalibrated outcome is picked
_MOST_INFEASIBLE = 0.01
_logger = logging.getLogger(__name__)


class _Scored(NamedTuple):
    """`features` (H, F, n), `scores` (H, n) and `kinds` (H, n), INFEASIBLE where unusable."""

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
    """Calibrate regions for 1 to `steps` ahead (by default, as the task says).

    One split of the log fits the model's parameters, the scale and the trees; the other gives the
    scores. A task with no model learns one on a third split.

    The groupings other than "local" are baselines. "unlabelled" has one tree for all the kinds,
    "global" has one threshold a step, and "uncalibrated" takes that from the model's own draws.
    """
    conformal_rank(0, alpha)  # refuses a bad alpha before any work
    log = read_logs(logs, system.spec)
    rng = np.random.default_rng(rng)
    _check_feasible(system, log)
    steps, learned = steps or system.spec.regions.steps, {}
    if isinstance(system.model, LearnedModel):
        training, *splits = split(log, steps, _LEARNING_SHARES, rng)
        if not (len(training) and any(map(len, splits))):
            raise InputError(
                f"the log's {len(log.runs):,} rows are too few to learn a model from and to "
                "calibrate it; log more, or name a model"
            )
        learned = learn_model(system, training, rng)._asdict()
        system = replace(system, model=system.model.with_arrays(learned))
    else:
        splits = split(log, steps, [_PARTITION_SHARE], rng)
    most = min(_MOST_SHAPING, _MOST_FEATURES // (steps * _feature_count(system)))
    splits[0] = splits[0].sample(most, rng)
    if steps * len(splits[1]) > _MOST_SCORES:
        splits[1] = splits[1].sample(_MOST_SCORES // steps, rng)
    views = [(splits[0].without_previous(), splits[1].without_previous())]
    if system.model.uses_previous:
        views.append((splits[0], splits[1]))
    envelope = envelope_of(log, system.is_angle)
    calibrations = (_calibrate(system, *view, envelope, alpha, grouping, rng) for view in views)
    return RegionPredictor(system, *(replace(one, learned=learned) for one in calibrations))


def _calibrate(
    system: System,
    shaping: Windows,
    held_out: Windows,
    envelope: Array,
    alpha: float,
    grouping: Grouping,
    rng: np.random.Generator,
) -> Calibration:
    settings = system.spec.regions
    values = tune_model(system, shaping, rng)
    system = replace(system, model=system.model.with_values(values))
    scale = estimate_scale(system, shaping, rng)
    compact = _is_compact(system)
    grown = grouping in ("local", "unlabelled") and not compact
    shaped = _score(system, shaping if grown else shaping.take(slice(0)), scale, rng)
    partition = _grow(shaped, len(system.space.kinds), grouping == "local", alpha)
    scored = _score(system, held_out, scale, rng, imagined=grouping == "uncalibrated")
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
        probes=record_probes(system, max(held_out, shaping, key=len), settings.particles, rng),
        learned={},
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
    found = (
        f"{outside.sum():,} of the log's {len(outside):,} rows lie outside the task's space, "
        f"first {dict(zip(system.spec.configuration, first, strict=True))}"
    )
    if outside.mean() > _MOST_INFEASIBLE:
        raise InputError(f"{found}; mend the task's space, or raise space.tolerance")
    _logger.warning("%s; no region holds such points, and they are not calibrated on", found)


def _score(
    system: System, windows: Windows, scale: Array, rng: np.random.Generator, imagined: bool = False
) -> Iterator[_Scored]:
    """An empty part, and then one for each chunk of the windows."""
    settings, steps = system.spec.regions, len(scale)
    none = np.empty((steps, 0), np.int64)
    yield _Scored(np.empty((steps, _feature_count(system), 0), np.float32), none, none)
    for chunk in windows.chunks(system, settings.particles + imagined * _DRAWS):
        forecast = Forecast.run(system, chunk.inputs, settings.particles, steps, rng)
        forecast.require_finite()
        outcomes = chunk.outcomes
        if imagined:
            draws = system.model.rollout(chunk.inputs, _DRAWS, steps, rng)
            outcomes = draws[:, :, rng.integers(_DRAWS, size=len(chunk)), np.arange(len(chunk))]
        kinds, placed = locate_steps(system.space, outcomes[:, system.axes])
        scales = forecast.scales(scale, _is_compact(system))
        scores = forecast.scores(placed, scales, settings.k)
        kinds = np.where(chunk.valid, kinds, INFEASIBLE)
        yield _Scored(forecast.features(scales), scores, kinds)


def _feature_count(system: System) -> int:
    return feature_count(len(system.spec.state), len(system.spec.action), len(system.axes))


def _group(parts: Iterator[_Scored], partition: Partition) -> tuple[GroupedScores, Array]:
    """The scores by leaf, and how many there are (H, kinds). No part's features are kept."""
    scores, groups, counts = [], [], np.zeros_like(partition.roots)
    for part in parts:
        kinds, usable = counts.shape[1], part.kinds != INFEASIBLE
        leaves = partition.groups(part.features, usable, 0, kinds)
        groups.append(np.take_along_axis(leaves, part.kinds[:, None], axis=1)[:, 0][usable])
        scores.append(part.scores[usable])
        counts += (part.kinds[:, :, None] == np.arange(kinds)).sum(axis=1)
    nodes = len(partition.cut)
    return GroupedScores.collect(np.concatenate(scores), np.concatenate(groups), nodes), counts


def _grow(parts: Iterator[_Scored], kinds: int, by_kind: bool, alpha: float) -> Partition:
    """A tree for each step, and `by_kind`, so that coverage holds in each. No rows give a leaf."""
    scored = _Scored(*(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)))
    least = max(100, 10 * scores_needed(alpha))
    builder, roots = PartitionBuilder(), np.empty((len(scored.scores), kinds), np.int64)
    for step in range(len(roots)):
        for shared in np.arange(kinds).reshape(-1, 1 if by_kind else kinds):
            chosen = np.isin(scored.kinds[step], shared)
            features, scores = scored.features[step].T[chosen], scored.scores[step, chosen]
            roots[step, shared] = builder.add_tree(features, scores, least, alpha)
    return builder.build(roots)
