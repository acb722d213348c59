"""A model and its calibration, ready for queries.

Shapes are for n starts, T times and d states. States are in the task's order and units, and
relative to the setpoint if it has one.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array, checked
from capture_ros.bands.envelope import over_cell
from capture_ros.bands.extrapolation import extrapolation_margin
from capture_ros.bands.failure import failure_rows
from capture_ros.bands.model import Curves, Model, Scaling, Spread
from capture_ros.bands.runs import Runs
from capture_ros.bands.scoring import worst_scores
from capture_ros.bands.splines import ControlPoints, fit_matrices, fit_residuals, knots_for
from capture_ros.bands.tube import chord_error, endpoint_max
from capture_ros.conformal import GroupedScores, scores_needed
from capture_ros.conformal.widening import widened
from capture_ros.trajectories.black_box import BlackBox
from capture_ros.trajectories.constants import OUTSIDE, WHOLE_RANGE, Cells, Constants
from capture_ros.trajectories.replay import Replays
from capture_ros.trajectories.starts import StartSet

_BAND, _TUBE, _SPLINE = range(3)  # the groups of the scores
_INFLATIONS = (1, 1.5, 2, 4, 8, np.inf)  # of the tube's threshold, to find a failure within it


class Band(NamedTuple):
    """One band, or n of them along a first axis. It is infinite where nothing is known.

    Attributes:
        times: Seconds (T,) from the start, a period apart.
        mean: The predicted states (…, T, d). Angles are unwrapped along it.
        lower: The least states (…, T, d).
        upper: The greatest states (…, T, d).
        tube: How far (…, T - 1, d) the trajectory may be from the mean's chord, between two times.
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
        """The first of many bands, as a view."""
        return Band(self.times, *(values[0] for values in self[1:]))

    def unbound_after(self, rows: Array | int) -> None:
        """Make each band infinite after its one of `rows` (…), in place. After -1 is everywhere."""
        later = np.arange(len(self.times)) > np.asarray(rows)[..., None]
        self.lower[later] = -np.inf
        self.upper[later] = self.tube[later[..., 1:]] = np.inf


