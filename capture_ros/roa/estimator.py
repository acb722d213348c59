"""The probabilities of each outcome, before any calibration."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array, kernel
from capture_ros.roa.flow import Flow
from capture_ros.roa.lookahead import Lookahead
from capture_ros.roa.manifold import embed
from capture_ros.roa.terminal_states import TerminalStates
from capture_ros.trajectories.black_box import BlackBox, Label

_CHUNK = 256
_SIDES = np.array([0.5, -0.5])


class Estimate(NamedTuple):
    """What the model makes of n starts.

    Attributes:
        probabilities: The shares (n, 3) of samples that succeed, fail and are invalid.
        logits: The log-odds (n,) of success, from the encoder's own output.
        start_failed: Whether each start (n,) meets the failure criterion already.
    """

    probabilities: Array
    logits: Array
    start_failed: Array

    @property
    def confidences(self) -> Array:
        """The probabilities (n, 2) of success and of failure, with ties broken by the logit."""
        tie_break = 1e-3 * (1 + np.arctan(self.logits, dtype=float)[:, None] * _SIDES)
        return self.probabilities[:, :2] + tie_break


@dataclass(frozen=True, eq=False)
class Estimator:
    """Samples where each start will end, and counts the outcomes.

    Attributes:
        black_box: Gives the criteria, which need not be those of the training.
        flow: Samples the terminal states.
        terminal_states: The true ones, by which those samples are classified.
        lookahead: If there is one, it carries each start forward before the flow reads it.
    """

    black_box: BlackBox
    flow: Flow
    terminal_states: TerminalStates
    lookahead: Lookahead | None = None

    @cached_property
    def outcomes(self) -> Array:
        """The `Label` (m + 1,) of each of the m terminal states, and UNC for being near none."""
        return np.append(self.black_box.labels(self.terminal_states.states), Label.UNC)

    def __call__(self, states: Array) -> Estimate:
        """The estimate for `states` (n, d). One that has failed already is sure to fail."""
        manifold = self.flow.manifold
        probabilities = np.zeros((len(states), len(Label)))
        logits = np.empty(len(states))
        start_failed = self.black_box.starts_failed(states)
        for first in range(0, len(states), _CHUNK):
            rows = slice(first, first + _CHUNK)
            reached = states[rows, None]
            failed = start_failed[rows, None]
            if self.lookahead:
                reached, on_the_way = self.lookahead.reached(manifold, self.black_box, states[rows])
                failed = failed | on_the_way
            points, path_logits = self.flow.run(reached)
            nearest = self.terminal_states.nearest(embed(points, manifold.shape))
            nearest = nearest.reshape(len(reached), -1)
            _pool(self.outcomes, nearest, path_logits, failed, probabilities[rows], logits[rows])
        return Estimate(probabilities, logits, start_failed)

    def margins(self, states: Array) -> Array:
        """How sure it is (n,) whether `states` (n, d) succeed, from 0. The logit breaks ties."""
        probabilities, logits, _ = self(states)
        return np.abs(2 * probabilities[:, Label.SUCC] - 1) + 1e-3 * np.abs(logits)


@kernel
def _pool(
    outcomes: Array,
    nearest: Array,
    path_logits: Array,
    failed: Array,
    probabilities: Array,
    logits: Array,
) -> None:
    """Fill the zeroed `probabilities` and the `logits` from each start's samples and paths.

    `nearest` is (n, samples), and `path_logits` and `failed` are (n, paths). The samples of a path
    that has failed count as failing.
    """
    samples = nearest.shape[1]
    paths = path_logits.shape[1]
    for i in range(len(logits)):
        for sample in range(samples):
            has_failed = failed[i, sample * paths // samples]
            probabilities[i, Label.FAIL.value if has_failed else outcomes[nearest[i, sample]]] += 1
        for label in range(probabilities.shape[1]):
            probabilities[i, label] /= samples
        success = failure = 1e-30
        for path in range(paths):
            logit = -np.inf if failed[i, path] else np.float64(path_logits[i, path])
            success += 1 / (1 + np.exp(-logit))
            failure += 1 / (1 + np.exp(logit))
        logits[i] = np.log(success / failure)
