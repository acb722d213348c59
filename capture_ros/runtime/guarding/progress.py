"""How far along its route a move of the setpoint would take the robot."""

from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array, borrowing
from capture_ros.runtime.guarding.prediction import Prediction, predicted

_WINDOW = (0.4, 0.95)  # the near future, in rise times
# The weights, beside the distance left, of:
_OFF_THE_LEG = 0.5  # the distance from the leg
_MISS = 0.1  # that by which the waypoint would be missed
_SETTLING = 0.02  # and that of the setpoint from the last waypoint


class Route(NamedTuple):
    """Two legs, over the s setpoint names.

    Attributes:
        previous: Where the present leg begins (s,).
        waypoint: Where it ends (s,).
        following: Where the next one ends (s,); at the last waypoint, that again.
        radius: How near the waypoint the robot should pass.
        rise: The periods in which the robot follows half of a move of its setpoint.
    """

    previous: Array
    waypoint: Array
    following: Array
    radius: float
    rise: int


@borrowing
def distance(a: Array, b: Array) -> float:
    """Between two points, `a` and `b` (s,)."""
    square = 0.0
    for axis in range(len(a)):
        square += (a[axis] - b[axis]) ** 2
    return float(np.sqrt(square))


@borrowing
def _left_of_leg(point: Array, start: Array, end: Array) -> float:
    """The distance to a leg's end, and a share of that to the leg, which is known to be clear."""
    along = 0.0
    for axis in range(len(point)):
        along += (point[axis] - start[axis]) * (end[axis] - start[axis])
    share = min(max(along / max(distance(start, end) ** 2, 1e-18), 0.0), 1.0)
    square = 0.0
    for axis in range(len(point)):
        square += (point[axis] - start[axis] - share * (end[axis] - start[axis])) ** 2
    return float(distance(point, end) + _OFF_THE_LEG * np.sqrt(square))


@borrowing
def left_to_go(prediction: Prediction, route: Route, move: Array, point: Array) -> float:
    """How much of a `route` would be left after a `move` (s,), on average over the near future.

    The next leg counts only once the `prediction` has passed the waypoint. `point` (s,) is scratch.
    """
    next_leg = distance(route.waypoint, route.following)
    first = int(_WINDOW[0] * route.rise) + 1
    last = max(first, int(_WINDOW[1] * route.rise))
    miss = np.inf
    total = 0.0
    for row in range(1, min(len(prediction.path), 2 * last + 1)):
        if miss <= 0 and row > last:
            break
        for name in range(len(point)):
            point[name] = predicted(prediction, move, row, prediction.axes[name])
        miss = min(miss, distance(point, route.waypoint) - route.radius)
        if first <= row <= last:
            if miss > 0:
                total += _left_of_leg(point, route.previous, route.waypoint) + next_leg
            elif next_leg:
                total += _left_of_leg(point, route.waypoint, route.following)
    cost = total / (last - first + 1) + _MISS * max(miss, 0.0)
    if not next_leg:  # so that it comes to rest there
        for name in range(len(point)):
            point[name] = prediction.setpoint[name] + move[name]
        cost += _SETTLING * distance(point, route.waypoint)
    return float(cost)
