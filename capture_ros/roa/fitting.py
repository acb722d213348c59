"""Fitting a verifier, from a rollout function, from logs, or from both."""

import logging
import math
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from pydantic import Field

from capture_ros.arrays import Array
from capture_ros.errors import InputError, require_part
from capture_ros.files.log_files import Logs
from capture_ros.files.logs import Role
from capture_ros.files.schema import validate
from capture_ros.progress import tracked
from capture_ros.roa.acquisition import acquire, round_sizes
from capture_ros.roa.calibration import Calibration
from capture_ros.roa.calibration_set import CalibrationSet
from capture_ros.roa.certificate import Guarantee
from capture_ros.roa.model import RoaModel
from capture_ros.roa.sequential import Allowance
from capture_ros.roa.verifier import Verifier
from capture_ros.trajectories.black_box import BlackBox, Label
from capture_ros.trajectories.constants import Cells, Divisions
from capture_ros.trajectories.logged import one_for_each_start, read_trajectories, split_episodes
from capture_ros.trajectories.rollout_cache import RolloutCache
from capture_ros.trajectories.spec import MAX_ROLLOUTS, ClosedLoopSpec, Effort
from capture_ros.trajectories.starts import StartSet

_UNIFORM_MISSES = 10  # how many uniform starts may lie above the sets' threshold, at least
_UNIFORM_SHARE = 0.05  # of the budget
_logger = logging.getLogger(__name__)


class RoaSettings(Guarantee):
    """The keywords of `fit_verifier`: those of a `Guarantee`, and these.

    Attributes:
        budget: Rollouts to train on. By default it is the task's `budget`, or none given logs.
        calibration: A fixed count of uniform starts to calibrate on. By default, only those are
            run that a certificate needs; or, with no budget, it is half of the logs' episodes.
        uniform: Draw every start uniformly, in place of near the estimated boundary.
        lookahead: Learn the closed loop's step too, and use it if it helps.
        effort: A multiple of the usual training steps.
        divisions: How many parts the range of each uncertain constant is certified in, for queries
            that give its value. By default 4 for one constant, 2 for two or three, and else 1.
    """

    budget: int | None = Field(default=None, ge=0, le=MAX_ROLLOUTS)
    calibration: int | None = Field(default=None, ge=0, le=MAX_ROLLOUTS)
    uniform: bool = False
    lookahead: bool = True
    effort: Effort = 1.0
    divisions: Divisions | None = None


def fit_verifier(
    black_box: BlackBox,
    logs: Logs | None = None,
    rng: np.random.Generator | int = 0,
    alpha: float = 0.1,
    *,
    cache: RolloutCache | None = None,
    **settings: Any,
) -> Verifier:
    """Learn a closed loop's region of attraction, and certify it on held-out runs. Needs torch.

    Args:
        black_box: The closed loop, as `task.black_box`.
        logs: Its runs, in any form that `read_logs` takes, or as trajectories (T, d) alone. Given
            these and no `budget`, the rollout function is never called.
        rng: A generator, or a seed.
        alpha: The share of prediction sets that may miss the true outcome.
        cache: Runs the rollouts, and may keep them so that an interrupted fit resumes.
        **settings: Any field of `RoaSettings`, such as `budget`, `effort` or `false_succ`.

    Raises:
        InputError: A setting is unknown or out of range, a log is bad, the task lacks `starts` or
            a function, or there is nothing to train on.
    """
    require_part(black_box, BlackBox, "black_box")
    episodes = read_trajectories(logs, black_box.spec, across_gaps=True)
    options = validate(RoaSettings, {**settings, "alpha": alpha}, "the fit")
    rng = np.random.default_rng(rng)
    cache = cache or RolloutCache(black_box)
    budget = options.budget
    if budget is None:
        budget = 0 if episodes else black_box.spec.budget
    spec = black_box.spec
    loop = black_box.extended
    cells = Cells.of(spec.constants, options.divisions, logged=not budget)
    count = len(episodes) // 2 if options.calibration is None else options.calibration
    if budget and spec.constants:  # a logged start has not been run at every corner
        episodes = [(Role.TRAINING, path) for _, path in episodes]
    splits = split_episodes(spec, episodes, 0 if budget else count, rng)
    training, held_out = map(loop.until_failure, splits)
    if not budget and not training:
        raise InputError("there is nothing to train on; give a budget, or episodes for training")
    if budget or any(role == Role.CALIBRATION for role, _ in episodes):
        starts, held_out = _calibrated_starts(black_box, held_out, bool(budget))
    else:
        starts = StartSet.around(spec, _first_states(spec, training))
    black_box.labels(starts.centre[None])  # refuses a faulty criterion before any rollout is spent
    learning_rng, calibration_rng = rng.spawn(2)
    model = _learn(loop, starts.extended(), training, budget, options, cache, learning_rng)
    model = replace(model, starts=starts)
    is_sequential = budget > 0 and options.calibration is None
    if is_sequential:
        wanted = max(_UNIFORM_MISSES / options.alpha, _UNIFORM_SHARE * budget / cells.runs_each)
        count = max(0, round(wanted) - len(held_out))
    if budget:
        trials = cells.trials(starts.sample(count, calibration_rng), calibration_rng)
        held_out += loop.until_failure(cache.run(None if spec.constants else "calibration", trials))
    uniform = CalibrationSet.of(held_out, len(loop.spec.state))
    undecided = uniform.outcomes(black_box) == Label.UNC
    if held_out and undecided.mean() > 0.05:
        _logger.warning(
            "%.0f%% of the runs ended in neither success nor failure", 100 * undecided.mean()
        )
    guarantee = options.subset(Guarantee)
    calibration = Calibration(black_box, model, cells, uniform, guarantee)
    chosen = None
    if is_sequential:
        allowance = Allowance.of(budget, count, guarantee)
        certificates, chosen = calibration.in_sequence(allowance, cache, calibration_rng)
    else:
        certificates = calibration.at_a_fixed_count()
    replays = cache.replays()
    return Verifier(black_box, model, cells, uniform, chosen, guarantee, certificates, replays)


