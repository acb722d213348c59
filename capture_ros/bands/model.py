"""What a band is built from: a model of the mean, and the shape of its errors."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.trajectories.network import Network


class Scaling(NamedTuple):
    """States are counted in `unit` (d,) from `centre` (d,)."""

    centre: Array
    unit: Array
    is_angle: Array

    def __call__(self, starts: Array) -> Array:
        """The normalised starts (n, d)."""
        return wrap(starts - self.centre, self.is_angle) / self.unit


class Curves(NamedTuple):
    """The `change` (n, T, d) from the start, and any raw quantiles `below` and `above` that."""

    mean: Array
    below: Array | float = 0.0
    above: Array | float = 0.0

    def excess(self, errors: Array) -> Array:
        """How far `errors` from the mean lie outside the raw quantiles."""
        return np.maximum(-errors - self.below, errors - self.above)


class Model(Protocol):
    """Maps normalised starts (n, d) to normalised curves, on the times that it was given."""

    def __call__(self, starts: Array) -> Curves:
        """The curves."""


@dataclass(frozen=True, eq=False)
class Spread:
    """What a score divides a miss by: a `profile` (T, d), times a network's factor."""

    profile: Array
    network: Network | None = None

    def __call__(self, starts: Array) -> Array:
        """The weights (n, T, d) for normalised `starts` (n, d)."""
        if self.network is None:
            return np.broadcast_to(self.profile, (len(starts), *self.profile.shape))
        return np.exp(self.network(starts).clip(-30, 60))[:, None] * self.profile
