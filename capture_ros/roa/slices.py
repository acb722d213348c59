"""A verifier's labels over a plane of states."""

from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.roa.verifier import Verifier
from capture_ros.trajectories.black_box import Label

COLOURS = np.array([(0.0, 0.62, 0.45), (0.84, 0.37, 0.0), (0.75, 0.75, 0.75)])  # by Label


class Slice(NamedTuple):
    """`labels` (rows, columns) of cells between `edges`, along two `names`, the rest `held`."""

    names: tuple[str, str]
    edges: tuple[Array, Array]
    labels: Array
    held: dict[str, float]


def slice_states(
    verifier: Verifier, axes: str, at: str, cells: int
) -> tuple[list[str], tuple[Array, Array], Array]:
    """Names, edges and states (cells, cells, d).

    Across the starts of two `axes`, by default the first two, with others `at` NAME=VALUE,…. The
    rest are held at a typical successful final state, or else at the middle of the starts.
    """
    spec, starts, estimator = (
        verifier.black_box.spec,
        verifier.model.starts,
        verifier.model.estimator,
    )
    flat = [name for axis, name in enumerate(spec.state) if axis not in spec.quaternion_axes]
    names = axes.replace(",", " ").split() or (flat * 2)[:2]
    if len(names) != 2 or not {*names} <= {*flat}:
        raise InputError(f"axes: give two of {', '.join(flat)}, not {', '.join(names)}")
    goals = estimator.terminal_states.states[estimator.outcomes[:-1, Label.SUCC] > 0]
    base = starts.centre.copy()
    base[spec.quaternion_axes[:, 0]] = 1
    if len(goals):
        base = goals[np.abs(goals - np.median(goals, axis=0)).sum(axis=1).argmin()].round(3)
        base = base.clip(starts.centre - starts.half, starts.centre + starts.half)
    for setting in filter(str.strip, at.split(",")):
        name, _, value = setting.partition("=")
        try:
            base[spec.state.index(name.strip())] = float(value)
        except ValueError:
            raise InputError(f"at: write '{setting}' as NAME=NUMBER, with a state's name") from None
    across, up = (spec.state.index(name) for name in names)
    x, y = (
        starts.centre[axis] + (starts.half[axis] or 1) * np.linspace(-1, 1, cells + 1)
        for axis in (across, up)
    )
    states = np.tile(base, (cells, cells, 1))
    states[..., up] = (y[1:, None] + y[:-1, None]) / 2
    states[..., across] = (x[1:] + x[:-1]) / 2
    return names, (x, y), states


def take_slice(verifier: Verifier, axes: str, at: str, cells: int) -> Slice:
    """The labels of `slice_states`."""
    names, edges, states = slice_states(verifier, axes, at, cells)
    spec, base = verifier.black_box.spec, states[0, 0]
    labels = verifier.query(states.reshape(cells**2, -1)).labels.reshape(cells, cells)
    held = {name: float(base[axis]) for axis, name in enumerate(spec.state) if name not in names}
    return Slice((names[0], names[1]), edges, labels, held)
