"""Training pairs: states along each trajectory, with the state that it ended in."""

from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.roa.manifold import Manifold
from capture_ros.trajectories.black_box import BlackBox, Label

_STATES_EACH = 24


class TrainingPairs(NamedTuple):
    """Of n runs: the f `features` (n, 24, f) along each, their `ends` (n, d), `outcomes` (n,)."""

    features: Array
    ends: Array
    outcomes: Array

    @classmethod
    def of(cls, paths: list[Array], manifold: Manifold, black_box: BlackBox) -> "TrainingPairs":
        """From `paths` (T, d), as `manifold` embeds them and the criteria of `black_box` end them.

        States are spaced by arc length, as by time they would pile up at the attractor. They lie
        closer together early on, where runs with different outcomes have yet to part.
        """
        states = np.concatenate(paths)
        features = manifold.features(states)
        steps = np.linalg.norm(np.diff(features, axis=0), axis=1)
        arc = np.cumsum([0, *steps.astype(float)])
        edges = np.cumsum([0, *map(len, paths)])[:, None]
        first = edges[:-1]
        last = edges[1:] - 1
        wanted = arc[first] + (arc[last] - arc[first]) * np.linspace(0, 1, _STATES_EACH) ** 2
        rows = (arc.searchsorted(wanted, side="right") - 1).clip(first, last)
        ends = states[last[:, 0]]
        return cls(features[rows], ends, black_box.labels(ends))

    def joined(self, other: "TrainingPairs") -> "TrainingPairs":
        """These runs, and then those of `other`."""
        return TrainingPairs(*map(np.concatenate, zip(self, other, strict=True)))

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """`count` pairs from `rng`: features (count, f), ends (count, d), and which succeeded."""
        runs = rng.integers(len(self.ends), size=count)
        features = self.features[runs, rng.integers(_STATES_EACH, size=count)]
        return features, self.ends[runs], self.outcomes[runs] == Label.SUCC
