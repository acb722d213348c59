"""The range of states and actions that a log covers, outside which regions are unbounded."""

import numpy as np

from capture_ros.arrays import Array, kernel, wrap
from capture_ros.files.logs import Log

_MARGIN = 0.1  # of each range
_TURN = 2 * np.pi


def envelope_of(log: Log, is_angle: Array) -> Array:
    """The least and greatest (2, d + m) of each state and action, and a margin.

    An angle's range is the shortest arc that holds the log's, so it may pass π.
    """
    applied = np.flatnonzero(log.runs[:-1] == log.runs[1:])
    ranges = [
        _arc(column) if turns else (column.min(), column.max())
        for column, turns in zip(log.states.T, is_angle, strict=True)
    ]
    ranges += [(column[applied].min(), column[applied].max()) for column in log.actions.T]
    lower, upper = np.array(ranges).T
    margin = _MARGIN * (upper - lower) + 1e-6 * np.maximum(abs(lower), abs(upper))
    return np.array([lower - margin, upper + margin])


def _arc(angles: Array) -> tuple[float, float]:
    """The circle, less the widest gap between the angles."""
    ordered = np.sort(wrap(angles, np.array(True)))
    first = int(np.diff(ordered, prepend=ordered[-1] - _TURN).argmax())
    return ordered[first], ordered[first - 1] + (_TURN if first else 0)


@kernel
def within(
    features: Array, actions: Array, envelope: Array, is_angle: Array, answerable: Array
) -> Array:
    """Whether each window's start and actions, and all before them, are in the envelope: (T, n)."""
    steps, controls, samples = actions.shape
    size = len(is_angle)
    inside = np.empty((steps, samples), np.bool_)
    for step in range(steps):
        row = inside[step]
        row[:] = inside[step - 1] if step else answerable
        for column in range(size + controls):
            values = features[step, column] if column < size else actions[step, column - size]
            lower, upper = np.float32(envelope[0, column]), np.float32(envelope[1, column])
            if column < size and is_angle[column]:
                for i in range(samples):
                    row[i] &= (values[i] - lower) % _TURN <= upper - lower
            else:
                for i in range(samples):
                    row[i] &= (lower <= values[i]) & (values[i] <= upper)
    return inside
