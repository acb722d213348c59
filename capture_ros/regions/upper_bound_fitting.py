"""Learning and calibrating the upper bounds of a task's `ceilings`."""

from dataclasses import replace

import numpy as np

from capture_ros.arrays import Array
from capture_ros.conformal import GroupedScores
from capture_ros.errors import InputError
from capture_ros.regions.distilling.network import Network, Slopes, deviations
from capture_ros.regions.forecast import Forecast
from capture_ros.regions.system import System
from capture_ros.regions.upper_bound import UpperBound, features_of, stretched
from capture_ros.regions.windows import Windows

_LEVELS = 20
_WIDTH = 32
_BATCH = 512
_ITERATIONS = 1000
_DECAY = 0.005  # or the network is sure of itself where the log is thin, and a planner goes there
_JITTER = 0.03  # of the standardised inputs, so that few impacts are not learned by heart
_MAX_STEPS = 200_000  # in each split


def fit_upper_bounds(
    system: System, training: Windows, held_out: Windows
) -> dict[str, dict[str, Array]]:
    """The arrays of an `UpperBound` for each of the ceilings of a `system`, whose model is fitted.

    The `training` windows are those that the model has seen. A tail takes more steps to learn than
    to calibrate, so every other stretch of the `held_out` ones joins them.
    """
    if not (len(training) and len(held_out)) and system.spec.ceilings:
        raise InputError("ceilings: the log is too short to learn a bound from; log more")
    is_last = held_out.remaining == 1
    is_scored = (np.cumsum(is_last) - is_last) % 2 == 0
    splits = training.joined(held_out.take(~is_scored)), held_out.take(is_scored)
    rng = np.random.default_rng(0)  # its own, so that a ceiling leaves the regions as they were
    bounds = {}
    for name, ceiling in system.spec.ceilings.items():
        axis = system.spec.state.index(name)
        learned, scored = (_examples(system, windows, axis, rng) for windows in splits)
        bound = _learned(axis, *learned[:2], ceiling.at, rng)
        features, values, steps = scored
        scores = bound.scores_of(bound.curves(features[:, None]), values)[0]
        grouped = GroupedScores.collect(scores, steps, training.steps)
        bounds[name] = replace(bound, scores=grouped).arrays()
    return bounds


def _examples(
    system: System, windows: Windows, axis: int, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """For n steps of the `windows`: the features (F, n), the logged state, and the step ahead."""
    count = system.spec.regions.particles
    parts = []
    for chunk in windows.sample(_MAX_STEPS // windows.steps, rng).chunks(system, count):
        forecast = Forecast.run(system, chunk.inputs, count, chunk.steps, rng).require_finite()
        valid = chunk.valid
        features = features_of(forecast, axis)[:, valid]
        parts.append((features, chunk.outcomes[:, axis][valid], np.nonzero(valid)[0]))
    features, values, steps = map(np.hstack, zip(*parts, strict=True))
    return features, values, steps


def _learned(
    axis: int, features: Array, values: Array, limit: float, rng: np.random.Generator
) -> UpperBound:
    """The bound with no scores, whose network tells from `features` (F, n) where `values` lie."""
    from scipy.special import expit

    # Half by rank and half by value, so that neither the bulk nor a long tail goes without.
    by_rank = np.quantile(values, np.linspace(0, 1, _LEVELS))
    by_value = np.linspace(by_rank[0], by_rank[-1] + 1e-6 * (1 + abs(by_rank[-1])), _LEVELS)
    levels = np.unique([*(by_rank + by_value) / 2, limit])
    is_under = (values <= levels[:, None]).astype(np.float32)
    units = np.quantile(abs(features), 0.25, axis=1) + 0.01 * deviations(features)
    units = units.astype(np.float32)
    inputs = stretched(features, units)
    scaling = np.array([inputs.mean(axis=1), deviations(inputs)], np.float32)
    inputs = (inputs - scaling[0, :, None]) / scaling[1, :, None]
    jitter = _JITTER * rng.standard_normal((len(inputs), 16 * _BATCH), np.float32)

    network = Network.random(len(inputs), _WIDTH, 2, len(levels), rng)
    decays = iter(_DECAY * np.cos(np.linspace(0, np.pi / 2, _ITERATIONS)) ** 2)  # as the steps do

    def batch() -> tuple[Array, Slopes]:
        kept = 1 - next(decays)
        for weights in network:
            weights *= kept
        rows = rng.integers(len(values), size=_BATCH)
        offset = rng.integers(15 * _BATCH)
        seen = inputs[:, rows] + jitter[:, offset : offset + _BATCH]
        return seen, lambda log_odds: expit(log_odds) - is_under[:, rows]

    network.train(batch, _ITERATIONS, "Learning a bound")
    return UpperBound(axis, levels, units, scaling, network, GroupedScores.collect([]))
