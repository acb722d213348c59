"""Logged windows as a learned model trains on them: in the robot's frame, and scaled."""

from dataclasses import dataclass, replace

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.regions.learning.encoding import Encoded, Units, displacement, encode
from capture_ros.regions.learning.layout import Layout
from capture_ros.regions.model import Inputs
from capture_ros.regions.system import System
from capture_ros.regions.windows import Windows

_RATE_STEPS = 4  # over which a rate is measured, as a pose may repeat for a few
_FAR_FROM_ZERO = 3  # standard deviations
_LEAST_CORRELATION = 0.3  # with turning or sliding, of a signal that a mirror negates


@dataclass(frozen=True, eq=False)
class Examples:
    """n windows of T steps.

    Attributes:
        layout: The states' parts.
        inputs: In the robot's frame, with the longest history that a model may take.
        outcomes: (T, d, n). In the same frame.
        valid: (T, n). Whether each step is within its run.
    """

    layout: Layout
    inputs: Inputs
    outcomes: Array
    valid: Array

    @classmethod
    def of(cls, system: System, windows: Windows) -> "Examples":
        """The `windows` of a log of `system`."""
        outcomes = system.pose.to_local(windows.outcomes, windows.inputs.starts)
        return cls(Layout.of(system.spec), system.local(windows.inputs), outcomes, windows.valid)

    def __len__(self) -> int:
        return self.valid.shape[1]

    def first_steps(self, steps: int) -> "Examples":
        """The same windows, cut to so many `steps`."""
        inputs = self.inputs._replace(actions=self.inputs.actions[:steps])
        return Examples(self.layout, inputs, self.outcomes[:steps], self.valid[:steps])

    def encoded(self, units: Units, history: int) -> Encoded:
        """The inputs in these `units`, with so many periods of `history`."""
        return encode(self.layout, units, self.inputs, history)

    def changes(self) -> Array:
        """The change (T, d, n) since the start, in the layout's order. Angles count whole turns."""
        path = np.concatenate([self.inputs.starts[None], self.outcomes])
        steps = wrap(np.diff(path, axis=0), self.layout.is_angle[:, None])
        return (steps * self.valid[:, None]).cumsum(axis=0)[:, self.layout.order]

    def rates(self) -> Array:
        """Each integrated state's mean change a period (q, n), over the first few steps."""
        last = self.outcomes[:_RATE_STEPS][-1]
        steps = self.valid[:_RATE_STEPS].sum(axis=0)
        return displacement(self.layout, self.inputs.starts, last) / steps

    def units(self) -> Units:
        """Units in which these windows have a size of about 1."""
        rate_unit = _size(self.rates())
        if self.layout.is_planar:
            rate_unit[:2] = rate_unit[:2].max()
        states = _offset_and_unit(self.inputs.starts)
        return Units(*states, rate_unit, *_offset_and_unit(self.inputs.actions[0]))

    def with_mirror_images(self) -> "Examples":
        """These windows of a planar robot, and then each with its left and right exchanged.

        The mirror negates y, the heading, and each signal that goes with sliding or turning more
        than with driving. Held-out steps must tell whether that is right.
        """
        starts, actions, previous = self.inputs
        signals = np.vstack([starts, actions[0]])
        forward, *lateral = np.abs(_standardised(self.rates()[:3]) @ _standardised(signals).T)
        is_odd = np.max(lateral, axis=0) > np.maximum(forward, _LEAST_CORRELATION * len(self))
        is_odd[self.layout.integrated[:3]] = False, True, True
        signs = np.where(is_odd, -1.0, 1.0)[:, None]

        def doubled(values: Array, signs: Array) -> Array:
            return np.concatenate([values, values * signs], axis=-1)

        state_signs, action_signs = np.split(signs, [len(starts)])
        inputs = Inputs(
            doubled(starts, state_signs),
            doubled(actions, action_signs),
            doubled(previous, signs if previous.ndim == 3 else action_signs),
        )
        outcomes = doubled(self.outcomes, state_signs)
        return replace(self, inputs=inputs, outcomes=outcomes, valid=np.tile(self.valid, 2))


def _size(rows: Array) -> Array:
    """The root mean square of each row, or 1 where that is nothing."""
    size = np.sqrt((rows**2).mean(axis=1))
    return np.where(size > 1e-12, size, 1.0)


def _standardised(rows: Array) -> Array:
    centred = rows - rows.mean(axis=1, keepdims=True)
    return centred / _size(centred)[:, None]


def _offset_and_unit(rows: Array) -> tuple[Array, Array]:
    """Zero stays zero where it can, so that a robot at rest has no input."""
    mean = rows.mean(axis=1)
    offset = np.where(np.abs(mean) > _FAR_FROM_ZERO * rows.std(axis=1), mean, 0.0)
    return offset, _size(rows - offset[:, None])
