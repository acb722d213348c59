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
    """Lifts a start of d states to l values, and lets each of l modes decay.

    `rates`, `into` and `readout` are complex, and their names are keys of the fitted file.

    Attributes:
        times: The seconds (T,) at which it is evaluated.
        rates: The modes' eigenvalues (l,), per second.
        into: Takes the lifted start into the modes (l, l).
        readout: Takes the modes to the mean and the two quantile heads (l, 3 d).
        network: Gives the l - d values that the lift adds to the start.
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
        """The normalised change (n, T, d) and its quantiles, from normalised `starts` (n, d)."""
        lifted = np.hstack([starts, self.network(starts)])
        weights = (lifted @ self.into)[:, :, None] * self.readout
        outputs = self._modes @ np.hstack([weights.real, -weights.imag])
        change, below, above = np.split(outputs, 3, axis=2)
        return Curves(change, below.clip(min=0), above.clip(min=0))
