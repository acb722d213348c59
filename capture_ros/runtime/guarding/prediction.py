"""A linear model of where a move of the setpoint would take the robot.

Shapes are for T times, d states and s setpoint names.
"""

from typing import NamedTuple

from capture_ros.arrays import Array, borrowing


class Prediction(NamedTuple):
    """The motion under the setpoint in force, and how a move of that would change it.

    Attributes:
        setpoint: The one in force (s,).
        axes: Where each of its names (s,) stands in the state.
        path: The states (T, d) from now on, if it is held.
        response: Their change (T, d, s) for a unit move of each name.
    """

    setpoint: Array
    axes: Array
    path: Array
    response: Array


@borrowing
def predicted(prediction: Prediction, move: Array, row: int, axis: int) -> float:
    """The state on one `axis`, `row` periods after a `move` (s,), by a `prediction`."""
    value = prediction.path[row, axis]
    for name in range(len(move)):
        value += prediction.response[row, axis, name] * move[name]
    return float(value)
