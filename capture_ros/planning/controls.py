"""What the planner samples, and how that becomes actions.

Shapes: T steps, m actions, n samples and d states.
"""

import copy

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array, kernel
from capture_ros.errors import InputError


class Controls:
    """Samples the actions themselves, within `lower` and `upper`: (m,), or one number for all.

    Raises:
        InputError: The limits are not finite, differ in length, or are out of order.
    """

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
        """These controls, with limits for each action in `names`.

        Raises:
            InputError: They have a list of limits, of another length.
        """
        if len(self.lower) == len(names):
            return self
        if not self._shared:
            raise InputError(
                f"the controls have {len(self.lower)} limits; give {len(names)}: {list(names)}"
            )
        expanded = copy.copy(self)
        expanded.lower = self.lower.repeat(len(names))
        expanded.upper = self.upper.repeat(len(names))
        return expanded

    @property
    def rest(self) -> Array:
        """The control (m,) that is safe to hold when there is no plan."""
        return np.minimum(np.maximum(self.lower, 0), self.upper)

    def actions(self, state: Array, controls: Array) -> Array:
        """The actions (T, m, n) that carry out `controls` (T, m, n) from `state` (d,)."""
        return controls

    def brake(self, state: Array, steps: int) -> Array:
        """Controls (`steps`, m) that should stop the robot from `state` (d,); always sampled."""
        return self.rest[None].repeat(steps, 0)

    def correct(self, error: Array, steps: int) -> Array:
        """A change (`steps`, m) to the last plan that should undo the state's `error` (d,)."""
        return np.zeros((steps, len(self.lower)))


class RateTargets(Controls):
    """Samples targets for the states at `indices`, where the actions are those states' rates.

    Noise on a rate mostly cancels itself, and explores little. Noise on a target does not.

    Args:
        indices: Where the states (m,) stand in the state.
        limit: The largest magnitude of a target.
        rate: The largest magnitude of an action, per second.
        period: A step's length in seconds.
    """

    def __init__(self, indices: ArrayLike, limit: float, rate: float, period: float) -> None:
        self._indices = np.atleast_1d(indices)
        self._rate = rate
        self._period = period
        super().__init__(*np.outer([-limit, limit], np.ones(len(self._indices))))

    def actions(self, state: Array, controls: Array) -> Array:
        """The rates (T, m, n) that reach the targets in `controls` soonest from `state` (d,)."""
        return _rates_to_targets(
            state[self._indices].astype(np.float32), controls, self._rate, self._period
        )


@kernel
def _rates_to_targets(start: Array, targets: Array, rate: float, period: float) -> Array:
    steps, size, samples = targets.shape
    rates = np.empty_like(targets)
    max_rate = np.float32(rate)
    dt = np.float32(period)
    for axis in range(size):
        value = np.full(samples, start[axis])
        for step in range(steps):
            for i in range(samples):
                speed = min(max((targets[step, axis, i] - value[i]) / dt, -max_rate), max_rate)
                rates[step, axis, i] = speed
                value[i] += speed * dt
    return rates
