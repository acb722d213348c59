"""Telling rest from motion. Most logs are mostly standstill, which says nothing of driving."""

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.files.logs import Log
from capture_ros.regions.system import System
from capture_ros.regions.windows import Windows

_STILL = 0.05  # of the usual change in a step, or of the usual action
_SPAN = 5  # rows over which a logged change is taken, as a pose may repeat for a few
_MAX_REST_SHARE = 0.2  # of the windows that a model is fitted to
_IDLE_SHARE = 0.9  # of the still steps that must have no action, for an action to tell of motion
_MIN_STILL = 20
_ROUNDING = 0.01  # of a score at rest


def _usual(sizes: Array) -> Array:
    """The mean of each row of `sizes` (k, n), weighted by itself: standstill does not lower it."""
    sizes = np.minimum(sizes, np.quantile(sizes, 0.999, axis=1, keepdims=True), dtype=float)
    return (sizes**2).sum(axis=1) / (sizes.sum(axis=1) + 1e-300)


def _telling_axes(system: System) -> Array:
    """Motion shows in the configuration and in the pose."""
    return np.union1d(system.axes, system.pose.axes)


def moving_rows(system: System, log: Log) -> Array:
    """Whether the robot moves in the few steps after each row (n,) of a `log` of `system`."""
    ends = np.flatnonzero(np.diff(log.runs, append=np.nan))  # the last row of each run
    last = ends.repeat(np.diff(ends, prepend=-1))
    later = np.minimum(np.arange(len(last)) + _SPAN, last)
    axes = _telling_axes(system)
    states = np.ascontiguousarray(log.states[:, axes].T)
    changes = states.take(later, axis=1) - states
    angles = system.is_angle[axes]
    changes[angles] = wrap(changes[angles], angles[angles, None])
    changes = np.abs(changes)
    positions = np.isin(axes, system.pose.positions)
    changes[positions] = np.linalg.norm(changes[positions], axis=0)
    return np.asarray((changes > _STILL * _usual(changes)[:, None]).any(axis=0))


def mostly_moving(system: System, windows: Windows, rng: np.random.Generator) -> Windows:
    """`windows` of `system`, less those at rest that `rng` drops to leave a fifth at most."""
    moving = moving_rows(system, windows.log)[windows.rows]
    resting = np.flatnonzero(~moving)
    kept = int(moving.sum() * _MAX_REST_SHARE / (1 - _MAX_REST_SHARE))
    if not 0 < kept < len(resting):
        return windows
    moving[rng.choice(resting, kept, replace=False)] = True
    return windows.take(moving)


def still_limits(system: System, features: Array) -> Array:
    """The largest value (F,) of each feature in a prediction of rest for `system`.

    Most are infinite. At rest, the configuration and the pose are predicted to change by little.
    The actions are near zero too, if they are so whenever this robot stands still. `features`
    (F, n) are those of first steps.
    """
    limits = np.full(len(features), np.inf)
    if not features.shape[1]:
        return limits
    size = len(system.spec.state)
    actions = size + np.arange(len(system.spec.action))
    changes = size + len(actions) + _telling_axes(system)
    limits[changes] = _STILL * _usual(features[changes])
    positions = size + len(actions) + system.pose.positions
    limits[positions] = limits[positions].max(initial=0)
    still = features[actions][:, is_resting(features, limits)]
    idle = _STILL * _usual(features[actions])
    for action, values, limit in zip(actions, still, idle, strict=True):
        if len(values) < _MIN_STILL or (values <= limit).mean() >= _IDLE_SHARE:
            limits[action] = limit
    return limits


def is_resting(features: Array, limits: Array) -> Array:
    """Whether `features` (…, F, n) are within the `limits` (F,) of `still_limits`: (…, n)."""
    tested = np.flatnonzero(np.isfinite(limits))
    within = features[..., tested, :] <= limits[tested, None]
    return np.asarray(within.all(axis=-2) & bool(len(tested)))


def padded(scores: Array, resting: Array) -> Array:
    """Calibration `scores`, with a margin where they are `resting`.

    A parked robot's are equal but for rounding, which must not decide what is covered.
    """
    return np.where(resting, scores + _ROUNDING * (scores + _ROUNDING), scores)
