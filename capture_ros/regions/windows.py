"""Open-loop windows of a log, and its division into splits."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.files.logs import Log
from capture_ros.regions.memory import chunk_size
from capture_ros.regions.model import Inputs
from capture_ros.regions.system import System

_BLOCKS = 20


@dataclass(frozen=True, eq=False)
class Windows:
    """Up to H `steps` of a log from each of `rows` (n,); each is cut short at its `lengths` (n,).

    Their states and actions are copied from the log only when they are asked for.
    """

    log: Log
    steps: int
    rows: Array
    lengths: Array
    with_previous: bool = True

    @classmethod
    def of(cls, log: Log, steps: int, chosen: Array | None = None) -> "Windows":
        """A window from every row that has a next one in its run, among the `chosen` rows."""
        chosen = np.ones(len(log.runs), bool) if chosen is None else chosen
        goes_on = np.append((np.diff(log.runs) == 0) & chosen[:-1] & chosen[1:], False)
        rows, ends = np.flatnonzero(goes_on), np.flatnonzero(~goes_on)
        return cls(log, steps, rows, np.minimum(ends[np.searchsorted(ends, rows)] - rows, steps))

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def valid(self) -> Array:
        """Whether each step (H, n) is within its run."""
        return np.arange(self.steps)[:, None] < self.lengths

    @cached_property
    def inputs(self) -> Inputs:
        """What a model is given."""
        log, rows = self.log, self.rows
        known = (rows > 0) & (log.runs[rows - 1] == log.runs[rows]) & self.with_previous
        previous = np.where(known[:, None], log.actions[rows - 1], 0.0)
        parts = log.states[rows], log.actions[self._ends - 1], previous
        return Inputs(*map(_samples_last, parts))

    @cached_property
    def outcomes(self) -> Array:
        """The true states (H, d, n)."""
        return _samples_last(self.log.states[self._ends])

    @property
    def _ends(self) -> Array:
        """Past a run's end, a window repeats its last step; those outcomes are never scored."""
        return self.rows + np.minimum(np.arange(1, self.steps + 1)[:, None], self.lengths)

    def without_previous(self) -> "Windows":
        """The same windows, as a query that does not give the previous action sees them."""
        return replace(self, with_previous=False)

    def first_steps(self) -> "Windows":
        """The first step of each."""
        return replace(self, steps=1, lengths=np.ones_like(self.lengths))

    def take(self, chosen: Array | slice) -> "Windows":
        """Some of the windows."""
        return replace(self, rows=self.rows[chosen], lengths=self.lengths[chosen])

    def sample(self, most: int, rng: np.random.Generator) -> "Windows":
        """At most this many windows, drawn at random."""
        return self.take(np.sort(rng.permutation(len(self))[:most]))

    def chunks(self, system: System, particles: int) -> Iterator["Windows"]:
        """Consecutive batches, which bound the memory that so many particles take."""
        size = chunk_size(system, self.steps, particles)
        for first in range(0, len(self), size):
            yield self.take(slice(first, first + size))


def _samples_last(rows: Array) -> Array:
    return np.ascontiguousarray(rows.swapaxes(-1, -2))


def split(log: Log, steps: int, shares: list[float], rng: np.random.Generator) -> list[Windows]:
    """Windows from about each of `shares` of the log, and from the rest, with no step in two.

    Episodes stay whole, unless one is over a twentieth of the log: that is cut into blocks.
    """
    rows = np.arange(len(log.runs))
    place = rows - np.searchsorted(log.episodes, log.episodes)
    length = max(len(rows) // _BLOCKS, 10 * steps)
    blocks = np.cumsum(place % length == 0) - 1
    order = rng.permutation(blocks[-1] + 1)
    cuts = np.maximum(np.rint(np.cumsum(shares) * len(order)), np.arange(len(shares)) + 1)
    owners = np.searchsorted(cuts, order[blocks], side="right")
    parts = [Windows.of(log, steps, owners == part) for part in range(len(cuts) + 1)]
    if not any(map(len, parts)):
        raise InputError("the log has no two consecutive rows in one run; check 'episode' and 't'")
    return parts
