"""Costs of where the mean path goes: a goal, and soft limits."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.files.signals import Signals
from capture_ros.planning.problem import Rollouts
from capture_ros.planning.terms import options
from capture_ros.planning.terms.norms import box_table, path_distances
from capture_ros.planning.terms.options import Scale


class GoalCost:
    """The mean path's distance from a goal, over the states that the goal names. Angles wrap.

    Args:
        spec: The task's, which has the names.
        at: The goal's value of some states, by name, in the state's frame.
        weight: Multiplies the cost.
        scale: How much of each state counts as a distance of 1.
        running: The weight of the mean distance over the steps.
        final: The weight of the distance at the horizon.
        tolerance: The scaled distance within which a robot has arrived.

    Raises:
        InputError: A name is not a state's, or a number is out of range.
    """

    def __init__(
        self,
        spec: Signals,
        at: Mapping[str, float],
        weight: float = 1.0,
        scale: Scale = 1.0,
        running: float = 1.0,
        final: float = 0.0,
        tolerance: float = 0.1,
    ) -> None:
        self.at = options.numbers_by_name(at, spec.state, "at")
        self.tolerance = options.positive(tolerance, "tolerance")
        weight = options.number(weight, "weight", 0)
        self._running = weight * options.number(running, "running", 0)
        self._final = weight * options.number(final, "final", 0)
        axes = spec.axes(self.at)
        inverse_scales = options.inverse_scales(scale, spec.state)[axes]
        self._box = box_table(axes, list(self.at.values()), inverse_scales, spec.is_angle[axes])

    def __call__(self, rollouts: Rollouts) -> Array:
        """The cost (n,) of each of the `rollouts`."""
        return path_distances(rollouts.forecast.path, self._box, self._running, self._final)

    def remaining(self, state: Array) -> float:
        """The scaled distance of a `state` (d,) from the goal."""
        standing = np.array([state, state], np.float64)[:, :, None]
        return float(path_distances(standing, self._box, 0.0, 1.0)[0])


class LimitsCost:
    """The mean distance by which the mean path is outside some limits, on any of the states.

    They are soft: a plan may trade them against other costs, and `safe` says nothing of them.

    Args:
        spec: The task's, which has the names.
        within: The lower and upper limit of some states, by name. Either may be infinite. An
            angle's are the arc from the lower to the upper, which may pass ±π.
        weight: Multiplies the cost.
        scale: How much of each state counts as a distance of 1.

    Raises:
        InputError: A name is not a state's, limits are out of order, or a number is out of range.
    """

    def __init__(
        self,
        spec: Signals,
        within: Mapping[str, tuple[float, float]],
        weight: float = 10.0,
        scale: Scale = 1.0,
    ) -> None:
        within = options.by_name(within, spec.state, "within")
        self._weight = options.number(weight, "weight", 0)
        axes = spec.axes(within)
        spans = [_span(sides, name, name in spec.angles) for name, sides in within.items()]
        origins, below, above = np.transpose(spans)
        inverse_scales = options.inverse_scales(scale, spec.state)[axes]
        self._box = box_table(axes, origins, inverse_scales, spec.is_angle[axes], below, above)

    def __call__(self, rollouts: Rollouts) -> Array:
        """The cost (n,) of each of the `rollouts`."""
        return path_distances(rollouts.forecast.path, self._box, self._weight, 0.0)


def _span(sides: Any, name: str, is_angle: bool) -> tuple[float, float, float]:
    """A point within two limits, and how far they are below and above it."""
    try:
        lower, upper = np.array(sides, np.float64).reshape(2).tolist()
    except (TypeError, ValueError, OverflowError):
        lower = upper = math.nan
    if not (lower <= upper and lower < math.inf and upper > -math.inf):
        raise InputError(f"within.{name}: is {sides!r}; give [lower, upper]")
    if is_angle:
        lower = -math.pi if math.isinf(lower) else lower
        upper = math.pi if math.isinf(upper) else upper
        lower = min(lower, upper)
    origin = (lower + upper) / 2 if is_angle else min(max(0.0, lower), upper)
    return origin, origin - lower, upper - origin
