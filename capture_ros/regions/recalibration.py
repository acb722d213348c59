"""Calibrating again on a robot's recent steps, with the same model and trees."""

from dataclasses import replace

import numpy as np

from capture_ros.arrays import Array
from capture_ros.conformal import GroupedScores
from capture_ros.conformal.widening import widened
from capture_ros.regions.calibration import Calibration, threshold_ratios
from capture_ros.regions.rest import padded
from capture_ros.regions.tube_calibration import TubeCalibration
from capture_ros.regions.windows import MIN_REST_SHARE


def recalibrate(
    calibration: Calibration, groups: Array, scores: Array, resting: Array, needed: int
) -> Calibration:
    """Replace the scores of a `calibration` by those of n recent steps.

    Those are few, so a tree's leaves pool them, and keep their thresholds' ratios. Rest and motion
    never pool: with under half of the `needed` steps, either keeps the thresholds in force.

    Args:
        calibration: With any widening that is in force.
        groups: (H, n). Each step's group, at each step ahead.
        scores: (H, n). Its score, or NaN.
        resting: (H, n). Whether it was predicted to be at rest.
        needed: The fewest steps to recalibrate on.
    """
    fitted = calibration.fitted_thresholds
    trees = calibration.trees
    leaves = calibration.partition.leaves
    units = np.where(np.isfinite(fitted) & (fitted > 0), fitted, 1.0)
    usable = ~np.isnan(scores) & (groups != calibration.out_of_range_group)
    is_rest = np.isin(np.arange(len(trees)), calibration.rest_groups)
    if resting[0].mean() > MIN_REST_SHARE:
        usable &= resting == is_rest[groups]
    is_renewed = [2 * (usable & (is_rest[groups] == rest))[0].sum() >= needed for rest in (0, 1)]
    pools = 2 * trees + is_rest
    ratios = (padded(scores, resting) / units[groups])[usable]
    members = pools[groups[usable]]
    renewed = []
    counts = np.zeros(2 * len(trees), np.int64)
    for leaf in leaves:
        if is_renewed[int(is_rest[leaf])]:
            renewed.append(units[leaf] * ratios[members == pools[leaf]])
            counts[pools[leaf]] = len(renewed[-1])
        else:
            renewed.append(widened(calibration.scores.of(leaf), calibration.factors[leaf]))
            counts[pools[leaf]] += len(renewed[-1])
    labels = np.repeat(leaves, [*map(len, renewed)])
    new = replace(
        calibration,
        scores=GroupedScores.collect(np.concatenate(renewed), labels, len(calibration.scores)),
        counts=counts.reshape(-1, 2).sum(axis=1)[calibration.partition.roots],
        widening=None,
    )
    return _with_others_grown(new, fitted)


def _with_others_grown(calibration: Calibration, before: Array) -> Calibration:
    """Tubes and held regions are not scored live. They grow as the thresholds did from `before`."""
    growth = np.nan_to_num(threshold_ratios(calibration.fitted_thresholds, before), posinf=np.inf)
    growth = np.maximum(growth, 1)
    by_tree = np.ones(len(growth))
    moving = np.setdiff1d(calibration.partition.leaves, calibration.rest_groups)
    np.maximum.at(by_tree, calibration.trees[moving], growth[moving])
    by_tube = np.maximum.accumulate(by_tree[calibration.partition.roots].max(axis=1)).repeat(2)

    def grown_tubes(tubes: TubeCalibration | None) -> TubeCalibration | None:
        return tubes and replace(tubes, scores=grown(tubes.scores, by_tube))

    held = calibration.held
    if held:
        held = held._replace(scores=grown(held.scores, growth), tubes=grown_tubes(held.tubes))
    return replace(calibration, tubes=grown_tubes(calibration.tubes), held=held)


def grown(scores: GroupedScores, factors: Array) -> GroupedScores:
    """The `scores` of each group, times its one of the `factors`."""
    each = factors[: len(scores)].repeat(np.diff(scores.offsets))
    return replace(scores, scores=widened(scores.scores, each))
