"""One band for a whole cell of the uncertain constants: the envelope of a model's curves over it.

The model and its spread were learned on extended states, of d states and c constants. Shapes are
for n starts, T times, and p probes of the cell.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from capture_ros.arrays import Array
from capture_ros.bands.model import Curves, Model, Spread
from capture_ros.trajectories.constants import Cells, extended


@dataclass(frozen=True, eq=False)
class Envelope:
    """A `model` of extended states, as one of plain states, at these `times` (T,).

    Its quantiles span the curves at all the normalised `probes` (p, c).
    """

    times: Array
    model: Model
    probes: Array

    @cached_property
    def _at_times(self) -> Model:
        return replace(self.model, times=self.times)  # type: ignore[type-var]

    def __call__(self, starts: Array) -> Curves:
        """The normalised change (n, T, d) from normalised `starts` (n, d)."""
        mean, below, above = self._at_times(extended(starts, self.probes))
        lower = _by_probe(mean - below, starts, self.probes).min(axis=1)
        upper = _by_probe(mean + above, starts, self.probes).max(axis=1)
        half = (upper - lower) / 2
        return Curves(lower + half, half, half)


@dataclass(frozen=True, eq=False, kw_only=True)
class WidestSpread(Spread):
    """A spread of extended states, at its widest over the normalised `probes` (p, c)."""

    probes: Array

    def __call__(self, starts: Array) -> Array:
        """The scales (n, T, d) for normalised `starts` (n, d)."""
        scales = super().__call__(extended(starts, self.probes))
        return _by_probe(scales, starts, self.probes).max(axis=1)


def _by_probe(values: Array, starts: Array, probes: Array) -> Array:
    """From (n p, T, d + c) to (n, p, T, d)."""
    count, size = starts.shape
    return values.reshape(count, len(probes), *values.shape[1:])[..., :size]


def over_cell(
    model: Model, spread: Spread, times: Array, cells: Cells, cell: int
) -> tuple[Model, Spread]:
    """A `model` at `times` and its `spread`, for a `cell` of `cells`.

    They may be for extended states, or for another cell. With no constants, they stay as they are.
    """
    if not cells.ranges:
        return model, spread
    lower, upper = np.array([*cells.ranges.values()]).T
    probes = (2 * cells.probes(cell) - lower - upper) / (upper - lower)
    widest = WidestSpread(spread.profile, spread.network, probes=probes)
    return Envelope(times, learned(model), probes), widest


def learned(model: Model) -> Model:
    """What was trained: the `model` itself, or that within its envelope."""
    return model.model if isinstance(model, Envelope) else model
