"""The widths of tubes, and their calibration.

A window's score is its pose's largest error, at any step and along any axis, over the width there.
"""

from dataclasses import dataclass

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.conformal import GroupedScores
from capture_ros.regions.forecast import Forecast
from capture_ros.regions.tube import pose_errors

TERMS = 5
_REWEIGHTINGS = 3
_QUANTILE = 0.95  # of each width's errors, so that no step or axis sets the score alone
_FLOOR = 0.02  # of the mean error at that step


@dataclass(frozen=True, eq=False)
class TubeCalibration:
    """Tubes of 1 to H steps, for poses of p values.

    Attributes:
        weights: (H, p, TERMS). Each half-width is this sum of `width_terms`, times a threshold.
        scores: Those of the windows of h + 1 steps are in group 2h, or in 2h + 1 if at rest.
    """

    weights: Array
    scores: GroupedScores


def width_terms(forecast: Forecast) -> Array:
    """What each width of the tubes around a `forecast` may grow with: (T, p, TERMS, n).

    The terms are a constant, the particles' spread, the distance that has been travelled, its
    square, and the angle that has been turned.
    """
    pose = forecast.system.pose
    has_heading = pose.heading is not None
    path = forecast.local_path[:, pose.axes]
    clouds = forecast.local_particles[:, pose.axes]
    deviations = pose_errors(clouds, path[1:, :, None], has_heading)
    steps = np.diff(path, axis=0)
    distance = np.linalg.norm(steps[:, : len(pose.positions)], axis=1, keepdims=True).cumsum(axis=0)
    angle = np.abs(wrap(steps[:, -1:], np.array(True))).cumsum(axis=0) * has_heading
    terms = np.broadcast_arrays(1.0, deviations.mean(axis=2), distance, distance**2, angle)
    return np.stack(terms, axis=2)


def tube_errors(forecast: Forecast, states: Array) -> Array:
    """How far the poses in `states` (T, d, n) are from those of the `forecast`: (T, p, n)."""
    pose = forecast.system.pose
    centres = forecast.path[1:, pose.axes]
    return pose_errors(states[:, pose.axes], centres, pose.heading is not None)


def unit_widths(weights: Array, terms: Array) -> Array:
    """The half-widths (T, p, n) at a threshold of 1, from `weights` and `width_terms`' `terms`."""
    return np.einsum("tpk,tpkn->tpn", weights[: len(terms)], terms)


def tube_scores(errors: Array, widths: Array) -> Array:
    """The score (T, n) of each window up to each step, from `errors` and `widths` (T, p, n)."""
    return np.maximum.accumulate((errors / widths).max(axis=1))


def tube_groups(resting: Array) -> Array:
    """The group (T, n) of each window up to each step, from whether it is `resting` (T, n)."""
    return 2 * np.arange(len(resting))[:, None] + resting


def fit_widths(terms: Array, errors: Array, valid: Array) -> Array:
    """The `weights` with which `terms` (H, p, TERMS, n) follow the `errors` (H, p, n).

    Only steps that are `valid` (H, n) count. It is the relative misfit that is least, so that a
    tube fits as closely at a crawl as at speed.
    """
    from scipy.optimize import nnls

    weights = np.zeros(terms.shape[:3])
    weights[..., 0] = 1
    for step, axis in np.ndindex(errors.shape[:2]):
        design = terms[step, axis].T[valid[step]]
        error = errors[step, axis, valid[step]]
        if not len(error):
            continue
        floor = _FLOOR * error.mean() + 1e-9
        widths = np.ones(len(error))
        for _ in range(_REWEIGHTINGS):
            fitted, _ = nnls(design / widths[:, None], error / widths, maxiter=1000)
            fitted[0] = max(fitted[0], floor)
            widths = design @ fitted
        weights[step, axis] = fitted * max(np.quantile(error / widths, _QUANTILE), 1)
    return weights