@dataclass(frozen=True, eq=False)
class BandPredictor:
    """Bands that hold a whole trajectory, in every state, with probability 1 - alpha.

    Get one by fitting or loading.

    Attributes:
        black_box: The closed loop, its criteria and its constraints.
        times: The bands' times (T,), in seconds.
        starts: The measured starts that the calibration speaks for.
        scaling: Normalises the states for the model and the spread.
        model: Predicts the mean.
        spread: What the band's and the tube's scores divide an error by.
        spline_scale: What the spline's score divides a residual by (d,).
        scores: The calibration scores, in three groups: of the band, the tube and the spline.
        alpha: The miscoverage rate.
        failure_states: Some states (k, d) at which runs were stopped, as they had failed. If there
            are any, nothing is known of what follows a failure.
        is_extrapolated: Whether any runs were stopped at success, and extrapolated from there.
        replays: Rollouts by which a load tells whether the controller has changed.
        widening: A monitor's factor on the thresholds. It is not stored.
        replayed: False if a load could not run the replays. It is not stored.
        cells: Of the range of the task's uncertain constants.
        cell_scores: The `scores` of each cell, as they were fitted.
        cell: The one that the model, the spread and the scores are for.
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
    cells: Cells = field(default_factory=Cells)
    cell_scores: tuple[GroupedScores, ...] = ()
    cell: int = WHOLE_RANGE

    def at_alpha(self, alpha: float) -> "BandPredictor":
        """A copy at the miscoverage rate `alpha`. Raises InputError unless it is within (0, 1)."""
        scores_needed(alpha)
        return replace(self, alpha=alpha)

    def given(self, constants: Constants) -> "BandPredictor":
        """The same fit for one value of the task's uncertain `constants`, as `{"mass": 1.2}`.

        Its bands are for the cell of the range that holds the value, so they are narrower. With
        None it is this predictor. Raises InputError if the constants are not the task's.
        """
        return self if constants is None else self.for_cell(self.cells.locate(constants, 1).item())

    def for_cell(self, cell: int) -> "BandPredictor":
        """The same fit for a `cell` of the constants' range. OUTSIDE has only unbounded bands."""
        if cell == self.cell:
            return self
        if cell not in self._by_cell:
            probed = max(cell, WHOLE_RANGE)
            model, spread = over_cell(self.model, self.spread, self.times, self.cells, probed)
            none = GroupedScores.collect([], count=3)
            scores = self.cell_scores[cell] if self.cell_scores and cell != OUTSIDE else none
            self._by_cell[cell] = replace(
                self, model=model, spread=spread, scores=scores, cell=cell
            )
        return self._by_cell[cell]

    def calibrated(self, runs: Runs, samples: list[Array] | None = None) -> "BandPredictor":
        """A copy calibrated on `runs` that nothing was fitted on. An incomplete one is a miss.

        It holds on each of any `samples` of the runs, which are as `Cells.samples` gives them.
        """
        inside = self.starts.contains(runs.starts)
        samples = samples or [np.arange(len(inside))[:, None]]
        samples = [sample[inside[sample[:, 0]]] for sample in samples]
        used = np.unique(np.concatenate([sample.ravel() for sample in samples]))
        samples = [used.searchsorted(sample) for sample in samples]
        runs = runs.take(used)
        scores = np.concatenate([np.empty((0, 3)), *map(self._score, runs.chunks())])
        scores = np.where(np.isnan(scores) | ~runs.complete[:, None], np.inf, scores.clip(min=0))
        self._charge_unseen_failures(runs, scores[:, _TUBE], samples)
        scores = np.column_stack([worst_scores(column, samples) for column in scores.T])
        groups = np.tile(np.arange(3), len(scores))
        return replace(self, scores=GroupedScores.collect(scores.ravel(), groups, 3))

    def bands(self, starts: ArrayLike, constants: Constants = None) -> Band:
        """The n bands from measured `starts` (n, d), or from one (d,).

        A band is unbounded if its start is outside the calibrated ones. If the fitted runs were
        stopped at a failure, it is also unbounded after it may have met one. The task's
        uncertain `constants` are as `Verifier.query` takes them; without them, a band is for their
        whole range.

        Raises:
            InputError: A start has the wrong length, or a value that is not finite; or the
                constants are not the task's.
        """
        if constants is not None:
            states = np.atleast_2d(checked(starts, self.black_box.spec.state, "state"))
            parts = self.cells.answers(
                constants, states, lambda own, cell: self.for_cell(cell).bands(own)[1:]
            )
            return Band(self.times, *parts)
        bands = self.bands_to_the_horizon(starts)
        if len(self.failure_states):
            bands.unbound_after(failure_rows(self.black_box, bands.mean, bands.tube))
        return bands

    def band(self, start: ArrayLike, constants: Constants = None) -> Band:
        """As `bands`, from one `start` (d,) and its `constants`, and with no first axis."""
        return self.bands(start, constants).first

    def bands_to_the_horizon(self, starts: ArrayLike) -> Band:
        """As `bands` from these `starts`, but not yet cut short at a failure."""
        states = np.atleast_2d(checked(starts, self.black_box.spec.state, "state"))
        return self._bands(states, self._thresholds[_BAND], self._thresholds[_TUBE])

    def control_points(self, band: Band) -> ControlPoints:
        """The spline intervals of one `band`. They are infinite unless all of it is bounded."""
        knots = knots_for(band.times, band.mean, self.scaling.unit)
        times = (knots[1:-3] + knots[2:-2] + knots[3:-1]) / 3
        if not band.bounded:
            infinite = np.full((len(times), len(self.spline_scale)), np.inf)
            return ControlPoints(knots, times, -infinite, infinite, infinite[0])
        _, inverse = fit_matrices(band.times, knots)
        middle = inverse @ (band.lower + band.upper) / 2
        radius = np.abs(inverse) @ (band.upper - band.lower) / 2
        residual = self._thresholds[_SPLINE] * self.spline_scale
        return ControlPoints(knots, times, middle - radius, middle + radius, residual)

    def curves(self, starts: Array) -> tuple[Curves, Array]:
        """The uncalibrated curves from `starts` (n, d), and the score's scales (n, T, d).

        Both are in the states' own units, and the mean begins at the start.
        """
        starts = self.black_box.normalised(starts)
        scaled = self.scaling(starts).clip(-100, 100)
        unit = self._units
        change, below, above = self.model(scaled)
        if isinstance(below, np.ndarray):
            below = below * unit
            above = above * unit
        mean = starts[:, None] + change * unit
        if self.is_extrapolated:
            margin = extrapolation_margin(self.black_box, mean)
            below = below + margin
            above = above + margin
        return Curves(mean, below, above), self.spread(scaled) * unit

    def p_value_and_ratio(self, lenient_score: float, score: float) -> tuple[float, float]:
        """What a monitor takes of one trajectory, under the widening in force.

        Returns:
            The conformal p-value of its `lenient_score`, and its `score` over the band's threshold.
            A NaN score or an unbounded band tests nothing, and gives 1 and NaN.
        """
        if np.isnan(score) or np.isinf(self.scores.threshold(self.alpha, _BAND)):
            return 1.0, np.nan
        with np.errstate(divide="ignore"):
            ratio = score and score / self._thresholds[_BAND]
        return self.scores.p_values(lenient_score / self.widening, _BAND).item(), ratio

    @property
    def why_unbounded(self) -> str:
        """Why no band is finite; or empty, if those from the calibrated starts are."""
        count = len(self.scores.of(_BAND))
        needed = scores_needed(self.alpha)
        if self.cell == OUTSIDE:
            return f"a constant is out of range, which is {self.cells.describe(WHOLE_RANGE)}"
        if count < needed:
            where = "at each corner" if self.cells.logged else "in each quarter of a cell"
            runs = f"calibration runs {where}" if self.cells.ranges else "calibration runs"
            return f"alpha = {self.alpha:g} needs {needed} {runs}, and there are {count}"
        if np.isinf(self.widening):
            return "the robot has drifted beyond any widening; fit again"
        if np.isfinite(self._thresholds[_TUBE]):
            return ""
        if np.isfinite(self._thresholds[_BAND]):
            return "too many calibration runs meet the failure criterion unseen by their tubes"
        return (
            "too many calibration runs end before the horizon, or change their setpoint; shorten it"
        )

    @property
    def scope(self) -> str:
        """For which values of the constants the guarantee holds; empty if the task has none."""
        if not self.cells.ranges:
            return ""
        ends = f"That is for {self.cells.describe(WHOLE_RANGE)}, at each end"
        if self.cells.logged:
            return f"{ends}; no logged run tests the values between"
        return f"{ends} of every cell, and on average over each quarter of a cell"

    @cached_property
    def _by_cell(self) -> dict[int, "BandPredictor"]:
        return {}

    @cached_property
    def _units(self) -> Array:
        return np.tile(self.scaling.unit, (len(self.times), 1))  # broadcasting a short row is slow

    @cached_property
    def _thresholds(self) -> Array:
        return widened(self.scores.thresholds(self.alpha), self.widening)

    def _bands(self, starts: Array, band_threshold: float, tube_threshold: float) -> Band:
        (mean, below, above), scales = self.curves(starts)
        inside = self.starts.contains(starts)[:, None, None]
        half_width = np.where(inside, band_threshold, np.inf) * scales
        lower = mean - half_width
        upper = mean + half_width
        tube = np.where(inside, tube_threshold, np.inf) * endpoint_max(scales) + chord_error(mean)
        if isinstance(below, np.ndarray):
            lower -= below
            upper += above
            tube += self._tube_margin(below, above)
        return Band(self.times, mean, lower, upper, tube)

    def _tube_margin(self, below: Array, above: Array | float) -> Array:
        """The quantiles' part of the tube. An envelope's edge is a trajectory, and bends as one."""
        half = np.maximum(below, above)
        return endpoint_max(half) + chord_error(half) if self.cells.ranges else endpoint_max(half)

    def _score(self, runs: Runs) -> Array:
        """Each run's nonconformity scores (n, 3): for the band, the tube and the spline."""
        curves, scales = self.curves(runs.starts)
        mean, below, above = curves
        errors = runs.errors(mean)
        band = curves.excess(errors) / scales
        tube = endpoint_max(np.abs(errors)) + chord_error(errors)
        if isinstance(below, np.ndarray):
            tube -= self._tube_margin(below, above)
        tube /= endpoint_max(scales)
        if self.cells.ranges:  # the error that a stopped run keeps may be a whole envelope wide
            unseen = runs.stopped[:, None] & (np.arange(len(self.times)) >= runs.lengths[:, None])
            band[unseen] = tube[unseen[:, 1:]] = 0
        spline = fit_residuals(self.times, mean, mean + errors, self.scaling.unit)
        spline /= self.spline_scale
        return np.column_stack([band.max(axis=(1, 2)), tube.max(axis=(1, 2)), spline.max(axis=1)])

    def _charge_unseen_failures(self, runs: Runs, scores: Array, samples: list[Array]) -> None:
        """Raise the tube's `scores` (n,) in place, until a check would see each run's failure."""
        threshold = GroupedScores.collect(worst_scores(scores, samples)).threshold(self.alpha)
        if np.isinf(threshold):
            return
        unseen = np.flatnonzero(runs.failed & (scores <= threshold))
        for factor, next_factor in pairwise(_INFLATIONS):
            rows: list[int] = []
            for chunk in runs.take(unseen).chunks():
                bands = self._bands(chunk.starts, 0, factor * threshold)
                rows.extend(failure_rows(self.black_box, bands.mean, bands.tube))
            unseen = unseen[runs.lengths[unseen] <= rows]
            scores[unseen] = widened(threshold, next_factor)
