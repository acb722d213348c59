"""Fitting bands, from a rollout function or from logs."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from capture_ros.arrays import wrap
from capture_ros.bands.model import Model, Scaling, Spread
from capture_ros.bands.predictor import BandPredictor
from capture_ros.bands.runs import Runs, time_grid
from capture_ros.bands.splicing import spliced
from capture_ros.bands.splines import fit_residuals
from capture_ros.conformal import GroupedScores, scores_needed
from capture_ros.errors import InputError
from capture_ros.files.schema import Alpha, Schema
from capture_ros.trajectories.black_box import BlackBox
from capture_ros.trajectories.journal import Journal
from capture_ros.trajectories.logged import divide, read_runs
from capture_ros.trajectories.replay import Replays
from capture_ros.trajectories.starts import StartSet

_SHAPING_SHARE = 0.2
_FEWEST = 5
_WILD = 30  # times as far as the median run goes
_MOST_NUMBERS = 4e8
_MOST_STOPS = 200
_logger = logging.getLogger(__name__)


class BandSettings(Schema):
    """How bands are fitted."""

    alpha: Alpha = Field(default=0.05, description="The share of trajectories that may leave")
    form: Literal["spectral", "published"] = Field(default="spectral", description="The model")
    budget: int = Field(default=10_000, ge=_FEWEST, description="Rollouts to train on")
    calibration: int | None = Field(default=None, ge=0, description="Runs to calibrate on")
    effort: float = Field(default=1.0, gt=0, le=100, description="A multiple of the training steps")


def fit_bands(
    black_box: BlackBox,
    rng: np.random.Generator,
    settings: BandSettings | None = None,
    logs: Sequence[Path] = (),
    journal: Journal | None = None,
) -> BandPredictor:
    """Train, shape and calibrate, on three splits.

    Given `logs`, no rollout is run. Otherwise a `journal` may keep the rollouts as they arrive.
    """
    from capture_ros.bands.training import published, residual, spread

    settings, times = settings or BandSettings(), time_grid(black_box)
    journal = journal or Journal(black_box)
    if logs:
        starts, training, held_out = _logged(black_box, settings, logs, rng)
    else:
        starts, training, held_out = _rolled(black_box, settings, journal, rng)
    scaling = scaling_for(starts, training)
    first, second = split(spliced(training, black_box.spec.is_angle))
    steps = training_steps(len(first.starts), settings.effort)
    _logger.info("Training on %s trajectories", f"{len(training.starts):,}")
    model: Model
    if settings.form == "published":
        model = published.fit(first, scaling, times, settings.alpha, steps, rng).folded(times)
        shape = spread.by_dimension(model, second, scaling)
    else:
        model = residual.fit(first, second, scaling, times, steps, rng)
        shape = spread.scaled(model, second, scaling, settings.effort, rng)
    predictor = assemble(black_box, starts, scaling, model, shape, second, settings.alpha)
    stops = wrap(
        np.concatenate([training.failure_states, held_out.failure_states])[:_MOST_STOPS],
        black_box.spec.is_angle,
    )
    is_extrapolated = bool(training.extrapolated.any() or held_out.extrapolated.any())
    predictor = replace(predictor, failure_states=stops, is_extrapolated=is_extrapolated)
    return replace(predictor.calibrated(held_out), replays=journal.replays())


def training_steps(runs: int, effort: float = 1.0) -> int:
    """The optimiser's steps for so many trajectories."""
    return int(np.ceil(effort * np.clip(runs / 2, 400, 20_000)))


