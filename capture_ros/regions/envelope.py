"""The range of states and actions that a log covers, outside which regions are unbounded."""

import math

import numpy as np

from capture_ros.arrays import LARGEST, Array, kernel, wrap
from capture_ros.files.logs import Log
from capture_ros.regions.system import System

_MARGIN = 0.1  # as a fraction of each range


def envelope_of(log: Log, system: System) -> Array:
    """The lower and upper limits (2, d + m) of the d states and m actions in `log`, with a margin.

    An angle's range is the shortest arc that holds the log's, so it may pass π. The states are in
    the robot's own frame, and the pose of `system` has no limits.
    """
    states = system.pose.to_local(log.states.T, log.states.T)
    ranges = [
        _shortest_arc(column) if wraps else (column.min(), column.max())
        for column, wraps in zip(states, system.is_angle, strict=True)
    ]
    applied = np.flatnonzero(np.diff(log.runs) == 0)
    ranges += [(column.min(), column.max()) for column in log.actions[applied].T]
    lower, upper = np.array(ranges).T
    margin = _MARGIN * (upper - lower) + 1e-6 * np.maximum(abs(lower), abs(upper))
    margin[system.pose.axes] = LARGEST
    return np.array([lower - margin, upper + margin])


def _shortest_arc(angles: Array) -> tuple[float, float]:
    """The circle, less the widest gap between the angles."""
    ordered = np.sort(wrap(angles, np.array(True)))
    first = np.diff(ordered, prepend=ordered[-1] - math.tau).argmax()
    return ordered[first], ordered[first - 1] + (math.tau if first else 0)


@kernel
def in_envelope(
    features: Array, actions: Array, envelope: Array, is_angle: Array, valid: Array
) -> Array:
    """Whether each of n samples has stayed in the envelope up to each of T steps: (T, n).

    Args:
        features: (T, F, n), from `Forecast.features`. The first d are the window's start state.
        actions: (T, m, n).
        envelope: (2, d + m), from `envelope_of`.
        is_angle: (d,).
        valid: (n,). A sample that is not valid is outside at every step.
    """
    steps, controls, samples = actions.shape
    size = len(is_angle)
    inside = np.empty((steps, samples), np.bool_)
    for step in range(steps):
        row = inside[step]
        before = inside[step - 1] if step else valid
        for i in range(samples):
            row[i] = before[i]
        for column in range(size + controls):
            values = features[step, column] if column < size else actions[step, column - size]
            lower = np.float32(envelope[0, column])
            upper = np.float32(envelope[1, column])
            if column < size and is_angle[column]:
                for i in range(samples):
                    turns = (values[i] - lower) * np.float32(1 / math.tau)
                    row[i] &= (turns - np.floor(turns)) * np.float32(math.tau) <= upper - lower
            else:
                for i in range(samples):
                    row[i] &= (lower <= values[i]) & (values[i] <= upper)
    return inside
