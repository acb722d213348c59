"""Fitting bands, from a rollout function or from logs."""

import logging
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from pydantic import Field

from capture_ros.arrays import wrap
from capture_ros.bands.envelope import over_cell
from capture_ros.bands.model import Model, Scaling, Spread
from capture_ros.bands.predictor import BandPredictor
from capture_ros.bands.runs import Runs, time_grid
from capture_ros.bands.splicing import spliced
from capture_ros.bands.splines import fit_residuals
from capture_ros.conformal import GroupedScores, scores_needed
from capture_ros.errors import InputError, require_part
from capture_ros.files.log_files import Logs
from capture_ros.files.schema import Alpha, Schema, validate
from capture_ros.trajectories.black_box import BlackBox
from capture_ros.trajectories.constants import WHOLE_RANGE, Cells, Divisions
from capture_ros.trajectories.logged import (
    Episode,
    one_for_each_start,
    read_trajectories,
    split_episodes,
)
from capture_ros.trajectories.replay import Replays
from capture_ros.trajectories.rollout_cache import RolloutCache
from capture_ros.trajectories.spec import Effort
from capture_ros.trajectories.starts import StartSet

_SPREAD_SHARE = 0.2  # of the training runs
_MIN_RUNS = 5
_MIN_TRIAL_STARTS = 600  # with constants: a quarter of them are enough for alpha = 0.01
_DIVERGED = 30  # times as far as the median run goes
_MAX_NUMBERS = 4e8
_MAX_FAILURE_STATES = 200
_logger = logging.getLogger(__name__)


class BandSettings(Schema):
    """The keywords of `fit_bands`.

    Attributes:
        alpha: The share of trajectories that may leave their band.
        form: The model: "spectral", or "published" for the paper's.
        budget: Rollouts to train on, if there are no logs.
        calibration: Runs to calibrate on. By default, a third of all. With uncertain constants
            and no logs, it counts starts, each of which is run at several values.
        effort: A multiple of the usual training steps.
        divisions: As in `RoaSettings`: the parts of each uncertain constant's range.
    """

    alpha: Alpha = 0.05
    form: Literal["spectral", "published"] = "spectral"
    budget: int = Field(default=10_000, ge=_MIN_RUNS)
    calibration: int | None = Field(default=None, ge=0)
    effort: Effort = 1.0
    divisions: Divisions | None = None


def fit_bands(
    black_box: BlackBox,
    logs: Logs | None = None,
    rng: np.random.Generator | int = 0,
    alpha: float = 0.05,
    *,
    cache: RolloutCache | None = None,
    **settings: Any,
) -> BandPredictor:
    """Fit a mean trajectory and its spread, and calibrate bands, on three splits. Needs torch.

    Args:
        black_box: The closed loop, as `task.black_box`.
        logs: Its runs, in any form that `read_logs` takes, or as trajectories (T, d) alone. Given
            these, the rollout function is never called.
        rng: A generator, or a seed.
        alpha: The share of trajectories that may leave their band anywhere within the horizon.
        cache: Runs the rollouts, and may keep them so that an interrupted fit resumes.
        **settings: Any field of `BandSettings`, such as `budget`, `effort` or `form`.

    Raises:
        InputError: A setting is unknown or out of range, a log is bad, the task lacks `horizon`,
            `starts` or a function, or too few runs last the horizon.
    """
    require_part(black_box, BlackBox, "black_box")
    episodes = read_trajectories(logs, black_box.spec, across_gaps=False)
    options = validate(BandSettings, {**settings, "alpha": alpha}, "the fit")
    from capture_ros.bands.training import published, residual, spread

    rng = np.random.default_rng(rng)
    times = time_grid(black_box)
    cache = cache or RolloutCache(black_box)
    cells = Cells.of(black_box.spec.constants, options.divisions, logged=bool(episodes))
    if episodes:
        starts, training, held_out = _from_logs(black_box, options, episodes, rng)
    else:
        starts, training, held_out = _from_rollouts(black_box, options, cells, cache, rng)
    scaling = scaling_for(starts.extended(), training)
    for_mean, for_spread = split(spliced(training, scaling.is_angle))
    steps = training_steps(len(for_mean.starts), options.effort)
    _logger.info("Training on %s trajectories", f"{len(training.starts):,}")
    model: Model
    if options.form == "published":
        model = published.fit(for_mean, scaling, times, options.alpha, steps, rng).folded(times)
        widths = spread.by_dimension(model, for_spread, scaling)
    else:
        model = residual.fit(for_mean, for_spread, scaling, times, steps, rng)
        widths = spread.scaled(model, for_spread, scaling, options.effort, rng)
    size = len(black_box.spec.state)
    failure_states = np.concatenate([training.failure_states, held_out.failure_states])[:, :size]
    scaling = Scaling(*(values[:size] for values in scaling))
    model, widths = over_cell(model, widths, times, cells, WHOLE_RANGE)
    predictor = replace(
        assemble(black_box, starts, scaling, model, widths, for_spread.plain(size), options.alpha),
        failure_states=wrap(failure_states[:_MAX_FAILURE_STATES], black_box.spec.is_angle),
        is_extrapolated=bool(training.extrapolated.any() or held_out.extrapolated.any()),
        replays=cache.replays(),
        cells=cells,
    )
    values = held_out.starts[:, size:]
    scores = tuple(
        predictor.for_cell(cell)
        .calibrated(held_out.plain(size), cells.samples(cell, values) + cells.slices(cell, values))
        .scores
        for cell in range(len(cells))
    )
    return replace(predictor, scores=scores[WHOLE_RANGE], cell_scores=scores)


