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

_LONG_ENOUGH = 0.5  # of the horizon, after which a new setpoint begins a new stretch
_TRIAL_STARTS, _TRIAL_QUANTILE, _SAFETY = 64, 0.9, 2.0


class Stretch:
    """From a measured `start` (d,), under a setpoint whose `offset` is a whole state (d,).

    Once the setpoint has moved, each state is forgiven its `restart_error` (d,).
    """

    def __init__(
        self, predictor: BandPredictor, start: Array, offset: Array, restart_error: Array
    ) -> None:
        self._predictor, self._restart_error = predictor, restart_error
        self._offset, self._age = offset, 0
        self._is_calibrated = bool(predictor.starts.contains((start - offset)[None])[0])
        curves, weights = predictor.curves((start - offset)[None])
        self._mean, self._weights = curves.change[0] + offset, weights[0]
        self._below, self._above = (np.broadcast_to(one, weights.shape)[0] for one in curves[1:])
        self._moved = False
        self._rows: list[tuple[Array, Array, Array, bool]] = []

    @property
    def share(self) -> float:
        """How much of the horizon has been seen."""
        return len(self._rows) / (len(self._predictor.times) - 1)

    def follow(self, offset: Array) -> bool:
        """Take the next period's setpoint. False if that must begin another stretch."""
        if np.array_equal(offset, self._offset):
            return True
        start = (self._mean[self._age] - offset)[None]
        is_calibrated = self._is_calibrated and self._predictor.starts.contains(start)[0]
        if not is_calibrated or (self.share >= _LONG_ENOUGH and not self._moved):
            return False
        curves, weights = self._predictor.curves(start)
        self._mean, self._weights = curves.change[0] + offset, np.maximum(self._weights, weights[0])
        self._offset, self._age, self._moved = offset, 0, True
        return True

    def add(self, state: Array) -> None:
        """Take the measured `state` (d,) at the end of that period."""
        self._age += 1
        weights = self._weights[len(self._rows) + 1]
        self._rows.append(
            (state - self._offset, self._mean[self._age] - self._offset, weights, self._moved)
        )

    def scores(self, allowance: Array) -> tuple[float, float]:
        """The score with each state forgiven an `allowance` (d,), and without. NaN if untested."""
        if not self._is_calibrated:
            return np.nan, np.nan
        box, rows = self._predictor.box, slice(1, len(self._rows) + 1)
        states, means, weights, moved = map(np.array, zip(*self._rows, strict=True))
        quantiles = Curves(means, self._below[rows], self._above[rows])
        excess = quantiles.excess(box.difference(states, means))
        excess -= moved[:, None] * self._restart_error
        if len(self._predictor.stops):  # no band speaks of what follows a failure
            excess[np.logical_or.accumulate(box.has_failed(states))] = 0
        least, score = (((excess - slack) / weights).max(initial=0) for slack in (allowance, 0))
        return float(least), float(score)


def restart_error(predictor: BandPredictor) -> Array:
    """How far (d,) the model may stray from its own mean, if it starts again at every step."""
    box = predictor.box
    if not box.spec.setpoint:
        return np.zeros(len(box.spec.state))
    states = predictor.starts.sample(_TRIAL_STARTS, np.random.default_rng(0))
    means = predictor.curves(states)[0].change
    going = failure_rows(box, means, np.zeros_like(means[:, 1:])) == means.shape[1]
    one_step = replace(predictor.model, times=predictor.times[:2])  # type: ignore[type-var]
    errors = np.zeros_like(states)
    for mean in means.swapaxes(0, 1)[1:]:
        going &= predictor.starts.contains(states)
        states = states + one_step(predictor.scaling(states)).change[:, 1] * predictor.scaling.unit
        states[~going] = mean[~going]
        errors = np.maximum(errors, np.abs(states - mean))
    return _SAFETY * np.quantile(errors, _TRIAL_QUANTILE, axis=0)
