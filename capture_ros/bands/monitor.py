"""Keeping bands true while the robot runs."""

from dataclasses import replace
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array, checked
from capture_ros.bands.checker import Checker
from capture_ros.bands.predictor import BandPredictor
from capture_ros.bands.segment import Segment, restart_error
from capture_ros.conformal import Monitor, Reference
from capture_ros.trajectories.setpoints import as_state

_NOISE_SHARE = 0.02  # of alpha: how often the sensor's noise alone may look like a miss


class BandMonitor:
    """Scores each segment of motion, up to the horizon, against the band from its start.

    Args:
        predictor: The fitted bands.
        adapt: Whether to widen them after an alarm.

    Attributes:
        checker: The one to check with. It is replaced whenever the bands change.
        monitor: The alarm, the running coverage and the factor in force.
    """

    def __init__(self, predictor: BandPredictor, adapt: bool = True) -> None:
        self.checker = Checker(predictor)
        reference = Reference([len(predictor.scores.of(0))])  # every group has a score of each run
        self.monitor = Monitor(predictor.alpha, 1, 1, adapt, references=[reference])
        self._spec = predictor.black_box.spec
        self._restart_error = restart_error(predictor)
        self._segment: Segment | None = None
        self._last_state: Array | None = None

    def set_alpha(self, alpha: float) -> None:
        """Change the miscoverage rate to `alpha`. Raises InputError unless it is within (0, 1)."""
        self._use(self.checker.predictor.at_alpha(alpha))
        self.monitor.set_alpha(alpha)

    def begin(self, state: ArrayLike) -> None:
        """Start a run at a measured `state` (d,): the first, or one after a reset or a gap."""
        self.observe((), state, follows=False)

    def observe(self, setpoint: ArrayLike, state: ArrayLike, follows: bool = True) -> None:
        """Take one period of motion.

        Args:
            setpoint: The one in force during the period, as `Checker.check` takes it.
            state: The measured state (d,) that it led to, as it is and not relative to that.
            follows: Whether that came one period after the last state. If not, it begins a run.

        Raises:
            InputError: Either has the wrong length, or a value that is not finite.
        """
        offset = as_state(self._spec, setpoint)
        previous = self._last_state
        self._last_state = state = checked(state, self._spec.state, "state").copy()
        if previous is None or not follows:
            self._end_segment()
            return
        if self._segment and not self._segment.follow(offset):
            self._end_segment()
        if not self._segment:
            self._segment = Segment(self.checker.predictor, previous, offset, self._restart_error)
        self._segment.add(state)
        if self._segment.share == 1:
            self._end_segment()

    def _end_segment(self) -> None:
        """Score it. The alarm allows for the sensor's noise, and the widening does not."""
        segment = self._segment
        self._segment = None
        if not segment:
            return
        predictor = self.checker.predictor
        readings = len(predictor.times) * len(self._spec.state)
        sigmas = -NormalDist().inv_cdf(_NOISE_SHARE * predictor.alpha / (2 * readings))
        scores = segment.scores(sigmas * self._spec.noise_levels)
        p_value, ratio = predictor.p_value_and_ratio(*scores)
        self.monitor.observe([p_value], np.array([0]), np.array([ratio]), segment.share)
        if self.monitor.adapting:
            self._use(predictor)

    def _use(self, predictor: BandPredictor) -> None:
        if self.monitor.adapting:
            predictor = replace(predictor, widening=self.monitor.factors.item())
        self.checker = Checker(predictor)