def training_steps(runs: int, effort: float = 1.0) -> int:
    """The optimiser's steps for so many `runs`, times `effort`."""
    return int(np.ceil(effort * np.clip(runs / 2, 400, 20_000)))


def split(training: Runs) -> tuple[Runs, Runs]:
    """The `training` runs that fit the mean, less any that diverge, and those that fit the spread.

    A start that has failed already shows nothing of either.
    """
    moved = ~training.stopped | (training.lengths > 1)
    if moved.sum() >= _MIN_RUNS and not moved.all():
        training = training.take(moved)
    cut = max(2, round(_SPREAD_SHARE * len(training.starts)))
    for_mean = training.take(slice(cut, None))
    travel = np.concatenate([np.ptp(chunk.paths, axis=1) for chunk in for_mean.chunks()])
    typical = np.median(travel, axis=0)
    bounded = ((travel <= _DIVERGED * typical) | (typical == 0)).all(axis=1)
    if bounded.sum() >= 2 and not bounded.all():
        for_mean = for_mean.take(bounded)
    return for_mean, training.take(slice(cut))


def scaling_for(starts: StartSet, training: Runs) -> Scaling:
    """Units for the networks: the half-widths of `starts`.

    For a state that always starts alike, it is how far the `training` runs take it.
    """
    travel = np.median(np.abs(training.paths[:200] - starts.centre).max(axis=1), axis=0)
    unit = np.where(starts.half > 1e-3 * travel, starts.half, np.where(travel > 0, travel, 1.0))
    return Scaling(starts.centre, unit, starts.spec.is_angle)


def assemble(
    black_box: BlackBox,
    starts: StartSet,
    scaling: Scaling,
    model: Model,
    spread: Spread,
    runs: Runs,
    alpha: float,
) -> BandPredictor:
    """A predictor whose bands are unbounded until it is calibrated.

    Args:
        black_box: The closed loop.
        starts: The starts that it will answer for.
        scaling: The units that the model and the spread work in.
        model: Predicts the mean trajectory.
        spread: Predicts the relative width at each time and state.
        runs: Runs that the mean was not fitted on, which give the scale of the splines' residuals.
        alpha: The miscoverage rate.
    """
    times = time_grid(black_box)
    runs = runs.take(slice(200))
    means = runs.starts[:, None] + model(scaling(runs.starts)).mean * scaling.unit
    residuals = fit_residuals(times, means, means + runs.errors(means), scaling.unit)
    spline_scale = residuals.mean(axis=0) + 1e-9 * scaling.unit
    return BandPredictor(
        black_box,
        times,
        starts,
        scaling,
        model,
        spread,
        spline_scale,
        GroupedScores.collect([], count=3),
        alpha,
        failure_states=np.empty((0, len(spline_scale))),
        is_extrapolated=False,
        replays=Replays.none(len(spline_scale)),
    )


def _from_rollouts(
    black_box: BlackBox,
    options: BandSettings,
    cells: Cells,
    cache: RolloutCache,
    rng: np.random.Generator,
) -> tuple[StartSet, Runs, Runs]:
    """The task's starts, and new runs from them for training and for calibration."""
    starts = StartSet.of(black_box.spec, black_box.source)
    calibration = options.calibration
    if calibration is None:
        least = max(10 * scores_needed(options.alpha), _MIN_TRIAL_STARTS * bool(cells.ranges))
        calibration = max(options.budget // 2 // cells.runs_each, least)
    total = options.budget + calibration * cells.runs_each
    run_size = len(time_grid(black_box)) * len(black_box.extended.spec.state)
    if total * run_size > _MAX_NUMBERS:
        raise InputError(
            f"budget: {total:,} trajectories of this length take over 3 GB; "
            f"keep the budget and the calibration under {_MAX_NUMBERS // run_size:,.0f} together"
        )
    if cells.ranges:
        training = Runs.from_rollouts(
            black_box.extended, starts.extended(), options.budget, rng, cache
        )
        held_out = Runs.from_rollouts(black_box, starts, calibration, rng, cache, cells)
    else:
        runs = Runs.from_rollouts(black_box, starts, total, rng, cache)
        training = runs.take(slice(options.budget))
        held_out = runs.take(slice(options.budget, None))
    if training.complete.sum() < _MIN_RUNS:
        raise InputError(
            f"rollout {black_box.spec.rollout} ends at its starts, which meet success; "
            "let it run to the horizon"
        )
    if not training.complete.all():
        training = training.take(training.complete)
    return starts, training, held_out


def _from_logs(
    black_box: BlackBox, options: BandSettings, episodes: list[Episode], rng: np.random.Generator
) -> tuple[StartSet, Runs, Runs]:
    """The starts that logged `episodes` fill, and their runs for training and for calibration."""
    count = len(episodes) // 3 if options.calibration is None else options.calibration
    spec = black_box.spec
    splits = split_episodes(spec, episodes, count, rng)
    training, held_out = (Runs.from_paths(black_box.extended, paths, rng) for paths in splits)
    if short := np.count_nonzero(~training.complete) + np.count_nonzero(~held_out.complete):
        _logger.warning(
            "%d episodes end, break or change their setpoint before the horizon; "
            "they count as misses",
            short,
        )
    if training.complete.sum() < _MIN_RUNS:
        raise InputError(
            f"the logs: {training.complete.sum()} training episodes last the horizon of "
            f"{black_box.spec.horizon} s; log at least {_MIN_RUNS}, each under its own 'episode', "
            "from a new start and with one setpoint"
        )
    starts = StartSet.around(
        spec, training.starts[one_for_each_start(spec, splits[0]), : len(spec.state)]
    )
    return starts, training.take(training.complete), held_out
