"""Open-loop windows of a log, and its division into splits."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from capture_ros.arrays import Array, chunk_slices
from capture_ros.errors import InputError
from capture_ros.files.logs import Log
from capture_ros.regions.memory import chunk_size
from capture_ros.regions.model import Inputs
from capture_ros.regions.system import System

_BLOCKS = 20  # that a log of one long episode is cut into


@dataclass(frozen=True, eq=False)
class Windows:
    """n stretches of consecutive steps in a log, whose values are copied only when asked for.

    Attributes:
        log: The log.
        steps: The length H of a whole window.
        rows: (n,). The row that each starts from.
        lengths: (n,). Its steps, which are fewer than H where its run ends.
        with_previous: Whether the inputs include the action before each window.
    """

    log: Log
    steps: int
    rows: Array
    lengths: Array
    with_previous: bool = True

    @classmethod
    def of(cls, log: Log, steps: int, mask: Array | None = None) -> "Windows":
        """A window of up to `steps` from every row of `log` that has a next one in its run.

        With a `mask` over the rows, the windows stay within those that it selects.
        """
        has_next = np.diff(log.runs) == 0
        if mask is not None:
            has_next &= mask[:-1] & mask[1:]
        rows = np.flatnonzero(has_next)
        ends = np.flatnonzero(np.append(~has_next, True))
        remaining = ends[np.searchsorted(ends, rows)] - rows
        return cls(log, steps, rows, np.minimum(remaining, steps))

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def valid(self) -> Array:
        """Whether each step (H, n) is within its run."""
        return np.arange(self.steps)[:, None] < self.lengths

    @cached_property
    def inputs(self) -> Inputs:
        """The starts and actions to roll a model out from."""
        log = self.log
        rows = self.rows
        has_previous = (rows > 0) & (log.runs[rows - 1] == log.runs[rows]) & self.with_previous
        previous = np.where(has_previous[:, None], log.actions[rows - 1], 0.0)
        actions = log.actions[self._outcome_rows - 1]
        return Inputs(*map(_samples_last, (log.states[rows], actions, previous)))

    @cached_property
    def outcomes(self) -> Array:
        """The logged state after each step: (H, states, n)."""
        return _samples_last(self.log.states[self._outcome_rows])

    @property
    def _outcome_rows(self) -> Array:
        """Past a run's end, a window repeats its last step; those outcomes are never scored."""
        return self.rows + np.minimum(np.arange(1, self.steps + 1)[:, None], self.lengths)

    def without_previous(self) -> "Windows":
        """The same windows, as a query that does not give the previous action sees them."""
        return replace(self, with_previous=False)

    def first_steps(self) -> "Windows":
        """The same windows, cut to one step."""
        return replace(self, steps=1, lengths=np.ones_like(self.lengths))

    def take(self, selection: Array | slice) -> "Windows":
        """The windows in `selection`: indices, a mask or a slice."""
        return replace(self, rows=self.rows[selection], lengths=self.lengths[selection])

    def sample(self, count: int, rng: np.random.Generator) -> "Windows":
        """At most `count` windows, drawn by `rng` without replacement, in the log's order."""
        return self.take(np.sort(rng.permutation(len(self))[:count]))

    def chunks(self, system: System, particles: int) -> Iterator["Windows"]:
        """Consecutive batches, each small enough to roll out with `particles` of `system`."""
        return map(self.take, chunk_slices(len(self), chunk_size(system, self.steps, particles)))


def _samples_last(rows: Array) -> Array:
    return np.ascontiguousarray(rows.swapaxes(-1, -2))


def split(log: Log, steps: int, fractions: list[float], rng: np.random.Generator) -> list[Windows]:
    """Divide a log at random into splits that share no step.

    Args:
        log: Its episodes stay whole, unless one is over a twentieth of it: that is cut into blocks.
        steps: The length of a window.
        fractions: About how much of the log each split has. One more split has the rest.
        rng: Shuffles the episodes and blocks.

    Raises:
        InputError: The log has no step at all.
    """
    row_in_episode = np.arange(len(log.runs)) - np.searchsorted(log.episodes, log.episodes)
    block_length = max(len(log.runs) // _BLOCKS, 10 * steps)
    blocks = np.cumsum(row_in_episode % block_length == 0) - 1
    order = rng.permutation(blocks[-1] + 1)
    cuts = np.maximum(np.rint(np.cumsum(fractions) * len(order)), np.arange(len(fractions)) + 1)
    split_of_row = np.searchsorted(cuts, order[blocks], side="right")
    splits = [Windows.of(log, steps, split_of_row == index) for index in range(len(cuts) + 1)]
    if not any(map(len, splits)):
        raise InputError("the log has no two consecutive rows in one run; check 'episode' and 't'")
    return splits
