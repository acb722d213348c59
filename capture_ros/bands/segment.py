"""Up to a horizon of a robot's motion, beside what the bands expected of it.

A band is for one setpoint. When that moves, the model starts again from the state that it expected,
and never from the measured one, so that a small error in each step adds up until it shows.
"""

from dataclasses import replace

import numpy as np

from capture_ros.arrays import Array
from capture_ros.bands.failure import failure_rows
from capture_ros.bands.model import Curves
from capture_ros.bands.predictor import BandPredictor

_LONG_SHARE = 0.5  # of the horizon: after so long under one setpoint, the next begins a new segment
_RESTART_SAMPLES = 64
_RESTART_QUANTILE = 0.9
_SAFETY_FACTOR = 2.0
_MIN_RESTART_ERROR = 0.002  # in normalised units, as a robot may dwell where the samples only pass


class Segment:
    """Measured states, gathered a period at a time to be scored as one trajectory.

    Args:
        predictor: The bands to score against.
        start: The measured state (d,) at which it begins.
        offset: The first setpoint, as a whole state (d,).
        restart_error: What each state is allowed (d,) on top, once the setpoint has moved.
    """

    def __init__(
        self, predictor: BandPredictor, start: Array, offset: Array, restart_error: Array
    ) -> None:
        self._predictor = predictor
        self._restart_error = restart_error
        self._is_calibrated = self._is_among_starts(start - offset)
        self._has_moved = False
        self._scales = np.zeros((len(predictor.times), len(start)))
        # For each period: the state, and its band's mean, quantiles and scale.
        self._rows: list[tuple[Array, ...]] = []
        self._restart(start, offset)

    @property
    def share(self) -> float:
        """How much of the horizon has been seen, from 0 to 1."""
        return len(self._rows) / (len(self._scales) - 1)

    def follow(self, offset: Array) -> bool:
        """Take the next period's setpoint `offset` (d,). False if that must begin a new segment."""
        if np.array_equal(offset, self._offset):
            return True
        expected = self._curves[0][self._age] + self._offset
        is_long = self.share >= _LONG_SHARE and not self._has_moved
        if is_long or not (self._is_calibrated and self._is_among_starts(expected - offset)):
            return False
        self._restart(expected, offset)
        self._has_moved = True
        return True

    def add(self, state: Array) -> None:
        """Take the measured `state` (d,) at the end of that period."""
        self._age += 1
        mean, below, above = (curve[self._age] for curve in self._curves)
        margin = self._has_moved * self._restart_error
        scale = self._scales[len(self._rows) + 1]
        self._rows.append((state - self._offset, mean, below + margin, above + margin, scale))

    def scores(self, allowance: Array) -> tuple[float, float]:
        """The nonconformity score with an `allowance` (d,) taken off each error, and without.

        Both are NaN if the segment began outside the calibrated starts.
        """
        if not self._is_calibrated:
            return np.nan, np.nan
        black_box = self._predictor.black_box
        states, means, below, above, scales = np.swapaxes(self._rows, 0, 1)
        excess = Curves(means, below, above).excess(black_box.difference(states, means))
        if len(self._predictor.failure_states):  # no band speaks of what follows a failure
            excess[np.logical_or.accumulate(black_box.has_failed(states))] = 0
        return ((excess - allowance) / scales).max(initial=0), (excess / scales).max(initial=0)

    def _is_among_starts(self, state: Array) -> bool:
        return self._predictor.starts.contains(state[None])[0]

    def _restart(self, state: Array, offset: Array) -> None:
        """Begin the mean again, at a `state` (d,) and relative to this setpoint."""
        curves, scales = self._predictor.curves((state - offset)[None])
        self._curves = [curve[0] for curve in np.broadcast_arrays(*curves)]
        self._scales = np.maximum(self._scales, scales[0])
        self._offset = offset
        self._age = 0


def restart_error(predictor: BandPredictor) -> Array:
    """How far (d,) a `predictor` may stray from its own mean, if it starts again at every step."""
    black_box = predictor.black_box
    scaling = predictor.scaling
    if not black_box.spec.setpoint:
        return np.zeros_like(scaling.unit)
    states = predictor.starts.sample(_RESTART_SAMPLES, np.random.default_rng(0))
    means, half_widths, _ = predictor.curves(states)[0]
    valid = failure_rows(black_box, means, np.zeros_like(means[:, 1:])) == means.shape[1]
    one_step = replace(predictor.model, times=predictor.times[:2])  # type: ignore[type-var]
    errors = np.zeros_like(states)
    for mean in means.swapaxes(0, 1)[1:]:
        valid &= predictor.starts.contains(states)
        states += one_step(scaling(states)).mean[:, 1] * scaling.unit
        states[~valid] = mean[~valid]
        errors = np.maximum(errors, np.abs(states - mean))
    if predictor.cells.ranges:  # a new start forgets how far the constants had spread the curves
        errors += np.max(half_widths, axis=1) * valid[:, None]
    usual = np.quantile(errors, _RESTART_QUANTILE, axis=0)
    return _SAFETY_FACTOR * usual + _MIN_RESTART_ERROR * scaling.unit
