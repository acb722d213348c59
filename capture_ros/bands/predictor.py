"""A model and its calibration, ready for queries."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array, checked, wrap
from capture_ros.bands.model import Curves, Model, Scaling, Spread
from capture_ros.bands.runs import Runs
from capture_ros.bands.splines import ControlPoints, control_intervals, fit_residuals, knots_for
from capture_ros.bands.tube import larger_end, sag
from capture_ros.conformal import GroupedScores, scores_needed
from capture_ros.conformal.widening import widened
from capture_ros.trajectories.black_box import BlackBox
from capture_ros.trajectories.starts import StartSet

_BAND, _TUBE, _SPLINE = range(3)  # the groups of the scores


class Band(NamedTuple):
    """The `mean` and bounds (…, T, d) at `times` (T,). They are infinite where nothing is known.

    Between two times, the trajectory is within `tube` (…, T - 1, d) of the mean's chord.
    """

    times: Array
    mean: Array
    lower: Array
    upper: Array
    tube: Array

    @property
    def bounded(self) -> Array:
        """Whether each band (…) is finite."""
        return np.isfinite(self.tube[..., 0, 0])

    def holds(self, paths: Array) -> Array:
        """Whether each band (…) holds the whole of its path (…, T, d)."""
        return np.logical_and.reduce((self.lower <= paths) & (paths <= self.upper), axis=(-2, -1))


@dataclass(frozen=True, eq=False)
class BandPredictor:
    """Bands that hold a whole trajectory, in every state, with probability 1 - alpha.

    `widening` multiplies the thresholds after a drift, and is not stored.
    """

    box: BlackBox
    times: Array
    starts: StartSet
    scaling: Scaling
    model: Model
    spread: Spread
    spline_scale: Array
    scores: GroupedScores
    alpha: float
    widening: float = 1.0

    def at_alpha(self, alpha: float) -> "BandPredictor":
        """The same calibration at another miscoverage rate."""
        scores_needed(alpha)
        return replace(self, alpha=alpha)

    def calibrated(self, runs: Runs) -> "BandPredictor":
        """Calibrated on runs that nothing was fitted on. One that was cut short is a miss."""
        runs = runs.take(self.starts.contains(runs.starts))
        scores = np.concatenate([np.empty((0, 3)), *map(self._score, runs.chunks())])
        groups = np.tile(np.arange(3), len(scores))
        scores = np.where(np.isnan(scores) | ~runs.whole[:, None], np.inf, scores.clip(min=0))
        return replace(self, scores=GroupedScores.collect(scores.ravel(), groups, 3))

    def _raw(self, starts: Array) -> tuple[Curves, Array]:
        """The mean with its raw quantiles, and the score's weights, in the states' own units."""
        scaled, unit = self.scaling(starts).clip(-100, 100), self._units
        change, below, above = self.model(scaled)
        if isinstance(below, np.ndarray):
            below, above = below * unit, above * unit
        return Curves(starts[:, None] + change * unit, below, above), self.spread(scaled) * unit

    def _score(self, runs: Runs) -> Array:
        (mean, below, above), weights = self._raw(runs.starts)
        errors = runs.paths - mean
        band = _excess(errors, below, above) / weights
        tube = (larger_end(np.abs(errors)) + sag(errors) - _raw_tube(below, above)) / larger_end(
            weights
        )
        spline = fit_residuals(self.times, mean, runs.paths, self.scaling.unit) / self.spline_scale
        return np.column_stack([band.max(axis=(1, 2)), tube.max(axis=(1, 2)), spline.max(axis=1)])

    def judge(self, path: Array, allowance: Array) -> tuple[float, float]:
        """A p-value for the first rows (t, d) of a trajectory, and its score over the threshold.

        The p-value forgives each state an `allowance` (d,). An unbounded band has no ratio: NaN.
        """
        start, rows = wrap(path[:1], self.box.spec.is_angle), slice(1, len(path))
        if not self.starts.contains(start)[0] or np.isinf(self.scores.threshold(self.alpha, _BAND)):
            return 1.0, np.nan
        (mean, below, above), weights = self._raw(start)
        errors = np.zeros_like(mean)
        errors[0, rows] = wrap(path[1:] - mean[0, rows], self.box.spec.is_angle)
        excess, weights = _excess(errors, below, above)[0, rows], weights[0, rows]
        least, score = (((excess - slack) / weights).max(initial=0) for slack in (allowance, 0))
        with np.errstate(divide="ignore"):
            ratio = score and score / self._thresholds[_BAND]
        return self.scores.p_values(least / self.widening, _BAND).item(), float(ratio)

    @cached_property
    def _units(self) -> Array:
        return np.tile(self.scaling.unit, (len(self.times), 1))  # broadcasting a short row is slow

    @cached_property
    def _thresholds(self) -> Array:
        return widened(self.scores.thresholds(self.alpha), self.widening)

    @property
    def why_unbounded(self) -> str:
        """Why no band is finite, or nothing if those from the calibrated starts are."""
        count, needed = len(self.scores.of(_BAND)), scores_needed(self.alpha)
        if count < needed:
            return f"alpha = {self.alpha:g} needs {needed} calibration runs, and there are {count}"
        if np.isinf(self.widening):
            return "the robot has drifted beyond any widening; fit again"
        if np.isinf(self._thresholds[_TUBE]):
            return "too many calibration runs end before the horizon; shorten it"
        return ""

    def bands(self, starts: ArrayLike) -> Band:
        """The bands from `starts` (n, d); unbounded from those outside the calibrated set."""
        rows = np.atleast_2d(checked(starts, self.box.spec.state, "state"))
        (mean, below, above), weights = self._raw(rows)
        inside = self.starts.contains(rows)[:, None, None]
        half = np.where(inside, self._thresholds[_BAND], np.inf) * weights
        tube = np.where(inside, self._thresholds[_TUBE], np.inf) * larger_end(weights) + sag(mean)
        lower, upper = mean - half, mean + half
        if isinstance(below, np.ndarray):
            lower, upper, tube = lower - below, upper + above, tube + _raw_tube(below, above)
        return Band(self.times, mean, lower, upper, tube)

    def band(self, start: ArrayLike) -> Band:
        """The band from one start (d,)."""
        times, *parts = self.bands(start)
        return Band(times, *(part[0] for part in parts))

    def control_points(self, band: Band) -> ControlPoints:
        """The spline intervals of one band."""
        knots = knots_for(band.times, band.mean, self.scaling.unit)
        sides = (band.lower, band.upper) if band.bounded else (band.mean, band.mean)
        times, lower, upper = control_intervals(band.times, knots, *sides)
        residual = self._thresholds[_SPLINE] * self.spline_scale
        if not band.bounded:
            lower[:], upper[:], residual[:] = -np.inf, np.inf, np.inf
        return ControlPoints(knots, times, lower, upper, residual)


def _excess(errors: Array, below: Array | float, above: Array | float) -> Array:
    return np.maximum(-errors - below, errors - above)


def _raw_tube(below: Array | float, above: Array | float) -> Array | float:
    return larger_end(np.maximum(below, above)) if isinstance(below, np.ndarray) else 0.0
