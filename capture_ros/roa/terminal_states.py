"""Judging predicted final states by the true ones that they resemble.

A true final state lies exactly on the border of a criterion, so a sample near it would miss half
the time. Each sample instead takes the outcome of the nearest true one, if any is within reach.
"""

from dataclasses import dataclass

import numpy as np

from capture_ros.arrays import Array, kernel
from capture_ros.roa.manifold import Manifold

_MOST = 256
_NEIGHBOUR = 2
_LEAST_REACH = 0.4


@dataclass(frozen=True, eq=False)
class TerminalStates:
    """True final `states` (m, d), their `features` (f, m), and how far each one's `reach` is."""

    states: Array
    features: Array
    reach: Array

    @classmethod
    def choose(cls, manifold: Manifold, ends: Array, rng: np.random.Generator) -> "TerminalStates":
        """Half at random, which follows their density, and half far from all those before."""
        ends = rng.permutation(ends)
        features = manifold.features(ends)
        chosen: list[int] = []
        gaps = np.full(len(ends), np.inf)
        for index in range(min(_MOST, len(ends))):
            chosen.append(index if index < _MOST // 2 else int(gaps.argmax()))
            gaps = np.minimum(gaps, np.linalg.norm(features - features[chosen[-1]], axis=1))
        kept = features[chosen]
        apart = np.sort(np.linalg.norm(kept[:, None] - kept, axis=2), axis=1)
        reach = _LEAST_REACH + apart[:, min(_NEIGHBOUR, len(kept) - 1)]
        return cls(ends[chosen], np.ascontiguousarray(kept.T), reach)

    def nearest(self, features: Array) -> Array:
        """The index (n,) of the ending that each of `features` (f, n) is nearest, or m for none."""
        return _nearest(features, self.features, self.reach**-2)


@kernel
def _nearest(features: Array, known: Array, weights: Array) -> Array:
    count = features.shape[1]
    out, best = np.full(count, len(weights), np.int32), np.ones(count, np.float32)
    squares = np.empty(count, np.float32)
    for ending in range(len(weights)):
        squares[:] = 0
        for row in range(len(features)):
            value, values = known[row, ending], features[row]
            for i in range(count):
                squares[i] += (values[i] - value) * (values[i] - value)
        weight, number = weights[ending], np.int32(ending)
        for i in range(count):
            closer = squares[i] * weight < best[i]
            out[i] = number if closer else out[i]
            best[i] = squares[i] * weight if closer else best[i]
    return out