def split(training: Runs) -> tuple[Runs, Runs]:
    """The runs that fit the mean, less any that diverge, and those that shape the spread.

    A start that has failed already shows nothing of either.
    """
    if (moved := ~training.stopped | (training.lengths > 1)).sum() >= _FEWEST and not moved.all():
        training = training.take(moved)
    cut = max(2, round(_SHAPING_SHARE * len(training.starts)))
    first = training.take(slice(cut, None))
    reach = np.concatenate([np.ptp(own.paths, axis=1) for own in first.chunks()])
    tame = ((reach <= _WILD * (usual := np.median(reach, axis=0))) | (usual == 0)).all(axis=1)
    return first if tame.all() or tame.sum() < 2 else first.take(tame), training.take(slice(cut))


def scaling_for(starts: StartSet, training: Runs) -> Scaling:
    """By the starts' half-widths; or, for a state that always starts alike, by how far it goes."""
    reach = np.median(np.abs(training.paths[:200] - starts.centre).max(axis=1), axis=0)
    unit = np.where(starts.half > 1e-3 * reach, starts.half, np.where(reach > 0, reach, 1.0))
    return Scaling(starts.centre, unit, starts.spec.is_angle)


def assemble(
    black_box: BlackBox,
    starts: StartSet,
    scaling: Scaling,
    model: Model,
    spread: Spread,
    shaping: Runs,
    alpha: float,
) -> BandPredictor:
    """A predictor that is unbounded until it is calibrated."""
    times, some = time_grid(black_box), shaping.take(slice(200))
    means = some.starts[:, None] + model(scaling(some.starts)).mean * scaling.unit
    residuals = fit_residuals(times, means, means + some.errors(means), scaling.unit)
    usual = residuals.mean(axis=0) + 1e-9 * scaling.unit
    none = GroupedScores.collect([], count=3)
    replays = Replays.none(len(usual))
    stops = np.empty((0, len(usual)))
    return BandPredictor(
        black_box, times, starts, scaling, model, spread, usual, none, alpha, stops, False, replays
    )


def _rolled(
    black_box: BlackBox, settings: BandSettings, journal: Journal, rng: np.random.Generator
) -> tuple[StartSet, Runs, Runs]:
    starts, count = StartSet.of(black_box.spec, black_box.path), settings.calibration
    if count is None:
        count = max(settings.budget // 2, 10 * scores_needed(settings.alpha))
    each = len(time_grid(black_box)) * len(black_box.spec.state)
    if (settings.budget + count) * each > _MOST_NUMBERS:
        raise InputError(
            f"budget: {settings.budget + count:,} trajectories of this length take over 3 GB; "
            f"keep the budget and the calibration under {_MOST_NUMBERS // each:,.0f} together"
        )
    runs = Runs.from_rollouts(black_box, starts, settings.budget + count, rng, journal)
    training = runs.take(slice(settings.budget))
    if training.complete.sum() < _FEWEST:
        raise InputError(
            f"rollout {black_box.spec.rollout} ends at its starts, which meet success; "
            "let it run to the horizon"
        )
    if not training.complete.all():
        training = training.take(training.complete)
    return starts, training, runs.take(slice(settings.budget, None))


def _logged(
    black_box: BlackBox, settings: BandSettings, logs: Sequence[Path], rng: np.random.Generator
) -> tuple[StartSet, Runs, Runs]:
    episodes = read_runs(logs, black_box.spec, whole=False)
    count = len(episodes) // 3 if settings.calibration is None else settings.calibration
    training, held_out = (
        Runs.from_paths(black_box, part, rng) for part in divide(episodes, count, rng)
    )
    if short := np.count_nonzero(~training.complete) + np.count_nonzero(~held_out.complete):
        _logger.warning(
            "%d episodes end, break or change their setpoint before the horizon; "
            "they count as misses",
            short,
        )
    if training.complete.sum() < _FEWEST:
        raise InputError(
            f"{logs[0]}: {training.complete.sum()} training episodes last the horizon of "
            f"{black_box.spec.horizon} s; log at least {_FEWEST}, each under its own 'episode', "
            "from a new start and with one setpoint"
        )
    return (
        StartSet.around(black_box.spec, training.starts),
        training.take(training.complete),
        held_out,
    )
