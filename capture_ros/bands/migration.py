"""Bands of format version 1, which keep nothing of their runs but the scores."""

import logging
from dataclasses import replace
from math import comb

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.bands.predictor import BandPredictor
from capture_ros.bands.runs import Runs
from capture_ros.conformal import GroupedScores
from capture_ros.trajectories.replay import FALSE_REFUSAL, MOST_REPLAYS, staged
from capture_ros.trajectories.setpoints import off_the_origin
from capture_ros.trajectories.storage import is_replayed

_logger = logging.getLogger(__name__)


def from_version_1(predictor: BandPredictor, path: object) -> BandPredictor:
    """Refuse them if new rollouts leave them far too often. Those show where runs stop, too.

    Logs were not taken relative to their setpoint. Bands that show it become unbounded.
    """
    black_box, rng = predictor.black_box, np.random.default_rng(0)
    starts, stops = predictor.starts.sample(MOST_REPLAYS, rng), [predictor.failure_states]
    if len(predictor.starts.anchors):
        means = predictor.curves(starts)[0].mean
        if black_box.spec.setpoint_actions and (where := off_the_origin(black_box.spec, [*means])):
            _logger.warning("%s: was fitted on logs that settle at %s; fit it again", path, where)
            predictor = replace(predictor, scores=GroupedScores.collect([], count=3))
        return replace(predictor, replayed=is_replayed(black_box, path, None))

    def differ() -> bool:
        known = predictor.scores.of(0)
        scores: list[float] = []
        for rows in staged(len(starts), lambda: _chance(known, scores) < 0.05):
            paths = black_box.rollout(black_box.measured(starts[rows], rng))
            runs = Runs.of(black_box, starts[rows], [dict(enumerate(paths))])
            stops.append(wrap(runs.failure_states, black_box.spec.is_angle))
            scores.extend(_scores(predictor, runs))
            if _chance(known, scores) < FALSE_REFUSAL:
                return True
        return False

    replayed = is_replayed(black_box, path, differ)
    return replace(predictor, failure_states=np.concatenate(stops), replayed=replayed)


def _scores(predictor: BandPredictor, runs: Runs) -> Array:
    """The scores (n,) of the rows that were seen."""
    curves, weights = predictor.curves(runs.starts)
    seen = np.arange(len(predictor.times)) < runs.lengths[:, None]
    excess = (curves.excess(runs.paths - curves.mean) / weights).max(axis=2)
    return np.where(seen, excess, 0).max(axis=1)


def _chance(known: Array, fresh: list[float]) -> float:
    """The least of three p-values, for so many `fresh` scores passing a high `known` one."""
    chances = [1.0]
    for rank in {1, len(known) // 100 + 1, len(known) // 20 + 1} if len(known) else ():
        above = sum(score > known[-rank] * (1 + 1e-6) for score in fresh)
        # The fresh ones' share of the highest scores of both sets is hypergeometric.
        top = int(rank + above - 1)
        ways = sum(
            comb(len(fresh), some) * comb(len(known), top - some) for some in range(above, top + 1)
        )
        chances.append(ways / comb(len(fresh) + len(known), top))
    return min(chances)
