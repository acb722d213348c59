"""From a start, its history and its actions to the scaled numbers that a learned model reads.

A history is (K, d + m, n): the last K states, oldest first, each with the action that followed it.
"""

import math
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.regions.learning.layout import Layout
from capture_ros.regions.model import Inputs
from capture_ros.regions.pose import turned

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


def displacement(layout: Layout, first: Array, last: Array) -> Array:
    """The sums (q, n) of the steady rates of a `layout` that lead from `first` to `last` (d, n)."""
    integrated = layout.integrated
    change = wrap(last[integrated] - first[integrated], layout.is_angle[integrated, None])
    if layout.is_planar:
        half_turn = change[2] / 2
        chord = turned(change[0], change[1], -first[integrated[2]] - half_turn)
        change[:2] = chord / np.sinc(half_turn / np.pi)
    return change


def encode(layout: Layout, units: Units, inputs: Inputs, history: int) -> Encoded:
    """Encode `inputs` of this `layout` in these `units`, with a `history` of so many periods."""
    starts, actions, previous = inputs
    size, samples = starts.shape
    past = previous[-history:] if history else np.empty((0, size + actions.shape[1], samples))
    actions = np.concatenate([past[:, size:], actions])
    actions = (actions - units.action_offset[:, None]) / units.action_unit[:, None]
    scaled = (starts - units.state_offset[:, None]) / units.state_unit[:, None]
    angles = starts[layout.context[layout.is_angle[layout.context]]]
    lengths = scaled[layout.context[~layout.is_angle[layout.context]]]
    context = np.vstack([np.ones(samples), lengths, np.cos(angles), np.sin(angles)])
    parts = [context, scaled[layout.direct]]
    for span in spans(history):
        change = past[-span:, layout.direct].mean(axis=0) - starts[layout.direct]
        parts.append(change / units.state_unit[layout.direct, None])
        parts.append(displacement(layout, past[-span], starts) / (span * units.rate_unit[:, None]))
        parts.append(actions[history - span : history].mean(axis=0))
    if not history:
        parts.append(actions[0])
    repeats = (past[::-1, layout.integrated] == starts[layout.integrated]).all(axis=1)
    age = repeats.cumprod(axis=0).sum(axis=0)
    fields = np.vstack(parts), context, actions, age
    return Encoded(*(np.ascontiguousarray(field, np.float32) for field in fields))
