"""Setpoints. Rollouts, criteria, starts and every fit are relative to them."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array, checked, wrap
from capture_ros.errors import InputError
from capture_ros.files.signals import Signals


def as_state(spec: Signals, setpoint: ArrayLike) -> Array:
    """One setpoint as a whole state (d,), in a new array.

    Args:
        spec: Names the d states, and those that the task's setpoint moves.
        setpoint: Empty for the origin, a value for each of `spec.setpoint`, or a whole state.

    Raises:
        InputError: It has another length, or a value that is not finite.
    """
    values = np.asarray(setpoint, float)
    if not values.size:
        return np.zeros(len(spec.state))
    is_whole = values.size == len(spec.state)
    names = spec.state if is_whole else spec.setpoint or spec.state
    return fill_states(spec, names, checked(values, names, "setpoint")).reshape(len(spec.state))


def fill_states(spec: Signals, names: Iterable[str], values: Array) -> Array:
    """States (…, d) of `spec` that have `values` (…, k) at the k `names`, and 0 elsewhere."""
    states = np.zeros((*values.shape[:-1], len(spec.state)))
    states[..., spec.axes(names)] = values
    return states


def relative(spec: Signals, states: Array, setpoints: Array) -> Array:
    """`states` (…, d) as seen from `setpoints` (…, s), or as they are if those are empty.

    The s values are those of `spec.setpoint`. The angles among them are wrapped into [-π, π).
    """
    if not setpoints.size:
        return states
    axes = spec.setpoint_axes
    shifted = states.copy()
    shifted[..., axes] = wrap(states[..., axes] - setpoints, spec.is_angle[axes])
    return shifted


def setpoint_of(spec: Signals, action: Array) -> Array:
    """The setpoint (s,) in a robot's `action` (m,). It is empty if `spec` has none.

    Raises InputError if the task does not tell which actions are the setpoint.
    """
    if spec.setpoint and spec.action and not spec.setpoint_actions:
        names = ", ".join(f"setpoint_{name}" for name in spec.setpoint)
        raise InputError(f"action: none is known to be the setpoint; name {names} among them")
    return np.asarray(action)[[spec.action.index(name) for name in spec.setpoint_actions]]


def settling_offset(spec: Signals, paths: Sequence[Array]) -> str:
    """Where most of `paths` (T, d) settle, as "x = 0.5", if a setpoint name of `spec` is not 0."""
    for name, axis in zip(spec.setpoint, spec.setpoint_axes, strict=True):
        traces = [wrap(path[:, axis], spec.is_angle[axis]) for path in paths]
        ends = np.array([trace[-1] for trace in traces])
        travel = np.array([np.ptp(trace) for trace in traces])
        final_travel = np.array([np.ptp(trace[4 * len(trace) // 5 - 1 :]) for trace in traces])
        settled = (final_travel < 0.05 * travel) & (final_travel < 0.2 * np.abs(ends))
        away = settled & (np.abs(ends) > 0.01 * np.median(travel))
        if away.mean() > 0.5:
            return f"{name} = {np.median(ends[away]):.3g}"
    return ""
