"""Open-loop windows of a log, and its division into splits."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.files.logs import Log
from capture_ros.regions.model import Inputs

CHUNK = 4096
_BLOCKS = 20


@dataclass(frozen=True, eq=False)
class Windows:
    """A model's `inputs` for H steps from each of n rows, and the true `outcomes` (H, d, n).

    `valid` (H, n) is false for the steps past the end of a run.
    """

    inputs: Inputs
    outcomes: Array
    valid: Array

    @classmethod
    def of(cls, log: Log, steps: int, parts: Array | None = None) -> "Windows":
        """A window from every row that has a next one in its run, and with its label in `parts`."""
        parts = log.runs if parts is None else parts
        rows = np.arange(len(log.runs))
        wanted = rows + np.arange(1, steps + 1)[:, None]
        ends = np.minimum(wanted, rows[-1])
        same = (wanted == ends) & (log.runs[ends] == log.runs) & (parts[ends] == parts)
        valid = np.logical_and.accumulate(same & (parts >= 0), axis=0)
        kept = valid[0]
        # Past a run's end, a window repeats its last step; those outcomes are never scored.
        ends = np.minimum(ends, rows + valid.sum(axis=0))[:, kept]
        actions, outcomes = log.actions[ends - 1], log.states[ends]
        continues = np.diff(log.runs, prepend=-1) == 0
        previous = np.roll(log.actions, 1, axis=0) * continues[:, None]
        inputs = Inputs(log.states[kept].T, actions.swapaxes(1, 2), previous[kept].T)
        return cls(inputs, outcomes.swapaxes(1, 2), valid[:, kept])

    def __len__(self) -> int:
        return int(self.valid.shape[1])

    @property
    def steps(self) -> int:
        """The windows' length, H."""
        return len(self.valid)

    def without_previous(self) -> "Windows":
        """The same windows, as a query that does not give the previous action sees them."""
        return replace(self, inputs=Inputs.of(self.inputs.starts, self.inputs.actions))

    def take(self, chosen: Array | slice) -> "Windows":
        """Some of the windows."""
        parts = (*self.inputs, self.outcomes, self.valid)
        *inputs, outcomes, valid = (np.ascontiguousarray(part[..., chosen]) for part in parts)
        return Windows(Inputs(*inputs), outcomes, valid)

    def sample(self, most: int, rng: np.random.Generator) -> "Windows":
        """At most this many windows, drawn at random."""
        return self.take(np.sort(rng.permutation(len(self))[:most]))

    def chunks(self) -> Iterator["Windows"]:
        """Consecutive batches, which bound the memory that particles take."""
        for first in range(0, len(self), CHUNK):
            yield self.take(slice(first, first + CHUNK))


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
    parts = [
        Windows.of(log, steps, np.where(owners == part, 0, -1)) for part in range(len(cuts) + 1)
    ]
    if not any(map(len, parts)):
        raise InputError("the log has no two consecutive rows in one run; check 'episode' and 't'")
    return parts
