"""Logs that are given as arrays, whose layout is told from the task's d states and m actions."""

from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.files.signals import Signals


def columns_from_arrays(arrays: Any, spec: Signals, needs_actions: bool) -> dict[str, Array]:
    """The columns of a table that holds the same episodes, with `episode` among them.

    Args:
        arrays: One episode, a sequence of episodes, or a pair of all their states and all their
            actions. An episode is states (T + 1, d) or (T, d) paired with actions (T, m).
        spec: Names the states and the actions.
        needs_actions: If not, each episode may be its states alone.

    Raises:
        InputError: The shapes fit none of those layouts, or more than one.
    """
    layouts = [(arrays, needs_actions), ([arrays], needs_actions)]
    if _is_pair(arrays):
        with suppress(TypeError):
            layouts.append((zip(*arrays, strict=True), True))
    readings = []
    for layout, is_paired in layouts:
        with suppress(TypeError, ValueError):
            episodes = [_rows(episode, spec, is_paired) for episode in layout]
            readings.append((np.concatenate(episodes), [*map(len, episodes)]))
    if not readings:
        d = len(spec.state)
        raise InputError(
            f"logs: cannot read {_describe(arrays)}; give a path, a DataFrame, or episodes that "
            f"are each (states, actions) of shapes (T + 1, {d}) and (T, {len(spec.action)})"
            + ("" if needs_actions else f", or each states (T, {d}) alone")
        )
    # A list of tuples is a list of episodes, whatever else its shapes allow.
    is_listed = isinstance(arrays, list) and all(isinstance(item, tuple) for item in arrays)
    if len(readings) > 1 and not is_listed:
        raise InputError(
            f"logs: {_describe(arrays)} can be read in two ways; give a DataFrame, "
            "or a list with a tuple (states, actions) for each episode"
        )
    rows, lengths = readings[0]
    columns = dict(zip(spec.state + spec.action, rows.T, strict=False))
    return {"episode": np.repeat(np.arange(len(lengths)), lengths), **columns}


def _is_pair(value: Any) -> bool:
    return isinstance(value, list | tuple) and len(value) == 2


def _rows(episode: Any, spec: Signals, needs_actions: bool) -> Array:
    """An episode's rows (·, d + m), or (·, d) for states alone. Raises ValueError if it is none."""
    if not needs_actions:
        with suppress(ValueError):
            return _matrix(episode, len(spec.state))
    if not _is_pair(episode):
        raise ValueError
    states = _matrix(episode[0], len(spec.state))
    actions = _matrix(episode[1], len(spec.action))
    if len(states) == len(actions) + 1:
        actions = np.pad(actions, ((0, 1), (0, 0)), constant_values=np.nan)
    return np.hstack([states, actions])


def _matrix(values: Any, width: int) -> Array:
    """`values` as floats (T, width). A series (T,) will do for a width of 1."""
    matrix = np.asarray(values, float)
    if matrix.ndim == 1 and len(matrix) > 1:
        matrix = matrix[:, None]
    if matrix.shape[1:] != (width,):
        raise ValueError
    return matrix


def _describe(value: Any) -> str:
    """Its shapes, for a message. Of a long list, these are the first few that differ."""
    if not isinstance(value, list | tuple):
        return f"{type(value).__name__}{getattr(value, 'shape', '')}"
    items = [*map(_describe, value)]
    if len(items) > 2:
        items = [*islice(dict.fromkeys(items), 4), "..."]
    return f"[{', '.join(items)}]"
