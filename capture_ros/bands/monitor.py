"""Keeping bands true while the robot runs."""

from dataclasses import replace
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array, checked
from capture_ros.bands.checker import Checker
from capture_ros.bands.predictor import BandPredictor
from capture_ros.bands.segment import Segment, restart_error
from capture_ros.conformal import Monitor
from capture_ros.trajectories.setpoints import as_state

_NOISE_SHARE = 0.02  # of alpha: how often the sensor's noise alone may look like a miss


class BandMonitor:
    """Scores each stretch of motion, up to the horizon, against the band from its start.

    `checker` is the one to use, and widens after an alarm.
    """

    def __init__(self, predictor: BandPredictor, adapt: bool = True) -> None:
        self.checker, self.monitor = Checker(predictor), Monitor(predictor.alpha, 1, 1, adapt)
        self._restart_error = restart_error(predictor)
        self._stretch: Segment | None = None
        self._last: Array | None = None

    def set_alpha(self, alpha: float) -> None:
        """Change the miscoverage rate."""
        self._use(self.checker.predictor.at_alpha(alpha))
        self.monitor.set_alpha(alpha)

    def begin(self, state: ArrayLike) -> None:
        """Start a run at a measured `state` (d,): the first, or one after a reset or a gap."""
        self.observe((), state, follows=False)

    def observe(self, setpoint: ArrayLike, state: ArrayLike, follows: bool = True) -> None:
        """Take the `setpoint` of one period, and the measured `state` (d,) that it led to.

        Unless that `follows` the last state, it begins a run.
        """
        offset = as_state(self.checker.predictor.black_box.spec, setpoint)
        now = checked(state, self.checker.predictor.black_box.spec.state, "state").copy()
        before, self._last = self._last, now
        if before is None or not follows:
            self._close()
            return
        if self._stretch and not self._stretch.follow(offset):
            self._close()
        if not self._stretch:
            self._stretch = Segment(self.checker.predictor, before, offset, self._restart_error)
        self._stretch.add(now)
        if self._stretch.share == 1:
            self._close()

    def _close(self) -> None:
        """The alarm gives the sensor's noise the benefit of the doubt. The widening does not."""
        stretch, self._stretch = self._stretch, None
        if not stretch:
            return
        predictor = self.checker.predictor
        samples = len(predictor.times) * len(predictor.black_box.spec.state)
        sigmas = -NormalDist().inv_cdf(_NOISE_SHARE * predictor.alpha / (2 * samples))
        p_value, ratio = predictor.judge(
            *stretch.scores(sigmas * predictor.black_box.spec.noise_levels)
        )
        self.monitor.observe([p_value], np.zeros(1, np.int64), np.array([ratio]), stretch.share)
        if self.monitor.adapting:
            self._use(predictor)

    def _use(self, predictor: BandPredictor) -> None:
        if self.monitor.adapting:
            predictor = replace(predictor, widening=self.monitor.factors.item())
        self.checker = Checker(predictor)
