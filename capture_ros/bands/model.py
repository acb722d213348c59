"""What a band is built from: a model of the mean, and the shape of its errors.

Shapes are for n starts, T times and d states.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.trajectories.network import Network


class Scaling(NamedTuple):
    """Normalised states count in `unit` (d,) from `centre` (d,), and wrap where `is_angle` (d,)."""

    centre: Array
    unit: Array
    is_angle: Array

    def __call__(self, starts: Array) -> Array:
        """`starts` (n, d), normalised."""
        return wrap(starts - self.centre, self.is_angle) / self.unit


class Curves(NamedTuple):
    """A `mean` (n, T, d), and how far any uncalibrated quantiles lie `below` and `above` it.

    Those two are either both arrays like the mean, or both zero.
    """

    mean: Array
    below: Array | float = 0.0
    above: Array | float = 0.0

    def excess(self, errors: Array) -> Array:
        """How far `errors` (n, T, d) from the mean lie outside the quantiles; negative within."""
        return np.maximum(-errors - self.below, errors - self.above)


# From normalised starts (n, d) to normalised curves, whose mean is the change since the start.
Model = Callable[[Array], Curves]


@dataclass(frozen=True, eq=False)
class Spread:
    """What a nonconformity score divides an error by, in normalised units.

    Attributes:
        profile: The usual size (T, d) of an error over time.
        network: If there is one, it gives the log of a factor (d,) on that for each start.
    """

    profile: Array
    network: Network | None = None

    def __call__(self, starts: Array) -> Array:
        """The scales (n, T, d) for normalised `starts` (n, d)."""
        if self.network is None:
            return np.broadcast_to(self.profile, (len(starts), *self.profile.shape))
        return np.exp(self.network(starts).clip(-30, 60))[:, None] * self.profile
