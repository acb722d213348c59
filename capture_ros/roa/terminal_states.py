"""Classifying predicted terminal states by the nearest true ones.

A true terminal state lies exactly on the border of a criterion, so a sample near it would miss half
the time. Each sample instead takes the outcome of the nearest true one, if any is within reach.
"""

from dataclasses import dataclass

import numpy as np

from capture_ros.arrays import Array, kernel
from capture_ros.lanes import WIDTH, broadcast, fma, lane_table, load, store, where
from capture_ros.roa.manifold import Manifold

_MAX_STATES = 256
_NEIGHBOUR = 2  # a state reaches as far as its second nearest neighbour, plus the least reach
_MIN_REACH = 0.4


@dataclass(frozen=True, eq=False)
class TerminalStates:
    """Where m of the training runs ended. The fields' names are keys of the fitted file.

    Attributes:
        states: (m, d), in the task's units.
        features: Their embedding (f, m), in single precision.
        reach: The distance (m,) in that embedding within which a sample may take each's outcome.
    """

    states: Array
    features: Array
    reach: Array

    @classmethod
    def choose(cls, manifold: Manifold, ends: Array, rng: np.random.Generator) -> "TerminalStates":
        """Keep at most 256 of the `ends` (n, d), as `manifold` embeds them.

        `rng` draws half, which follow their density. The rest are by farthest-point sampling.
        """
        ends = rng.permutation(ends)
        features = manifold.features(ends)
        chosen: list[int] = []
        distances = np.full(len(ends), np.inf)  # to the nearest chosen one
        for index in range(min(_MAX_STATES, len(ends))):
            latest = index if index < _MAX_STATES // 2 else int(distances.argmax())
            chosen.append(latest)
            distances = np.minimum(distances, np.linalg.norm(features - features[latest], axis=1))
        kept = features[chosen]
        neighbours = np.sort(np.linalg.norm(kept[:, None] - kept, axis=2))
        reach = _MIN_REACH + neighbours[:, min(_NEIGHBOUR, len(kept) - 1)]
        return cls(ends[chosen], kept.T.copy(), reach)

    def nearest(self, features: Array) -> Array:
        """The index (n,) of the state that each of `features` (f, n) is nearest, or m for none.

        Distances count in units of each state's reach, and must be under 1.
        """
        features = np.ascontiguousarray(features, np.float32)
        return _nearest(features, self.features, self.reach**-2)


@kernel
def _nearest(features: Array, terminal_features: Array, weights: Array) -> Array:
    size, count = features.shape
    nearest = np.empty(count, np.float32)
    own = lane_table(1, size)[0]
    for first in range(0, count, WIDTH):
        for row in range(size):
            store(own, (row,), load(features, (row, first)))
        best = broadcast(1)
        index = broadcast(len(weights))
        for terminal, weight in enumerate(weights):
            squares = broadcast(0)
            for row in range(size):
                offset = load(own, (row,)) - terminal_features[row, terminal]
                squares = fma(offset, offset, squares)
            distance = squares * weight
            index = where(distance < best, terminal, index)
            best = min(distance, best)
        store(nearest, (first,), index)
    return nearest.astype(np.int32)
