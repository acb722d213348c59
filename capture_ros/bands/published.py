"""The paper's network, folded into its modes so that it runs without torch."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from capture_ros.arrays import Array
from capture_ros.bands.model import Curves
from capture_ros.bands.spectral import modes
from capture_ros.trajectories.network import Network


@dataclass(frozen=True, eq=False)
class PublishedModel:
    """The start and the `network`'s lift, taken `into` (l, l) modes that decay at `rates` (l,).

    `readout` (l, 3 d) gives the mean and the two quantile heads. All three arrays are complex.
    """

    times: Array
    rates: Array
    into: Array
    readout: Array
    network: Network

    @cached_property
    def _modes(self) -> Array:
        return modes(self.rates, self.times)

    def __call__(self, starts: Array) -> Curves:
        """The curves from normalised `starts` (n, d)."""
        weights = (np.hstack([starts, self.network(starts)]) @ self.into)[:, :, None] * self.readout
        outputs = self._modes @ np.concatenate([weights.real, -weights.imag], axis=1)
        change, below, above = np.split(outputs, 3, axis=2)
        return Curves(change, below.clip(min=0), above.clip(min=0))
