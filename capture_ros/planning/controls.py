"""What the planner samples, and how that becomes actions. Sequences are (T, m, n)."""

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array, kernel
from capture_ros.errors import InputError


class Controls:
    """Samples the actions themselves, within `lower` and `upper` (m,)."""

    def __init__(self, lower: ArrayLike, upper: ArrayLike) -> None:
        self.lower, self.upper = (np.asarray(side, dtype=np.float32) for side in (lower, upper))
        if not (np.isfinite([self.lower, self.upper]).all() and (self.lower <= self.upper).all()):
            raise InputError(
                f"control limits must be finite and in order, not {self.lower}, {self.upper}"
            )

    @property
    def rest(self) -> Array:
        """The control (m,) that is safe to hold when there is no plan."""
        return np.clip(0, self.lower, self.upper)

    def actions(self, state: Array, controls: Array) -> Array:
        """The actions that carry out `controls` from `state`."""
        return controls

    def brake(self, state: Array, steps: int) -> Array:
        """A sequence (T, m) that should bring the robot to a stop. It is always sampled."""
        return np.tile(self.rest, (steps, 1))

    def correct(self, error: Array, steps: int) -> Array:
        """A change (T, m) to the last plan that should undo the state's `error` (d,) from it."""
        return np.zeros((steps, len(self.lower)))

    def safe_action(self, state: Array) -> Array:
        """The action (m,) for the rest control."""
        return self.actions(state, self.rest[None, :, None].copy())[0, :, 0].astype(np.float64)


class RateTargets(Controls):
    """Samples targets for the states at `indices`, where the actions are those states' rates.

    Noise on a rate mostly cancels itself, and explores little. Noise on a target does not.
    """

    def __init__(self, indices: ArrayLike, limit: float, rate: float, period: float) -> None:
        self._indices, self._rate, self._period = np.asarray(indices), rate, period
        super().__init__(*np.outer([-limit, limit], np.ones(len(self._indices))))

    def actions(self, state: Array, controls: Array) -> Array:
        """The rates that reach each target as soon as the rate limit allows."""
        return _chase(state[self._indices].astype(np.float32), controls, self._rate, self._period)


@kernel
def _chase(start: Array, targets: Array, rate: float, period: float) -> Array:
    steps, size, samples = targets.shape
    rates, most, dt = np.empty_like(targets), np.float32(rate), np.float32(period)
    for axis in range(size):
        value = np.full(samples, start[axis])
        for step in range(steps):
            for i in range(samples):
                speed = min(max((targets[step, axis, i] - value[i]) / dt, -most), most)
                rates[step, axis, i] = speed
                value[i] += speed * dt
    return rates
