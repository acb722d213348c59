"""Fitting a verifier, from a rollout function, from logs, or from both."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np
from pydantic import Field

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.files.logs import Role
from capture_ros.files.schema import Schema
from capture_ros.progress import tracked
from capture_ros.roa.acquisition import acquire, round_sizes
from capture_ros.roa.certificate import Guarantee
from capture_ros.roa.model import RoaModel
from capture_ros.roa.verifier import CalibrationSet, Verifier
from capture_ros.trajectories.black_box import BlackBox, Label
from capture_ros.trajectories.journal import Journal
from capture_ros.trajectories.logged import divide, read_runs
from capture_ros.trajectories.spec import MOST_ROLLOUTS
from capture_ros.trajectories.starts import StartSet

_SUCC_WANTED = 3.5  # multiples of the fewest Succ labels that could be certified
_logger = logging.getLogger(__name__)


class RoaSettings(Schema):
    """How a verifier is fitted."""

    budget: int | None = Field(
        default=None, ge=0, le=MOST_ROLLOUTS, description="Rollouts to train on"
    )
    calibration: int | None = Field(
        default=None, ge=0, le=MOST_ROLLOUTS, description="Rollouts to calibrate on"
    )
    uniform: bool = Field(default=False, description="Draw every start uniformly")
    lookahead: bool = Field(default=True, description="Learn the step too, and use it if it helps")
    effort: float = Field(default=1.0, gt=0, le=100, description="A multiple of the training steps")
    guarantee: Guarantee = Guarantee()


def fit_verifier(
    black_box: BlackBox,
    rng: np.random.Generator,
    settings: RoaSettings | None = None,
    logs: Sequence[Path] = (),
    journal: Journal | None = None,
) -> Verifier:
    """Learn and calibrate. Given `logs` and no budget, the rollout function is never called."""
    settings, journal = settings or RoaSettings(), journal or Journal(black_box)
    budget = settings.budget if settings.budget is not None or logs else black_box.spec.budget
    runs = read_runs(logs, black_box.spec, whole=True)
    half = len(runs) // 2 if settings.calibration is None else settings.calibration
    training, held_out = map(black_box.until_failure, divide(runs, 0 if budget else half, rng))
    if not budget and not training:
        raise InputError("there is nothing to train on; give a budget, or episodes for training")
    is_marked = any(role == Role.CALIBRATION for role, _ in runs)
    starts, held_out = _starts(black_box, training, held_out, bool(budget), is_marked)
    black_box.labels(
        starts.centre[None]
    )  # a faulty criterion is refused before any rollout is spent
    learning, calibrating = rng.spawn(2)
    model = learn(black_box, starts, training, budget or 0, settings, journal, learning)
    if budget:
        count = settings.calibration
        if count is None:
            count = max(0, _calibration_count(model, budget, settings.guarantee) - len(held_out))
        held_out += black_box.until_failure(
            journal.run("calibration", starts.sample(count, calibrating))
        )
    calibration_set = CalibrationSet.of(held_out, len(black_box.spec.state))
    if (
        len(held_out)
        and (share := (black_box.labels(calibration_set.ends) == Label.UNC).mean()) > 0.05
    ):
        _logger.warning("%.0f%% of the runs ended in neither success nor failure", 100 * share)
    verifier = Verifier.calibrated(black_box, model, calibration_set, settings.guarantee)
    return replace(verifier, replays=journal.replays())


def _starts(
    black_box: BlackBox,
    training: list[Array],
    held_out: list[Array],
    rolls_out: bool,
    is_marked: bool,
) -> tuple[StartSet, list[Array]]:
    """The starts that the calibration will speak for, and the logged runs that may calibrate."""
    if not (rolls_out or is_marked):
        return StartSet.around(black_box.spec, np.array([path[0] for path in training])), held_out
    starts, firsts = (
        StartSet.of(black_box.spec, black_box.path),
        np.array([path[0] for path in held_out]),
    )
    if not held_out or starts.is_filled_by(firsts[starts.contains(firsts)]):
        return starts, held_out
    _logger.warning(
        "The episodes marked for calibration are not spread evenly over the task's starts, so %s",
        "they are left out" if rolls_out else "only starts like theirs will be answered",
    )
    return (starts, []) if rolls_out else (StartSet.around(black_box.spec, firsts), held_out)


def round_steps(runs: int, effort: float = 1.0) -> int:
    """The training steps of a round."""
    return math.ceil(effort * min(max(8 * math.sqrt(runs), 100), 640))


def learn(
    black_box: BlackBox,
    starts: StartSet,
    logged: list[Array],
    budget: int,
    settings: RoaSettings,
    journal: Journal,
    rng: np.random.Generator,
) -> RoaModel:
    """Train round by round: on the `logged` trajectories first, and then on `budget` new ones."""
    from capture_ros.roa.training.learner import Learner

    steps, learner = round_steps(len(logged) + budget, settings.effort), None
    rounds = [(size, True) for size in round_sizes(len(logged)) if size]
    rounds += [(size, False) for size in round_sizes(budget) if size]
    training, *streams = rng.spawn(1 + len(rounds))
    for index, (size, is_logged) in enumerate(tracked(rounds, "Learning")):
        if is_logged:
            paths, logged = logged[:size], logged[size:]
        else:
            if learner is None or settings.uniform:
                chosen = starts.sample(size, streams[index])
            else:
                chosen = acquire(learner.estimator.margins, starts, size, streams[index])
            paths = black_box.until_failure(journal.run(f"round{index}", chosen))
        # The criterion decides a start that has failed, so the networks need not learn those.
        paths = [
            *compress(paths, ~black_box.has_failed(np.array([path[0] for path in paths])))
        ] or paths
        if learner is None:
            learner = Learner(black_box, starts, paths, steps, training, settings.lookahead)
        else:
            learner.learn(paths)
    assert learner
    _logger.info("Training the final model")
    return learner.finish()


def _calibration_count(model: RoaModel, budget: int, guarantee: Guarantee) -> int:
    """Enough that the model expects to label a few hundred Succ."""
    wanted = _SUCC_WANTED * guarantee.succ_needed / max(model.succ_share, 1e-9)
    return round(min(max(wanted, budget / 2, 10 / guarantee.alpha), max(budget, 3000)))
