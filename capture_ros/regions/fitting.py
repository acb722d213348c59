"""CaPTURe's offline calibration."""

import logging
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.conformal import GroupedScores, conformal_rank, scores_needed
from capture_ros.errors import InputError
from capture_ros.files.logs import Log
from capture_ros.regions.batch import locate_steps
from capture_ros.regions.calibration import Calibration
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

Grouping = Literal["local", "unlabelled", "global", "uncalibrated"]

_PARTITION_SHARE = 0.35
_LEARNING_SHARES = [0.35, 0.15]  # for the model, and for the trees
_MOST_SHAPING = 100_000
_ENVELOPE_MARGIN = 0.1
_MOST_INFEASIBLE = 0.01
_logger = logging.getLogger(__name__)


class _Scored(NamedTuple):
    """`features` (H, F, n), `scores` (H, n) and `kinds` (H, n), INFEASIBLE where unusable."""

    features: Array
    scores: Array
    kinds: Array


def fit_regions(
    system: System,
    log: Log,
    rng: np.random.Generator,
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
    _check_feasible(system, log)
    steps, learned = steps or system.spec.regions.steps, {}
    if isinstance(system.model, LearnedModel):
        training, *splits = split(log, steps, _LEARNING_SHARES, rng)
        learned = learn_model(system, training, rng)._asdict()
        system = replace(system, model=system.model.with_arrays(learned))
    else:
        splits = split(log, steps, [_PARTITION_SHARE], rng)
    splits[0] = splits[0].sample(_MOST_SHAPING, rng)
    views = [(splits[0].without_previous(), splits[1].without_previous())]
    if system.model.uses_previous:
        views.append((splits[0], splits[1]))
    envelope = _envelope(system, log)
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
    kinds, usable = len(system.space.kinds), scored.kinds != INFEASIBLE
    groups = partition.groups(scored.features, usable, 0, kinds)
    groups = np.take_along_axis(groups, scored.kinds[:, None], axis=1)[:, 0]
    counts = (scored.kinds[:, :, None] == np.arange(kinds)).sum(axis=1)
    return Calibration(
        alpha=alpha,
        particles=settings.particles,
        k=settings.k,
        compact=compact,
        scale=scale,
        model_values=values,
        partition=partition,
        scores=GroupedScores.collect(scored.scores[usable], groups[usable], len(partition.cut)),
        envelope=envelope,
        counts=counts,
        probes=record_probes(system, max(held_out, shaping, key=len), settings.particles, rng),
        learned={},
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
) -> _Scored:
    settings, steps = system.spec.regions, len(scale)
    width = feature_count(len(system.spec.state), len(system.spec.action), len(system.axes))
    none = np.empty((steps, 0), np.int64)
    parts = [_Scored(np.empty((steps, width, 0), np.float32), none, none)]
    for chunk in windows.chunks():
        forecast = Forecast.run(system, chunk.inputs, settings.particles, steps, rng)
        outcomes = chunk.outcomes
        if imagined:
            draws = system.model.rollout(chunk.inputs, 64, steps, rng)
            outcomes = draws[:, :, rng.integers(64, size=len(chunk)), np.arange(len(chunk))]
        kinds, placed = locate_steps(system.space, outcomes[:, system.axes])
        scales = forecast.scales(scale, _is_compact(system))
        scores = forecast.scores(placed, scales, settings.k)
        kinds = np.where(chunk.valid, kinds, INFEASIBLE)
        parts.append(_Scored(forecast.features(scales), scores, kinds))
    return _Scored(*(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)))


def _grow(scored: _Scored, kinds: int, by_kind: bool, alpha: float) -> Partition:
    """A tree for each step, and `by_kind`, so that coverage holds in each. No rows give a leaf."""
    least = max(100, 10 * scores_needed(alpha))
    builder, roots = PartitionBuilder(), np.empty((len(scored.scores), kinds), np.int64)
    for step in range(len(roots)):
        for shared in np.arange(kinds).reshape(-1, 1 if by_kind else kinds):
            chosen = np.isin(scored.kinds[step], shared)
            features, scores = scored.features[step].T[chosen], scored.scores[step, chosen]
            roots[step, shared] = builder.add_tree(features, scores, least, alpha)
    return builder.build(roots)


def _envelope(system: System, log: Log) -> Array:
    """The range of each state and action in the log, and a margin."""
    applied = log.actions[:-1][log.runs[:-1] == log.runs[1:]]
    columns = [*wrap(log.states, system.is_angle).T, *applied.T]
    lower, upper = np.array([(column.min(), column.max()) for column in columns]).T
    margin = _ENVELOPE_MARGIN * (upper - lower) + 1e-6 * np.maximum(abs(lower), abs(upper))
    return np.array([lower - margin, upper + margin])
