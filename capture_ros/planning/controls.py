"""What the planner samples, and how that becomes actions. Sequences are (T, m, n)."""

import copy

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array, kernel
from capture_ros.errors import InputError


class Controls:
    """Samples the actions themselves, within `lower` and `upper`: (m,), or one number for all."""

    def __init__(self, lower: ArrayLike, upper: ArrayLike) -> None:
        complaint = f"control limits must be finite, alike and in order, not {lower!s}, {upper!s}"
        try:
            sides = np.array(np.broadcast_arrays(np.atleast_1d(lower), upper), np.float32)
        except (TypeError, ValueError) as error:
            raise InputError(complaint) from error
        if not (sides.ndim == 2 and np.isfinite(sides).all() and (sides[0] <= sides[1]).all()):
            raise InputError(complaint)
        self.lower, self.upper = sides
        self._shared = np.ndim(lower) == np.ndim(upper) == 0

    def for_actions(self, names: tuple[str, ...]) -> "Controls":
        """These controls, with limits for each of the actions. Raises InputError if they differ."""
        if len(self.lower) == len(names):
            return self
        if not self._shared:
            raise InputError(
                f"the controls have {len(self.lower)} limits; give {len(names)}: {list(names)}"
            )
        each = copy.copy(self)
        each.lower, each.upper = self.lower.repeat(len(names)), self.upper.repeat(len(names))
        return each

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
        self._indices, self._rate, self._period = np.atleast_1d(indices), rate, period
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
