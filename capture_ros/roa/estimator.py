"""The probabilities of each outcome, before any calibration."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array, kernel
from capture_ros.roa.flow import Flow
from capture_ros.roa.lookahead import Lookahead
from capture_ros.roa.manifold import embed
from capture_ros.roa.terminal_states import TerminalStates
from capture_ros.trajectories.black_box import BlackBox, Label

_CHUNK = 64


class Estimate(NamedTuple):
    """The `shares` (n, 3) of samples that succeed, fail and are invalid, and success `logits`."""

    shares: Array
    logits: Array

    @property
    def confidence(self) -> Array:
        """The share that succeeds, with ties broken by the logit."""
        return self.shares[:, Label.SUCC] + 1e-3 * (1 + np.arctan(self.logits, dtype=float) / 2)


@dataclass(frozen=True, eq=False)
class Estimator:
    """A flow, and the `outcomes` (m + 1, 3), one-hot, of its endings and of having none."""

    black_box: BlackBox
    flow: Flow
    terminal_states: TerminalStates
    outcomes: Array
    lookahead: Lookahead | None

    @classmethod
    def of(
        cls,
        flow: Flow,
        endings: TerminalStates,
        black_box: BlackBox,
        lookahead: Lookahead | None = None,
    ) -> "Estimator":
        """Under the criteria of `black_box`, which need not be those of the training."""
        outcomes = np.eye(len(Label))[[*black_box.labels(endings.states), Label.UNC]]
        return cls(black_box, flow, endings, outcomes, lookahead)

    def __call__(self, states: Array) -> Estimate:
        """The estimate for `states` (n, d). One that has failed already is sure to fail."""
        shares, logits = np.empty((len(states), len(Label))), np.empty(len(states))
        manifold, has_failed = self.flow.manifold, self.black_box.starts_failed(states)
        for first in range(0, len(states), _CHUNK):
            rows = slice(first, first + _CHUNK)
            reached, failed = states[rows, None], np.zeros((len(shares[rows]), 1), bool)
            if self.lookahead:
                reached, failed = self.lookahead.reached(manifold, self.black_box, states[rows])
            points, each = self.flow.run(reached)
            nearest = self.terminal_states.nearest(embed(points, manifold.shape)).reshape(
                len(each), -1
            )
            failed |= has_failed[rows, None]
            _tally(self.outcomes, nearest, each, failed, shares[rows], logits[rows])
        return Estimate(shares, logits)

    def margins(self, states: Array) -> Array:
        """How sure it is (n,) whether `states` (n, d) succeed. The logit breaks ties."""
        shares, logits = self(states)
        return np.abs(2 * shares[:, Label.SUCC] - 1) + 1e-3 * np.abs(logits)


@kernel
def _tally(
    outcomes: Array, nearest: Array, each: Array, failed: Array, shares: Array, logits: Array
) -> None:
    """Pool the samples and the paths of each start. A path that has failed counts as failing."""
    samples, paths = nearest.shape[1], each.shape[1]
    for i in range(len(shares)):
        shares[i], good, bad = 0, 1e-30, 1e-30
        for sample in range(samples):
            if failed[i, sample * paths // samples]:
                shares[i, Label.FAIL.value] += 1
            else:
                shares[i] += outcomes[nearest[i, sample]]
        for path in range(paths):
            logit = -np.inf if failed[i, path] else np.float64(each[i, path])
            good, bad = good + 1 / (1 + np.exp(-logit)), bad + 1 / (1 + np.exp(logit))
        shares[i] /= samples
        logits[i] = np.log(good / bad)
