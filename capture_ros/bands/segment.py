"""Up to a horizon of a robot's motion, beside what the bands expected of it.

A band is for one setpoint. When that moves, the model starts again from the state that it expected,
and never from the measured one, so that a small error in each step adds up until it shows.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.bands.failure import failure_rows
from capture_ros.bands.model import Curves
from capture_ros.bands.predictor import BandPredictor

_LONG = 0.5  # of the horizon: after so long under one setpoint, the next begins a new stretch
_TRIAL_STARTS, _TRIAL_QUANTILE, _SAFETY = 64, 0.9, 2.0
_FLOOR = 0.002  # in normalised units, as a robot may dwell where the trial starts only pass


class _Row(NamedTuple):
    """A measured `state` (d,) beside its band, both relative to the setpoint."""

    state: Array
    mean: Array
    below: Array
    above: Array
    weights: Array


class Segment:
    """From a measured `start` (d,), under a setpoint whose `offset` is a whole state (d,).

    Once the setpoint has moved, each state is forgiven its `restart_error` (d,).
    """

    def __init__(
        self, predictor: BandPredictor, start: Array, offset: Array, restart_error: Array
    ) -> None:
        self._predictor, self._restart_error = predictor, restart_error
        self._is_calibrated = bool(predictor.starts.contains((start - offset)[None])[0])
        self._weights = np.zeros((len(predictor.times), len(start)))
        self._moved = False
        self._rows: list[_Row] = []
        self._expect(start, offset)

    def _expect(self, state: Array, offset: Array) -> None:
        """Begin the mean again, at a `state` (d,) and relative to this setpoint."""
        curves, weights = self._predictor.curves((state - offset)[None])
        self._curves = [np.broadcast_to(part, weights.shape)[0] for part in curves]
        self._weights = np.maximum(self._weights, weights[0])
        self._offset, self._age = offset, 0

    @property
    def share(self) -> float:
        """How much of the horizon has been seen."""
        return len(self._rows) / (len(self._predictor.times) - 1)

    def follow(self, offset: Array) -> bool:
        """Take the next period's setpoint. False if that must begin another stretch."""
        if np.array_equal(offset, self._offset):
            return True
        expected = self._curves[0][self._age] + self._offset
        is_inside = self._predictor.starts.contains((expected - offset)[None])[0]
        if not (self._is_calibrated and is_inside) or (self.share >= _LONG and not self._moved):
            return False
        self._expect(expected, offset)
        self._moved = True
        return True

    def add(self, state: Array) -> None:
        """Take the measured `state` (d,) at the end of that period."""
        self._age += 1
        mean, below, above = (part[self._age] for part in self._curves)
        weights = self._weights[len(self._rows) + 1]
        forgiven = self._moved * self._restart_error
        self._rows.append(
            _Row(state - self._offset, mean, below + forgiven, above + forgiven, weights)
        )

    def scores(self, allowance: Array) -> tuple[float, float]:
        """The score with each state forgiven an `allowance` (d,), and without. NaN if untested."""
        if not self._is_calibrated:
            return np.nan, np.nan
        black_box = self._predictor.black_box
        states, means, below, above, weights = map(np.array, zip(*self._rows, strict=True))
        excess = Curves(means, below, above).excess(black_box.difference(states, means))
        if len(self._predictor.failure_states):  # no band speaks of what follows a failure
            excess[np.logical_or.accumulate(black_box.has_failed(states))] = 0
        least, score = (((excess - slack) / weights).max(initial=0) for slack in (allowance, 0))
        return float(least), float(score)


def restart_error(predictor: BandPredictor) -> Array:
    """How far (d,) the model may stray from its own mean, if it starts again at every step."""
    black_box = predictor.black_box
    if not black_box.spec.setpoint:
        return np.zeros(len(black_box.spec.state))
    states = predictor.starts.sample(_TRIAL_STARTS, np.random.default_rng(0))
    means = predictor.curves(states)[0].mean
    going = failure_rows(black_box, means, np.zeros_like(means[:, 1:])) == means.shape[1]
    one_step = replace(predictor.model, times=predictor.times[:2])  # type: ignore[type-var]
    errors = np.zeros_like(states)
    for mean in means.swapaxes(0, 1)[1:]:
        going &= predictor.starts.contains(states)
        states = states + one_step(predictor.scaling(states)).mean[:, 1] * predictor.scaling.unit
        states[~going] = mean[~going]
        errors = np.maximum(errors, np.abs(states - mean))
    return _SAFETY * np.quantile(errors, _TRIAL_QUANTILE, axis=0) + _FLOOR * predictor.scaling.unit
