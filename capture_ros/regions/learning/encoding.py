"""From a start, its history and its actions to the scaled numbers that a learned model reads.

A history is (K, d + m, n): the last K states, oldest first, each with the action that followed it.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array, inlined, kernel, wrapped
from capture_ros.lanes import aligned, resize, resized
from capture_ros.regions.learning.layout import Layout
from capture_ros.regions.model import Inputs

_SPANS = (0.1, 0.2, 0.5, 1.0)  # of the history, over which it is averaged


class Units(NamedTuple):
    """What brings the signals to a size of about 1. Fitted files use these names.

    Attributes:
        state_offset: (d,). Zero, except for a state that stays far from zero.
        state_unit: (d,).
        rate_unit: (q,). The usual change of each integrated state in a period.
        action_offset: (m,).
        action_unit: (m,).
    """

    state_offset: Array
    state_unit: Array
    rate_unit: Array
    action_offset: Array
    action_unit: Array


class Encoded(NamedTuple):
    """n windows, scaled and in single precision.

    Attributes:
        summary: (E, n). A constant and the context; the s direct states; and then the first
            action, or else the history's means over each span: direct states, rates and actions.
        context: The first rows of the summary, which hold through the window.
        actions: (K + T, m, n). The history's, and then the window's.
        age: (n,). The periods for which the integrated states have repeated, as a slow sensor's do.
    """

    summary: Array
    context: Array
    actions: Array
    age: Array

    def take(self, samples: Array) -> "Encoded":
        """The windows at these `samples`."""
        return Encoded(*(field.take(samples, axis=-1) for field in self))


def spans(history: int) -> list[int]:
    """The rising numbers of periods over which a `history` of so many is averaged."""
    return sorted({math.ceil(share * history) for share in _SPANS} - {0})


@lru_cache
def _tables(layout: Layout, history: int) -> tuple[Array, ...]:
    """The context's lengths and angles, the direct and the integrated states, and the spans."""
    wraps = layout.is_angle[layout.context]
    lists = layout.context[~wraps], layout.context[wraps], layout.direct, layout.integrated
    return tuple(np.array(one, np.int64) for one in (*lists, spans(history)))


@inlined
def _displace(
    integrated: Array, is_angle: Array, is_planar: bool, first: Array, last: Array, out: Array
) -> None:
    for rate, state in enumerate(integrated):
        change = last[state] - first[state]
        out[rate] = wrapped(change) if is_angle[state] else change
    if is_planar:
        half_turn = out[2] / 2
        arc = half_turn / np.sin(half_turn) if half_turn else 1.0  # over its chord
        cos = arc * np.cos(first[integrated[2]] + half_turn)
        sin = arc * np.sin(first[integrated[2]] + half_turn)
        out[0], out[1] = cos * out[0] + sin * out[1], cos * out[1] - sin * out[0]


@kernel
def _displacements(
    integrated: Array, is_angle: Array, is_planar: bool, first: Array, last: Array
) -> Array:
    out = np.empty((len(integrated), first.shape[1]))
    for i in range(first.shape[1]):
        _displace(integrated, is_angle, is_planar, first[:, i], last[:, i], out[:, i])
    return out


def displacement(layout: Layout, first: Array, last: Array) -> Array:
    """The sums (q, n) of the steady rates of a `layout` that lead from `first` to `last` (d, n)."""
    first, last = (np.ascontiguousarray(states, np.float64) for states in (first, last))
    return _displacements(layout.integrated, layout.is_angle, layout.is_planar, first, last)


def encode(layout: Layout, units: Units, inputs: Inputs, history: int) -> Encoded:
    """Encode `inputs` of this `layout` in these `units`, with a `history` of so many periods.

    Their starts and their history may have one column, for all the samples.
    """
    starts, actions, previous = inputs
    past = previous[-history:] if history else np.empty((0, 0, starts.shape[1]))
    tables = _tables(layout, history)
    summary, actions, age = _encode(
        tables,
        layout.is_angle,
        layout.is_planar,
        tuple(units),
        np.ascontiguousarray(starts, np.float64),
        np.ascontiguousarray(actions),
        np.ascontiguousarray(past, np.float64),
    )
    return Encoded(summary, summary[: 1 + len(tables[0]) + 2 * len(tables[1])], actions, age)


@kernel
def _scaled_actions(units: tuple[Array, ...], actions: Array, past: Array) -> Array:
    _, _, _, offsets, sizes = units
    steps, controls, samples = actions.shape
    scaled = aligned((len(past) + steps, controls, samples))
    earlier = np.empty((controls, past.shape[2]), np.float32)
    for step in range(len(past)):
        for axis, i in np.ndindex(earlier.shape):
            earlier[axis, i] = (past[step, axis - controls, i] - offsets[axis]) / sizes[axis]
        resize(earlier, scaled[step])
    for step, axis in np.ndindex(steps, controls):
        offset = actions.dtype.type(offsets[axis])
        inverse = actions.dtype.type(1 / sizes[axis])
        for i in range(samples):
            scaled[len(past) + step, axis, i] = (actions[step, axis, i] - offset) * inverse
    return scaled


@kernel
def _encode(
    tables: tuple[Array, ...],
    is_angle: Array,
    is_planar: bool,
    units: tuple[Array, ...],
    starts: Array,
    actions: Array,
    past: Array,
) -> tuple[Array, Array, Array]:
    lengths, angles, direct, integrated, lookbacks = tables
    state_offset, state_unit, rate_unit, _, _ = units
    history = len(past)
    scaled = _scaled_actions(units, actions, past)
    _, controls, samples = scaled.shape
    rates = len(integrated)
    known = 1 + len(lengths) + 2 * len(angles) + len(direct)
    recalled = len(lookbacks) * (len(direct) + rates + controls)
    columns = np.empty((known + recalled, starts.shape[1]), np.float32)
    ages = np.zeros((1, starts.shape[1]), np.float32)
    moves = np.empty(rates)
    for i in range(starts.shape[1]):
        start = starts[:, i]
        column = columns[:, i]
        column[0] = 1
        for row, state in enumerate(lengths, 1):
            column[row] = (start[state] - state_offset[state]) / state_unit[state]
        for row, state in enumerate(angles, 1 + len(lengths)):
            column[row] = np.cos(start[state])
            column[row + len(angles)] = np.sin(start[state])
        for row, state in enumerate(direct, known - len(direct)):
            column[row] = (start[state] - state_offset[state]) / state_unit[state]
        row = known
        for span in lookbacks:
            for state in direct:
                change = past[history - span :, state, i].mean() - start[state]
                column[row] = change / state_unit[state]
                row += 1
            _displace(integrated, is_angle, is_planar, past[history - span, :, i], start, moves)
            for rate in range(rates):
                column[row + rate] = moves[rate] / (span * rate_unit[rate])
            for axis in range(controls):
                column[row + rates + axis] = scaled[history - span : history, axis, i].mean()
            row += rates + controls
        repeats = True
        for back in range(history - 1, -1, -1):
            for state in integrated:
                repeats &= past[back, state, i] == start[state]
            ages[0, i] += repeats
    summary = aligned((known + (recalled if history else controls), samples))
    resize(columns, summary)
    if not history:
        resize(scaled[0], summary[known:])
    return summary, scaled, resized(ages, samples)[0]
