"""The default model: a linear flow and a learned residual, both in decaying modes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from capture_ros.arrays import Array
from capture_ros.bands.model import Curves
from capture_ros.trajectories.network import Network


def modes(rates: Array, times: Array) -> Array:
    """The real parts of exp(rate t) - 1, and then the imaginary ones: (T, 2 M). All start at 0."""
    values = np.expm1(np.outer(times, rates))
    return np.hstack([values.real, values.imag])


@dataclass(frozen=True, eq=False)
class SpectralModel:
    """J time functions, mixed (2 M, J) from modes whose `rates` (M,) have negative real parts.

    Their coefficients (J d) are `linear` (d, J d) in the start, plus the `network`'s residual. So
    the mean is exact at t = 0, and bounded for all time. Replace `times` to query it at others.
    """

    times: Array
    rates: Array
    mixing: Array
    linear: Array
    network: Network

    @cached_property
    def _functions(self) -> Array:
        return modes(self.rates, self.times) @ self.mixing

    def __call__(self, starts: Array) -> Curves:
        """The curves from normalised `starts` (n, d)."""
        coefficients = starts @ self.linear + self.network(starts)
        return Curves(self._functions @ coefficients.reshape(len(starts), -1, starts.shape[1]))
