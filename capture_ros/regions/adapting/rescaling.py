"""Calibrating a refitted model on few steps, by scaling the scores that a whole log gave.

Few steps can tell how much wider the regions must be, but not the shape of their scores.
"""

from dataclasses import replace

import numpy as np

from capture_ros.arrays import Array
from capture_ros.conformal import GroupedScores, scores_needed
from capture_ros.regions.calibration import Calibration, Sizing, threshold_ratios
from capture_ros.regions.identification import ModelFit
from capture_ros.regions.predictor import RegionPredictor
from capture_ros.regions.probes import record_probes
from capture_ros.regions.recalibration import grown
from capture_ros.regions.tube_calibration import tube_errors, tube_scores, unit_widths, width_terms
from capture_ros.regions.windows import Windows

_OWN_FACTOR = 5  # times the fewest scores, with which a kind of stratum gets a factor of its own


def with_fit(
    fitted: RegionPredictor, fit: ModelFit, windows: Windows, rng: np.random.Generator
) -> RegionPredictor:
    """The `fitted` regions around another `fit` of their model, with the scores that they had.

    The new model is probed on some of the `windows`, which `rng` picks.
    """
    system = fitted.system
    calibrations = [_moved(fitted.calibration, fitted, fit)]
    if fit.dead_time or system.model.uses_previous:
        recalled = _moved(fitted.calibrations[-1], fitted, fit)
        calibrations.append(replace(recalled, dead_time=fit.dead_time, stops=None))
    probed = []
    for one in _parts(RegionPredictor(system, *calibrations)):
        own = replace(windows, memory=one.memory)
        probes = record_probes(one.system, own, one.calibration.particles, rng)
        probed.append(replace(one.calibration, probes=probes))
    return RegionPredictor(system, *probed)


def rescaled(
    predictor: RegionPredictor, windows: Windows, rng: np.random.Generator
) -> RegionPredictor | None:
    """The regions of a `predictor`, calibrated on `windows`, with the model's noise from `rng`.

    Each step ahead gets the conformal quantile of those windows' scores over their thresholds as
    its factor, but never one under 1.

    Returns:
        None if the windows are too few for that.
    """
    renewed = []
    for one in _parts(predictor):
        own = replace(windows, memory=one.memory)
        own = own.take(own.has_history)
        sizings = [_sizing(one, own, rng)]
        if one.calibration.held:
            sizings.append(_sizing(one.holding(), replace(own, is_held=True), rng))
        sizing, *held = sizings
        if sizing is None or None in held:
            return None
        renewed.append(replace(one.calibration, **sizing._asdict(), held=next(iter(held), None)))
    return RegionPredictor(predictor.system, *renewed)


def scores_by_window(
    predictor: RegionPredictor, windows: Windows, rng: np.random.Generator
) -> list[tuple[Array, ...]]:
    """The groups, scores and rest of each of the `windows`, all (calibrations, steps ahead).

    They are a `predictor`'s, with noise from `rng`. A score that cannot be used is NaN.
    """
    results = []
    for one in _parts(predictor):
        own = replace(windows, memory=one.memory)
        points = own.outcomes[:, one.system.axes]
        kinds, groups, scores, resting, _ = one.nonconformity(own.inputs, points, rng)
        is_usable = own.valid & own.has_history & (kinds >= 0)
        results.append((groups, np.where(is_usable, scores, np.nan), resting))
    fields = (np.moveaxis(field, -1, 0) for field in map(np.array, zip(*results, strict=True)))
    return list(zip(*fields, strict=True))


def _parts(predictor: RegionPredictor) -> list[RegionPredictor]:
    """One for each calibration, in their order."""
    return list(dict.fromkeys([predictor, predictor.with_history]))


def _moved(calibration: Calibration, fitted: RegionPredictor, fit: ModelFit) -> Calibration:
    """A `calibration` of the `fitted` regions, whose parameters have moved as far as the `fit`'s.

    Those of one with no history differ from the rest, to make up for what it is not shown.
    """
    before = fitted.fit.values
    values = {
        name: float(
            np.clip(calibration.model_values[name] + fit.values[name] - before[name], *one[1:])
        )
        for name, one in fitted.system.model.parameters.items()
    }
    return replace(calibration, model_values=values)


def _sizing(
    predictor: RegionPredictor, windows: Windows, rng: np.random.Generator
) -> Sizing | None:
    """The scores of a `predictor`, grown to cover `windows`; None if they are too few."""
    calibration = predictor.calibration
    if not len(windows):
        return None
    forecast = predictor.forecast(windows.inputs, rng)
    batch = predictor.regions_from(forecast)
    kinds, groups, scores, *_ = batch.nonconformity(windows.outcomes[:, predictor.system.axes])
    ratios = threshold_ratios(scores, calibration.thresholds[groups])
    ratios = np.where(windows.valid, np.where(kinds < 0, np.inf, ratios), np.nan)
    factors = np.array([*map(_factors, [calibration] * len(kinds), ratios, kinds)])
    tubes = calibration.tubes
    of_tubes = np.ones(0)
    if tubes:
        widths = unit_widths(tubes.weights, width_terms(forecast))
        sizes = tube_scores(tube_errors(forecast, windows.outcomes), widths)
        ratios = threshold_ratios(sizes, calibration.tube_thresholds[::2, None])
        ratios[~(windows.valid & batch.calibrated)] = np.nan
        of_tubes = np.array([_factor(row, calibration.alpha) for row in ratios])
        tubes = replace(tubes, scores=grown(tubes.scores, of_tubes.repeat(2)))
    if np.isinf([*factors.ravel(), *of_tubes]).any():
        return None
    by_group = replace(calibration, widening=factors).factors
    return Sizing(calibration.scale, grown(calibration.scores, by_group), tubes)


def _factors(calibration: Calibration, ratios: Array, kinds: Array) -> list[float]:
    """The factor of each kind, for one step ahead. A rare kind takes that of all together."""
    alpha = calibration.alpha
    enough = _OWN_FACTOR * scores_needed(alpha)
    each = [ratios[(kinds == kind) & ~np.isnan(ratios)] for kind in range(calibration.kinds)]
    return [_factor(own if len(own) >= enough else ratios, alpha) for own in each]


def _factor(ratios: Array, alpha: float) -> float:
    return max(GroupedScores.collect(ratios[~np.isnan(ratios)]).threshold(alpha), 1.0)
