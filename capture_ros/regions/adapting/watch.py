"""Watching for a change of dead time, which the regions' coverage is slow to show."""

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.regions.adapting.steps import Step
from capture_ros.regions.dead_time import longest_dead_time
from capture_ros.regions.forecast import Forecast
from capture_ros.regions.identification import ModelFit
from capture_ros.regions.model import Inputs
from capture_ros.regions.system import System

_MEMORY = 50  # steps, over which each state's usual error is taken
_MOST = 2.0  # evidence from one state in one step
_ALLOWANCE = 0.5  # of evidence in each step, so that a slight advantage never adds up
_ENOUGH = 6.0


class DeadTimeWatch:
    """Predicts each step under every dead time, and sums the evidence for each other one.

    The sums are CUSUMs. The evidence is the logarithm of the ratio of two errors, each with the
    usual error added, so that a state in which the dead time does not show counts for nothing.

    Args:
        system: The robot.
        fit: The fit of its model that is in use.

    Attributes:
        memory: How many steps `observe` needs.
    """

    def __init__(self, system: System, fit: ModelFit) -> None:
        self._system = fit.prompt(system)
        self._in_use = fit.dead_time
        self._axes = system.spec.sensor_axes
        self._rng = np.random.default_rng(0)
        candidates = longest_dead_time(system.spec.period) + 1
        self.memory = candidates + 1
        self._evidence = np.zeros(candidates)
        self._ages = np.zeros(candidates, np.int64)
        self._usual = np.zeros(len(self._axes))
        self._count = 0

    def observe(self, steps: list[Step]) -> int:
        """Score the last of `memory` consecutive `steps`.

        Returns:
            How many steps ago the dead time seems to have changed; 0 if it does not.
        """
        errors = self._errors(steps)
        in_use = errors[:, self._in_use]
        self._count += 1
        self._usual += (in_use - self._usual) / min(self._count, _MEMORY)
        padded = errors + self._usual[:, None] + 1e-30
        ratios = np.log(padded[:, self._in_use, None] / padded).clip(-_MOST, _MOST)
        self._evidence = np.fmax(self._evidence + ratios.sum(axis=0) - _ALLOWANCE, 0)
        self._ages = (self._ages + 1) * (self._evidence > 0)
        if self._evidence.max() < _ENOUGH:
            return 0
        age = int(self._ages[self._evidence.argmax()])
        self._evidence[:] = self._ages[:] = 0
        return age

    def _errors(self, steps: list[Step]) -> Array:
        """The size of each measured state's error, under each dead time: (k, dead times)."""
        system = self._system
        commands = np.array([step.action for step in steps[::-1]]).T
        starts = np.tile(steps[-2].filtered[:, None], len(steps) - 1)
        inputs = Inputs(starts, commands[None, :, :-1], commands[:, 1:])
        forecast = Forecast.run(system, inputs, system.spec.regions.particles, 1, self._rng)
        errors = wrap(forecast.path[1] - steps[-1].measured[:, None], system.is_angle[:, None])
        return np.nan_to_num(np.abs(errors[self._axes]))
