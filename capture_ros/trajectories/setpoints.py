"""Setpoints. Rollouts, criteria, starts and every fit are relative to them."""

from collections.abc import Sequence

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.errors import InputError
from capture_ros.files.signals import Signals


def relative(spec: Signals, states: Array, setpoints: Array) -> Array:
    """`states` (…, d) as seen from `setpoints` (…, s), or as they are if those are empty."""
    if not setpoints.size:
        return states
    axes, moved = spec.axes(spec.setpoint), states.copy()
    moved[..., axes] = wrap(states[..., axes] - setpoints, spec.is_angle[axes])
    return moved


def setpoint_of(spec: Signals, action: Array) -> Array:
    """The setpoint (s,) in a robot's `action` (m,). It is empty if the task has none."""
    if spec.setpoint and spec.action and not spec.setpoint_actions:
        names = ", ".join(f"setpoint_{name}" for name in spec.setpoint)
        raise InputError(f"action: none is known to be the setpoint; name {names} among them")
    return np.asarray(action)[[spec.action.index(name) for name in spec.setpoint_actions]]


def off_the_origin(spec: Signals, paths: Sequence[Array]) -> str:
    """Where most of `paths` (T, d) come to rest, as "x = 0.5", if not at a setpoint of 0."""
    for name, axis in zip(spec.setpoint, spec.axes(spec.setpoint), strict=True):
        values = [wrap(path[:, axis], spec.is_angle[axis]) for path in paths]
        ends, travel = np.array([(own[-1], np.ptp(own)) for own in values]).T
        lately = np.array([np.ptp(own[4 * len(own) // 5 - 1 :]) for own in values])
        resting = (lately < 0.05 * travel) & (lately < 0.2 * np.abs(ends))
        if (away := resting & (np.abs(ends) > 0.01 * np.median(travel))).mean() > 0.5:
            return f"{name} = {np.median(ends[away]):.3g}"
    return ""
