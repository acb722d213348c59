"""Costs of the actions: their size, and their changes."""

from collections.abc import Mapping

import numpy as np

from capture_ros.arrays import Array, kernel
from capture_ros.files.signals import Signals
from capture_ros.planning.problem import Rollouts
from capture_ros.planning.terms import options
from capture_ros.planning.terms.norms import box_table, mean_squares
from capture_ros.planning.terms.options import Scale


class EffortCost:
    """The squared size of the scaled action, as a mean over the steps.

    Args:
        spec: The task's, which has the names.
        weight: Multiplies the cost.
        scale: How much of each action counts as 1.
        about: The action that costs nothing, such as a hover's thrust, by name. For a name that
            is left out, it is the task's `stop`, or else zero.

    Raises:
        InputError: A name is not an action's, or a number is out of range.
    """

    def __init__(
        self,
        spec: Signals,
        weight: float = 0.05,
        scale: Scale = 1.0,
        about: Mapping[str, float] | None = None,
    ) -> None:
        self._weight = options.number(weight, "weight", 0)
        free = dict(spec.stop)
        if about is not None:
            free |= options.numbers_by_name(about, spec.action, "about")
        origins = [free.get(name, 0.0) for name in spec.action]
        inverse_scales = options.inverse_scales(scale, spec.action)
        self._box = box_table(np.arange(len(origins)), origins, inverse_scales)

    def __call__(self, rollouts: Rollouts) -> Array:
        """The cost (n,) of each of the `rollouts`."""
        return mean_squares(rollouts.forecast.actions, self._box, self._weight)


class SmoothnessCost:
    """The squared change in the scaled action, as a mean over the steps.

    The first change is from the action that was last applied.

    Args:
        spec: The task's, which has the names.
        weight: Multiplies the cost.
        scale: How much of a change in each action counts as 1.

    Raises:
        InputError: A name is not an action's, or a number is out of range.
    """

    def __init__(self, spec: Signals, weight: float = 0.1, scale: Scale = 1.0) -> None:
        weight = options.number(weight, "weight", 0)
        self._weights = weight * options.inverse_scales(scale, spec.action) ** 2

    def __call__(self, rollouts: Rollouts) -> Array:
        """The cost (n,) of each of the `rollouts`."""
        return _mean_square_changes(rollouts.forecast.actions, rollouts.last_action, self._weights)


@kernel
def _mean_square_changes(actions: Array, last_action: Array, weights: Array) -> Array:
    steps, size, samples = actions.shape
    totals = np.zeros(samples, np.float32)
    for axis in range(size):
        weight = np.float32(weights[axis] / steps)
        last = actions.dtype.type(last_action[axis])
        for i in range(samples):
            change = np.float32(actions[0, axis, i] - last)
            totals[i] += weight * change * change
        for step in range(1, steps):
            for i in range(samples):
                change = np.float32(actions[step, axis, i] - actions[step - 1, axis, i])
                totals[i] += weight * change * change
    return totals
