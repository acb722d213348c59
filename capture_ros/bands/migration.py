"""Bands of format version 1, which keep nothing of their runs but the scores."""

import logging
from dataclasses import replace
from math import comb

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.bands.predictor import BandPredictor
from capture_ros.bands.runs import Runs
from capture_ros.conformal import GroupedScores
from capture_ros.trajectories.replay import FALSE_REFUSAL, MAX_REPLAYS, staged_slices
from capture_ros.trajectories.setpoints import settling_offset
from capture_ros.trajectories.storage import check_controller

_logger = logging.getLogger(__name__)


def from_version_1(predictor: BandPredictor, path: object) -> BandPredictor:
    """Test a `predictor` from the file at `path` on new rollouts, and learn where those fail.

    Logs were not taken relative to their setpoint. Bands that show it become unbounded.

    Raises:
        InputError: The new rollouts leave the bands far too often.
    """
    black_box = predictor.black_box
    spec = black_box.spec
    rng = np.random.default_rng(0)
    starts = predictor.starts.sample(MAX_REPLAYS, rng)
    if len(predictor.starts.anchors):  # it was fitted on logs
        means = predictor.curves(starts)[0].mean
        if spec.setpoint_actions and (where := settling_offset(spec, [*means])):
            _logger.warning("%s: was fitted on logs that settle at %s; fit it again", path, where)
            predictor = replace(predictor, scores=GroupedScores.collect([], count=3))
        return replace(predictor, replayed=check_controller(black_box, path, None))

    failure_states = [predictor.failure_states]

    def differ() -> bool:
        stored = predictor.scores.of(0)
        fresh: list[float] = []
        for rows in staged_slices(len(starts), lambda: _p_value(stored, fresh) < 0.05):
            paths = black_box.rollout(black_box.measured(starts[rows], rng))
            runs = Runs.of(black_box, starts[rows], [dict(enumerate(paths))])
            failure_states.append(wrap(runs.failure_states, spec.is_angle))
            fresh.extend(_scores(predictor, runs))
            if _p_value(stored, fresh) < FALSE_REFUSAL:
                return True
        return False

    replayed = check_controller(black_box, path, differ)
    return replace(predictor, failure_states=np.concatenate(failure_states), replayed=replayed)


def _scores(predictor: BandPredictor, runs: Runs) -> Array:
    """The band's scores (n,), over only the rows that were seen."""
    curves, scales = predictor.curves(runs.starts)
    seen = np.arange(len(predictor.times)) < runs.lengths[:, None]
    by_row = (curves.excess(runs.paths - curves.mean) / scales).max(axis=2)
    return np.where(seen, by_row, 0).max(axis=1)


def _p_value(stored: Array, fresh: list[float]) -> float:
    """The least p-value of three tests, for so many `fresh` scores passing a high `stored` one."""
    count = len(stored)
    p_value = 1.0
    for rank in {1, count // 100 + 1, count // 20 + 1} if count else ():
        above = sum(score > stored[-rank] * (1 + 1e-6) for score in fresh)
        # The number of fresh ones among the highest scores of both sets is hypergeometric.
        top = int(rank + above - 1)
        ways = sum(comb(len(fresh), k) * comb(count, top - k) for k in range(above, top + 1))
        p_value = min(p_value, ways / comb(len(fresh) + count, top))
    return p_value
