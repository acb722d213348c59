"""A model and its calibration, ready for queries."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array, checked
from capture_ros.bands.extrapolation import doubt
from capture_ros.bands.failure import failure_rows
from capture_ros.bands.model import Curves, Model, Scaling, Spread
from capture_ros.bands.runs import Runs
from capture_ros.bands.splines import ControlPoints, control_intervals, fit_residuals, knots_for
from capture_ros.bands.tube import larger_end, sag
from capture_ros.conformal import GroupedScores, scores_needed
from capture_ros.conformal.widening import widened
from capture_ros.trajectories.black_box import BlackBox
from capture_ros.trajectories.replay import Replays
from capture_ros.trajectories.starts import StartSet

_BAND, _TUBE, _SPLINE = range(3)  # the groups of the scores
_RAISES = (1, 1.5, 2, 4, 8, np.inf)  # of the threshold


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
        """Whether each band (…) is finite, all the way to the horizon."""
        return np.isfinite(self.tube[..., -1, 0])

    @property
    def first(self) -> "Band":
        """The first of many bands."""
        return Band(self.times, *(part[0] for part in self[1:]))

    def unbound_after(self, rows: Array | int) -> None:
        """Make each band infinite after one of its `rows` (…), in place."""
        later = np.arange(len(self.times)) > np.asarray(rows)[..., None]
        self.lower[later], self.upper[later], self.tube[later[..., 1:]] = -np.inf, np.inf, np.inf

    def holds(self, paths: Array) -> Array:
        """Whether each band (…) holds the whole of its path (…, T, d)."""
        return np.logical_and.reduce((self.lower <= paths) & (paths <= self.upper), axis=(-2, -1))


@dataclass(frozen=True, eq=False)
class BandPredictor:
    """Bands that hold a whole trajectory, in every state, with probability 1 - alpha.

    `stops` (k, d) are some failed states at which runs ended. If there are any, nothing is known
    of what follows a failure. If runs ended at success, the mean `is_extrapolated` from there.
    `widening` multiplies the thresholds after a drift, and `replayed` is false if a loaded file's
    controller could not be tried. Those two are not stored.
    """

    black_box: BlackBox
    times: Array
    starts: StartSet
    scaling: Scaling
    model: Model
    spread: Spread
    spline_scale: Array
    scores: GroupedScores
    alpha: float
    failure_states: Array
    is_extrapolated: bool
    replays: Replays
    widening: float = 1.0
    replayed: bool = True

    def at_alpha(self, alpha: float) -> "BandPredictor":
        """The same calibration at another miscoverage rate."""
        scores_needed(alpha)
        return replace(self, alpha=alpha)

    def calibrated(self, runs: Runs) -> "BandPredictor":
        """Calibrated on runs that nothing was fitted on. One that was cut short is a miss."""
        runs = runs.take(self.starts.contains(runs.starts))
        scores = np.concatenate([np.empty((0, 3)), *map(self._score, runs.chunks())])
        scores = np.where(np.isnan(scores) | ~runs.complete[:, None], np.inf, scores.clip(min=0))
        scores[:, _TUBE] = self._seeing_failures(runs, scores[:, _TUBE])
        groups = np.tile(np.arange(3), len(scores))
        return replace(self, scores=GroupedScores.collect(scores.ravel(), groups, 3))

    def _seeing_failures(self, runs: Runs, scores: Array) -> Array:
        """The tube's `scores` (n,), raised until a check would see each failure of the `runs`."""
        threshold = GroupedScores.collect(scores).threshold(self.alpha)
        if np.isinf(threshold):
            return scores
        unseen, raised = np.flatnonzero(runs.failed & (scores <= threshold)), scores.copy()
        for factor, following in pairwise(_RAISES):
            rows = [np.empty(0)]
            for some in runs.take(unseen).chunks():
                band = self._around(some.starts, np.full(2, factor * threshold))
                rows.append(failure_rows(self.black_box, band.mean, band.tube))
            unseen = unseen[np.concatenate(rows) >= runs.lengths[unseen]]
            raised[unseen] = widened(np.array(threshold), following)
        return raised

    def curves(self, starts: Array) -> tuple[Curves, Array]:
        """The mean with its raw quantiles, and the score's weights, in the states' own units."""
        starts = self.black_box.normalised(starts)
        scaled, unit = self.scaling(starts).clip(-100, 100), self._units
        change, below, above = self.model(scaled)
        if isinstance(below, np.ndarray):
            below, above = below * unit, above * unit
        mean = starts[:, None] + change * unit
        if self.is_extrapolated:
            unknown = doubt(self.black_box, mean)
            below, above = below + unknown, above + unknown
        return Curves(mean, below, above), self.spread(scaled) * unit

    def _score(self, runs: Runs) -> Array:
        curves, weights = self.curves(runs.starts)
        errors = runs.errors(curves.mean)
        band = curves.excess(errors) / weights
        reach = larger_end(np.abs(errors)) + sag(errors)
        tube = (reach - _raw_tube(curves)) / larger_end(weights)
        paths = curves.mean + errors
        spline = fit_residuals(self.times, curves.mean, paths, self.scaling.unit)
        spline /= self.spline_scale
        return np.column_stack([band.max(axis=(1, 2)), tube.max(axis=(1, 2)), spline.max(axis=1)])

    def judge(self, least: float, score: float) -> tuple[float, float]:
        """The p-value of the `least` that a trajectory scores, and its `score` over the threshold.

        A NaN score or an unbounded band tests nothing, and has no ratio: NaN.
        """
        if np.isnan(score) or np.isinf(self.scores.threshold(self.alpha, _BAND)):
            return 1.0, np.nan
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
            if np.isfinite(self._thresholds[_BAND]):
                return "too many calibration runs meet the failure criterion unseen by their tubes"
            return (
                "too many calibration runs end before the horizon, or change their setpoint; "
                "shorten it"
            )
        return ""

    def _around(self, starts: Array, thresholds: Array) -> Band:
        curves, weights = self.curves(starts)
        mean, inside = curves.mean, self.starts.contains(starts)[:, None, None]
        half = np.where(inside, thresholds[_BAND], np.inf) * weights
        tube = np.where(inside, thresholds[_TUBE], np.inf) * larger_end(weights) + sag(mean)
        lower, upper = mean - half, mean + half
        if isinstance(curves.below, np.ndarray):
            lower, upper = lower - curves.below, upper + curves.above
            tube += _raw_tube(curves)
        return Band(self.times, mean, lower, upper, tube)

    def bands_to_the_horizon(self, starts: ArrayLike) -> Band:
        """As `bands`, before they are cut short at a failure."""
        rows = np.atleast_2d(checked(starts, self.black_box.spec.state, "state"))
        return self._around(rows, self._thresholds)

    def bands(self, starts: ArrayLike) -> Band:
        """The bands from `starts` (n, d); unbounded from those outside the calibrated set.

        If the fitted runs stopped at a failure, a band is unbounded after it may have met one.
        """
        bands = self.bands_to_the_horizon(starts)
        if len(self.failure_states):
            bands.unbound_after(failure_rows(self.black_box, bands.mean, bands.tube))
        return bands

    def band(self, start: ArrayLike) -> Band:
        """The band from one start (d,)."""
        return self.bands(start).first

    def control_points(self, band: Band) -> ControlPoints:
        """The spline intervals of one band."""
        knots = knots_for(band.times, band.mean, self.scaling.unit)
        sides = (band.lower, band.upper) if band.bounded else (band.mean, band.mean)
        times, lower, upper = control_intervals(band.times, knots, *sides)
        residual = self._thresholds[_SPLINE] * self.spline_scale
        if not band.bounded:
            lower[:], upper[:], residual[:] = -np.inf, np.inf, np.inf
        return ControlPoints(knots, times, lower, upper, residual)


def _raw_tube(curves: Curves) -> Array | float:
    below, above = curves.below, curves.above
    return larger_end(np.maximum(below, above)) if isinstance(below, np.ndarray) else 0.0
