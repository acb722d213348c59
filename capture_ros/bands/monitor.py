"""Keeping bands true while the robot runs."""

from dataclasses import replace
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array, checked
from capture_ros.bands.checker import Checker
from capture_ros.bands.predictor import BandPredictor
from capture_ros.conformal import Monitor

_NOISE_SHARE = 0.02  # of alpha: how often the sensor's noise alone may look like a miss


class BandMonitor:
    """Scores each stretch under one setpoint, up to the horizon, against the band from its start.

    `checker` is the one to use, and widens after an alarm.
    """

    def __init__(self, predictor: BandPredictor, adapt: bool = True) -> None:
        self.checker, self.monitor = Checker(predictor), Monitor(predictor.alpha, 1, 1, adapt)
        self._stretch: list[Array] = []
        self._offset = self.checker.offset(())

    def aim_at(self, alpha: float) -> None:
        """Change the miscoverage rate."""
        self.checker = Checker(self.checker.predictor.at_alpha(alpha))
        self.monitor.aim_at(alpha)

    def begin(self, state: ArrayLike) -> None:
        """Start a run at a measured `state` (d,): the first, or one after a reset or a gap."""
        self.observe((), state, follows=False)

    def observe(self, setpoint: ArrayLike, state: ArrayLike, follows: bool = True) -> None:
        """Take the `setpoint` of one period, and the measured `state` (d,) that it led to.

        Unless that `follows` the last state, it begins a run.
        """
        predictor, offset = self.checker.predictor, self.checker.offset(setpoint)
        now = checked(state, predictor.box.spec.state, "state")
        if not (follows and np.array_equal(offset, self._offset)):
            self._close()
        if not follows:
            self._stretch = []
        self._offset = offset
        self._stretch.append(now)
        if len(self._stretch) == len(predictor.times):
            self._close()

    def _close(self) -> None:
        """The alarm gives the sensor's noise the benefit of the doubt. The widening does not."""
        predictor, stretch = self.checker.predictor, self._stretch
        self._stretch, spec = stretch[-1:], predictor.box.spec
        if len(stretch) < 2:
            return
        samples = len(predictor.times) * len(spec.state)
        sigmas = -NormalDist().inv_cdf(_NOISE_SHARE * predictor.alpha / (2 * samples))
        judged = predictor.judge(np.array(stretch) - self._offset, sigmas * spec.noise_levels)
        share = (len(stretch) - 1) / (len(predictor.times) - 1)
        self.monitor.observe(judged[:1], np.zeros(1, np.int64), np.array(judged[1:]), share)
        if self.monitor.adapting:
            self.checker = Checker(replace(predictor, widening=self.monitor.factors.item()))
