"""Fitting the model and its filter to a sensor's log, by the likelihood of the measurements."""

from functools import partial

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.errors import InputError
from capture_ros.files.logs import Log
from capture_ros.regions.forecast import Forecast
from capture_ros.regions.identification import SWEEPS, ModelFit, ModelSearch
from capture_ros.regions.model import Inputs
from capture_ros.regions.search import CoordinateSearch
from capture_ros.regions.sensing.filter import StateFilter
from capture_ros.regions.sensing.logs import followed
from capture_ros.regions.sensing.settings import FilterSettings
from capture_ros.regions.system import System
from capture_ros.regions.windows import Windows

_STRETCH = 24  # steps
_MAX_STRETCHES = 100
_PRIOR_STEPS = 8
_DRIFTS = np.log([1e-3, 3.0])  # the range of a drift, over its state's usual change in a step
_FIRST_DRIFT = np.log(0.1)
_SETTLED = 1.25  # times a later deviation


def fit_filter(
    system: System, windows: Windows, rng: np.random.Generator
) -> tuple[ModelFit, FilterSettings]:
    """The fit of a `system`'s model, and its filter's settings, from measured `windows`.

    The parameters are searched for before the drifts of unmeasured states, which would otherwise
    stand in for the model's own noise. `rng` picks the stretches that are used.

    Raises:
        InputError: The log's runs are too short.
    """
    spec = system.spec
    steps = min(_STRETCH + spec.latency, int(windows.remaining.max(initial=0)))
    if steps < spec.latency + 4:
        raise InputError(f"the log is too short to fit a filter to; log runs of {_STRETCH} rows")
    firsts = windows.take(windows.remaining >= steps).sample(_MAX_STRETCHES, rng).rows
    lengths = np.full(len(firsts), steps + 1)
    log = windows.log
    prior, units = _sizes(system, log, firsts, min(_PRIOR_STEPS, steps))
    is_measured = np.isin(spec.state, spec.sensed.state)

    def filter_of(fit: ModelFit, drifts: Array) -> StateFilter:
        return StateFilter(system, FilterSettings(prior, units * np.exp(drifts)), fit)

    def loss(fit: ModelFit, drifts: Array) -> float:
        losses = [one for _, one in followed(filter_of(fit, drifts), log, firsts, lengths)]
        return float(np.mean(losses[spec.latency + 1 :]))

    def best_drifts(fit: ModelFit, start: Array, is_free: Array) -> Array:
        lower, upper = np.where(is_free, _DRIFTS[:, None], start)
        search = CoordinateSearch(partial(loss, fit), start, lower, upper)
        for _ in range(SWEEPS // 2):
            search.sweep()
        return search.values

    fit = ModelFit.of(system.model)
    drifts = best_drifts(fit, np.where(is_measured, _FIRST_DRIFT, _DRIFTS[0]), is_measured)
    search = ModelSearch(system, partial(loss, drifts=drifts), fit, steps * len(firsts))
    for _ in range(SWEEPS):
        search.sweep()
    fit = search.best()
    hidden = np.where(is_measured, drifts, _FIRST_DRIFT)
    tracker = filter_of(fit, best_drifts(fit, hidden, np.ones_like(is_measured)))
    settling = max(_settling(tracker, log, firsts, lengths), spec.latency)
    return fit, tracker.settings._replace(settling=settling)


def _sizes(system: System, log: Log, firsts: Array, steps: int) -> tuple[Array, Array]:
    """The prior (2, d), and each state's usual change in a step (d,).

    For states that are not measured, both come from rolling the model out from zero. The prior's
    mean stays there, as most robots start at rest.
    """
    spec = system.spec
    measured = spec.sensor_axes
    starts = spec.padded(log.states[firsts]).T
    actions = log.actions[firsts + np.arange(steps)[:, None]].swapaxes(1, 2)
    rng = np.random.default_rng(0)
    forecast = Forecast.run(system, Inputs.of(starts, actions), spec.regions.particles, steps, rng)
    particles = forecast.require_finite().particles.astype(float)
    changes = wrap(np.diff(particles, axis=0), system.is_angle[:, None, None])
    units = np.sqrt((changes**2).mean(axis=(0, 2, 3)))
    units[measured] = np.hypot(units[measured], spec.sensor_noise(spec.sensed.state))
    units[units == 0] = 1.0  # the model never moves it, so nothing tells its size
    deviations = np.maximum(np.sqrt((particles[-1] ** 2).mean(axis=(1, 2))), units)
    return np.array([np.zeros_like(units), deviations]), units


def _settling(tracker: StateFilter, log: Log, firsts: Array, lengths: Array) -> int:
    """The first age from which a `tracker` is about as sure of every state as it will be."""
    variances = np.array(
        [
            np.median(np.einsum("nii->ni", tracker.covariances), axis=0)
            for _ in followed(tracker, log, firsts, lengths)
        ]
    )
    later = variances[len(variances) // 2 :].max(axis=0)
    unsettled = np.flatnonzero((variances > _SETTLED**2 * later).any(axis=1))
    return int(unsettled.max(initial=-1)) + 2
