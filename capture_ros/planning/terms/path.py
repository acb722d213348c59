"""The cost of following a polyline."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array, checked, wrap
from capture_ros.errors import InputError
from capture_ros.files.signals import Signals
from capture_ros.planning.problem import Rollouts
from capture_ros.planning.terms import options
from capture_ros.planning.terms.options import Scale
from capture_ros.planning.terms.polyline import locate, polyline_costs, segment_table


class PathCost:
    """The mean path's distance from a polyline, less its progress along it, as means over steps.

    A plan starts from the polyline's nearest point, so one that crosses itself must be given in
    parts. One that ends where it began is a lap, which is followed for ever.

    Args:
        spec: The task's, which has the names.
        points: (P, k). At least two, in order, in the state's frame. An angle turns the short way
            from each to the next.
        over: The k state names that a point gives.
        weight: Multiplies the cost.
        scale: How much of each state counts as a distance of 1.
        progress: How much distance from the polyline a unit of progress is worth. More cuts
            corners, and less may stop at them.
        tolerance: The scaled distance from the end within which a robot has arrived.

    Raises:
        InputError: A name is not a state's, the points do not suit the names, or a number is out
            of range.
    """

    def __init__(
        self,
        spec: Signals,
        points: ArrayLike,
        over: Sequence[str],
        weight: float = 2.0,
        scale: Scale = 1.0,
        progress: float = 1.0,
        tolerance: float = 0.1,
    ) -> None:
        if not (isinstance(over, list | tuple) and len(over) == len({*map(str, over)}) > 0):
            raise InputError(f"over: is {over!r}; list the states that a point gives, once each")
        options.require_names(over, spec.state, "over")
        self.tolerance = options.positive(tolerance, "tolerance")
        self._weight = options.number(weight, "weight", 0)
        self._progress = options.number(progress, "progress", 0)
        axes = spec.axes(over)
        is_angle = spec.is_angle[axes]
        inverse_scales = options.inverse_scales(scale, spec.state)[axes]
        corners = _checked_points(points, tuple(over))
        self._is_lap = bool(np.abs(wrap(corners[-1] - corners[0], is_angle)).max() < 1e-9)
        self._dimensions = np.column_stack([axes, inverse_scales, is_angle])
        self._segments = segment_table(corners, inverse_scales, is_angle, 3 if self._is_lap else 1)
        count = len(self._segments)
        if not count:
            raise InputError("points: are all the same; give two that differ, or use a goal")
        # A plan starts in the middle one of three laps, so that it may go either way.
        self._starts = (count // 3, 2 * count // 3) if self._is_lap else (0, count)

    def __call__(self, rollouts: Rollouts) -> Array:
        """The cost (n,) of each of the `rollouts`, which share their start."""
        return polyline_costs(
            rollouts.forecast.path,
            self._dimensions,
            self._segments,
            *self._starts,
            self._weight,
            self._progress,
        )

    def remaining(self, state: Array) -> float:
        """The scaled distance from a `state` (d,) to the polyline, and along it to the end.

        It is infinite for a lap.
        """
        if self._is_lap:
            return float("inf")
        state = np.ascontiguousarray(state, np.float64)
        _, arc, distance = locate(state, self._dimensions, self._segments, *self._starts)
        middle, half_length = self._segments[-1, :2]
        return float(distance + middle + half_length - arc)


def _checked_points(points: ArrayLike, over: tuple[str, ...]) -> Array:
    try:
        corners = np.array(points, np.float64)
    except (TypeError, ValueError, OverflowError):
        corners = np.empty(0)
    if corners.ndim != 2 or len(corners) < 2:
        raise InputError(f"points: give two or more, each as a list of {list(over)}")
    return checked(corners, over, "points: a point")
