"""The cost of passing close to obstacles."""

import numpy as np

from capture_ros.arrays import Array, kernel
from capture_ros.planning.problem import Rollouts
from capture_ros.planning.terms import options


class ObstacleCost:
    """The square of the share of a margin that the mean path gives up, as a mean over the steps.

    It is measured from the nearest hazard: the task's `obstacles` and `limits`, the problem's own,
    and the world of the call. The planner keeps its regions clear of those with or without this
    term, which asks for more room where there is some.

    Args:
        weight: Multiplies the cost.
        margin: The clearance beyond which there is no cost, in the units of the configuration.

    Raises:
        InputError: A number is out of range.
    """

    def __init__(self, weight: float = 1.0, margin: float = 0.3) -> None:
        self._weight = options.number(weight, "weight", 0)
        self._margin = options.positive(margin, "margin")

    def __call__(self, rollouts: Rollouts) -> Array:
        """The cost (n,) of each of the `rollouts`; zero if there are no hazards."""
        return _mean_square_shortfalls(rollouts.clearance, self._margin, self._weight)


@kernel
def _mean_square_shortfalls(clearance: Array, margin: float, weight: float) -> Array:
    totals = np.zeros(clearance.shape[1], np.float32)
    inverse_margin = np.float32(1 / margin)
    for step in range(len(clearance)):
        for i in range(len(totals)):
            shortfall = max(np.float32(1) - clearance[step, i] * inverse_margin, np.float32(0))
            totals[i] += shortfall * shortfall
    totals *= np.float32(weight / len(clearance))
    return totals
