"""A plane of states, over which to draw a verifier's labels."""

from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.roa.verifier import Verifier
from capture_ros.trajectories.black_box import Label


class Slice(NamedTuple):
    """A square grid of queries.

    Attributes:
        names: The two states that it spans.
        edges: The cells' edges (cells + 1,) along each.
        states: Those (cells, cells, d) at the cells' middles, with a row for each Y.
        constants: The values that were given for any of the task's uncertain constants.
    """

    names: list[str]
    edges: tuple[Array, Array]
    states: Array
    constants: dict[str, float]


def slice_states(verifier: Verifier, axes: str, at: str, cells: int) -> Slice:
    """A square grid of states across a verifier's starts.

    Args:
        verifier: Gives the starts to span.
        axes: Two state names, as "X,Y"; or empty for the first two that are in no quaternion.
        at: Values for other states and for constants, as "NAME=VALUE,…". Any other state is held
            at a typical successful terminal state, or else at the middle of the starts.
        cells: How many there are along each axis.

    Raises:
        InputError: `axes` or `at` cannot be read, or names no such state.
    """
    spec = verifier.black_box.spec
    starts = verifier.model.starts
    choices = [name for axis, name in enumerate(spec.state) if axis not in spec.quaternion_axes]
    names = axes.replace(",", " ").split() or (choices * 2)[:2]
    if len(names) != 2 or not {*names} <= {*choices}:
        raise InputError(f"axes: give two of {', '.join(choices)}, not {', '.join(names)}")
    states = np.tile(_typical_goal(verifier), (cells, cells, 1))
    constants = {}
    for setting in filter(str.strip, at.split(",")):
        name, _, value = map(str.strip, setting.partition("="))
        try:
            if name in spec.constants:
                constants[name] = float(value)
            else:
                states[..., spec.state.index(name)] = float(value)
        except ValueError:
            raise InputError(f"at: write '{setting}' as NAME=NUMBER, with a state's name") from None
    across, up = spec.axes(names)
    x, y = (
        starts.centre[axis] + (starts.half[axis] or 1) * np.linspace(-1, 1, cells + 1)
        for axis in (across, up)
    )
    states[..., up] = (y[1:, None] + y[:-1, None]) / 2
    states[..., across] = (x[1:] + x[:-1]) / 2
    return Slice(names, (x, y), states, constants)


def _typical_goal(verifier: Verifier) -> Array:
    """The successful terminal state (d,) nearest their median, or else the starts' middle."""
    starts = verifier.model.starts
    estimator = verifier.model.estimator
    goals = estimator.terminal_states.states[estimator.outcomes[:-1] == Label.SUCC]
    goals = goals[:, : len(starts.centre)]
    if not len(goals):
        middle = starts.centre.copy()
        middle[starts.spec.quaternion_axes[:, 0]] = 1
        return middle
    distances = np.abs(goals - np.median(goals, axis=0)).sum(axis=1)
    goal = goals[distances.argmin()].round(3)
    return goal.clip(starts.centre - starts.half, starts.centre + starts.half)
