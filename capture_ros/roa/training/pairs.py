"""Training pairs: states along each trajectory, with the state that it ended in."""

from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.roa.manifold import Manifold
from capture_ros.trajectories.black_box import BlackBox, Label

_EACH = 24


class TrainingPairs(NamedTuple):
    """For n runs: `features` (n, 24, f) along each, its final state (n, d), and its outcome."""

    features: Array
    finals: Array
    outcomes: Array

    @classmethod
    def of(cls, paths: list[Array], manifold: Manifold, black_box: BlackBox) -> "TrainingPairs":
        """Space the states by arc length, as by time they would pile up at the attractor.

        They lie closer together early on, where runs with different outcomes have yet to part.
        """
        features = manifold.features(np.concatenate(paths))
        arc = np.cumsum([0, *np.linalg.norm(np.diff(features, axis=0), axis=1).astype(float)])
        last = np.cumsum([len(path) for path in paths])[:, None] - 1
        first = np.concatenate([[[0]], last[:-1] + 1])
        places = arc[first] + (arc[last] - arc[first]) * np.linspace(0, 1, _EACH) ** 2
        rows = (np.searchsorted(arc, places, side="right") - 1).clip(first, last)
        finals = np.array([path[-1] for path in paths])
        return cls(features[rows], finals, black_box.labels(finals))

    def joined(self, other: "TrainingPairs") -> "TrainingPairs":
        """These runs, and then the others."""
        return TrainingPairs(*map(np.concatenate, zip(self, other, strict=True)))

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """Random states' features (count, f), their final states, and whether those succeeded."""
        runs = rng.integers(len(self.finals), size=count)
        features = self.features[runs, rng.integers(_EACH, size=count)]
        return features, self.finals[runs], self.outcomes[runs] == Label.SUCC
