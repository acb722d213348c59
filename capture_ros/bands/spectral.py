"""The default model: a linear flow and a learned residual, both in decaying modes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from capture_ros.arrays import Array
from capture_ros.bands.model import Curves
from capture_ros.trajectories.network import Network


def modes(rates: Array, times: Array) -> Array:
    """exp(rate t) - 1, for M complex `rates` per second, at T `times`. All are 0 at t = 0.

    Returns:
        The real parts, and then the imaginary ones: (T, 2 M).
    """
    values = np.expm1(np.outer(times, rates))
    return np.hstack([values.real, values.imag])


@dataclass(frozen=True, eq=False)
class SpectralModel:
    """Each of d states as a sum of J functions of time, which are made of M decaying modes.

    So the mean is exact at t = 0, and bounded for all time. The names `rates`, `mixing` and
    `linear` are keys of the fitted file.

    Attributes:
        times: The seconds (T,) at which it is evaluated. Replace them to query it at others.
        rates: The modes' complex rates (M,), per second, whose real parts are negative.
        mixing: Takes the modes to the functions (2 M, J).
        linear: Takes a normalised start to the functions' coefficients (d, J d).
        network: Adds its residual to those.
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
        """The normalised change (n, T, d) from normalised `starts` (n, d), with no quantiles."""
        coefficients = starts @ self.linear + self.network(starts)
        return Curves(self._functions @ coefficients.reshape(len(starts), -1, starts.shape[1]))