def _first_states(spec: ClosedLoopSpec, paths: list[Array]) -> Array:
    return np.array([paths[row][0, : len(spec.state)] for row in one_for_each_start(spec, paths)])


def _calibrated_starts(
    black_box: BlackBox, held_out: list[Array], can_roll_out: bool
) -> tuple[StartSet, list[Array]]:
    """The starts that the calibration will speak for, and the `held_out` runs that may be in it."""
    starts = StartSet.of(black_box.spec, black_box.source)
    logged = _first_states(black_box.spec, held_out)
    if not held_out or starts.is_filled_by(logged[starts.contains(logged)]):
        return starts, held_out
    _logger.warning(
        "The episodes marked for calibration are not spread evenly over the task's starts, so %s",
        "they are left out" if can_roll_out else "only starts like theirs will be answered",
    )
    return (starts, []) if can_roll_out else (StartSet.around(black_box.spec, logged), held_out)


def round_steps(runs: int, effort: float = 1.0) -> int:
    """The optimiser's steps in each round of a fit on so many `runs`, times `effort`."""
    return math.ceil(effort * min(max(8 * math.sqrt(runs), 100), 640))


def _learn(
    black_box: BlackBox,
    starts: StartSet,
    logged: list[Array],
    budget: int,
    options: RoaSettings,
    cache: RolloutCache,
    rng: np.random.Generator,
) -> RoaModel:
    """Train round by round: on the `logged` trajectories first, and then on `budget` new ones."""
    from capture_ros.roa.training.learner import Learner

    steps = round_steps(len(logged) + budget, options.effort)
    sizes = [size for total in (len(logged), budget) for size in round_sizes(total) if size]
    training_rng, *round_rngs = rng.spawn(1 + len(sizes))
    learner = None
    for index, size in enumerate(tracked(sizes, "Learning")):
        if logged:
            paths = logged[:size]
            logged = logged[size:]
        else:
            if learner is None or options.uniform:
                chosen = starts.sample(size, round_rngs[index])
            else:
                chosen = acquire(learner.estimator.margins, starts, size, round_rngs[index])
            paths = black_box.until_failure(cache.run(f"round{index}", chosen))
        # The criterion decides a start that has failed, so the networks need not learn those.
        has_failed = black_box.has_failed(np.array([path[0] for path in paths]))
        paths = [*compress(paths, ~has_failed)] or paths
        if learner is None:
            learner = Learner(black_box, starts, paths, steps, training_rng, options.lookahead)
        else:
            learner.learn(paths)
    assert learner
    _logger.info("Training the final model")
    return learner.finish()
