"""Watching for a change of dead time, which the regions' coverage is slow to show."""

from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.regions.adapting.steps import Step
from capture_ros.regions.dead_time import longest_dead_time
from capture_ros.regions.forecast import Forecast
from capture_ros.regions.model import Inputs
from capture_ros.regions.predictor import RegionPredictor

_MEMORY = 50  # steps, over which each state's usual error is taken
_MOST = 2.0  # evidence from one state in one step
_ALLOWANCE = 0.5  # of evidence in each step, so that a slight advantage never adds up
_ENOUGH = 6.0
_BRIEF = 3.0  # steps for which errors may last, with no more than that needed
_MIN_GAINS = 3  # steps that add evidence, as an unmodelled lag gives much of it in one


class Change(NamedTuple):
    """The `dead_time` that the robot now seems to have, since so many `steps` ago."""

    dead_time: int
    steps: int


class DeadTimeWatch:
    """Predicts each step under every dead time, and sums the evidence for each other one.

    The sums are CUSUMs. The evidence is the logarithm of the ratio of two errors, each with the
    usual error added, so that a state in which the dead time does not show counts for nothing.

    Args:
        predictor: The regions in use. The longer their errors last, the more evidence it takes, as
            a model that is crude in other ways is often better for a while under another dead time.

    Attributes:
        memory: How many steps `observe` needs.
    """

    def __init__(self, predictor: RegionPredictor) -> None:
        system, fit = predictor.system, predictor.fit
        lasting = predictor.with_history.calibration.dependence[0].correlation_time
        self._enough = _ENOUGH * max(lasting / _BRIEF, 1)
        self._system = fit.prompt(system)
        self._in_use = fit.dead_time
        self._axes = system.spec.sensor_axes
        self._rng = np.random.default_rng(0)
        candidates = longest_dead_time(system.spec.period) + 1
        self.memory = candidates + 1
        self._evidence = np.zeros(candidates)
        self._ages, self._gains = np.zeros((2, candidates), np.int64)
        self._usual = np.zeros(len(self._axes))
        self._count = 0

    def observe(self, steps: list[Step]) -> Change | None:
        """Score the last of `memory` consecutive `steps`, and return any change that it settles."""
        errors = self._errors(steps)
        in_use = errors[:, self._in_use]
        self._count += 1
        self._usual += (in_use - self._usual) / min(self._count, _MEMORY)
        padded = errors + self._usual[:, None] + 1e-30
        ratios = np.log(padded[:, self._in_use, None] / padded).clip(-_MOST, _MOST)
        gains = ratios.sum(axis=0) - _ALLOWANCE
        self._evidence = np.fmax(self._evidence + gains, 0)
        self._ages = (self._ages + 1) * (self._evidence > 0)
        self._gains = (self._gains + (gains > 0)) * (self._evidence > 0)
        best = int(self._evidence.argmax())
        if self._evidence[best] < self._enough or self._gains[best] < _MIN_GAINS:
            return None
        change = Change(best, int(self._ages[best]))
        self._evidence[:] = self._ages[:] = self._gains[:] = 0
        return change

    def _errors(self, steps: list[Step]) -> Array:
        """The size of each measured state's error, under each dead time: (k, dead times)."""
        system = self._system
        commands = np.array([step.action for step in steps[::-1]]).T
        starts = np.tile(steps[-2].filtered[:, None], len(steps) - 1)
        inputs = Inputs(starts, commands[None, :, :-1], commands[:, 1:])
        forecast = Forecast.run(system, inputs, system.spec.regions.particles, 1, self._rng)
        errors = wrap(forecast.path[1] - steps[-1].measured[:, None], system.is_angle[:, None])
        return np.nan_to_num(np.abs(errors[self._axes]))
