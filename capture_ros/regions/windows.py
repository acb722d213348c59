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

MIN_REST_SHARE = 0.05  # less than this moves the coverage in motion by half a point at most
_BLOCKS = 20  # that a log of one long episode is cut into
_MIN_BLOCK_WINDOWS = 4  # end to end, as none may cross into another split
_MIN_BLOCK_ROWS = 20


@dataclass(frozen=True, eq=False)
class Windows:
    """n stretches of consecutive steps in a log, whose values are copied only when asked for.

    Attributes:
        log: The log.
        steps: The length H of a whole window.
        rows: (n,). The row that each starts from.
        remaining: (n,). The steps from there to the end of its run, or of its split.
        memory: What the inputs tell of the time before each window: nothing at 0, the action at 1,
            and otherwise a history of so many periods.
        is_held: Whether the inputs hold each window's first action, as if the rest were not known.
    """

    log: Log
    steps: int
    rows: Array
    remaining: Array
    memory: int = 1
    is_held: bool = False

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
        return cls(log, steps, rows, remaining)

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def lengths(self) -> Array:
        """Each window's steps (n,), which are fewer than H where its run ends."""
        return np.minimum(self.remaining, self.steps)

    @cached_property
    def earlier(self) -> Array:
        """How many rows (n,) of its run come before each window."""
        return self.rows - np.searchsorted(self.log.runs, self.log.runs[self.rows])

    @property
    def has_history(self) -> Array:
        """Whether each window (n,) has a whole history behind it. An action may be unknown."""
        return self.earlier >= (self.memory if self.memory > 1 else 0)

    @cached_property
    def valid(self) -> Array:
        """Whether each step (H, n) is within its run."""
        return np.arange(self.steps)[:, None] < self.lengths

    @cached_property
    def inputs(self) -> Inputs:
        """The starts and actions to roll a model out from."""
        log = self.log
        rows = self.rows
        if self.memory > 1:
            past = rows - np.minimum(np.arange(self.memory, 0, -1)[:, None], self.earlier)
            previous = np.concatenate([log.states[past], log.actions[past]], axis=2)
        else:
            previous = log.actions[rows - 1] * (self.earlier[:, None] > 0) * self.memory + 0.0
        actions = log.actions[self._outcome_rows - 1]
        if self.is_held:
            actions[:] = actions[0]
        return Inputs(*map(_samples_last, (log.states[rows], actions, previous)))

    @cached_property
    def outcomes(self) -> Array:
        """The logged state after each step: (H, states, n)."""
        return _samples_last(self.log.outcomes[self._outcome_rows])

    @property
    def _outcome_rows(self) -> Array:
        """Past a run's end, a window repeats its last step; those outcomes are never scored."""
        return self.rows + np.minimum(np.arange(1, self.steps + 1)[:, None], self.lengths)

    def first_steps(self) -> "Windows":
        """The same windows, cut to one step."""
        return replace(self, steps=1)

    def take(self, selection: Array | slice) -> "Windows":
        """The windows in `selection`: indices, a mask or a slice."""
        return replace(self, rows=self.rows[selection], remaining=self.remaining[selection])

    def joined(self, other: "Windows") -> "Windows":
        """These windows and an `other` split's, in the log's order."""
        rows = np.concatenate([self.rows, other.rows])
        remaining = np.concatenate([self.remaining, other.remaining])
        return replace(self, rows=rows, remaining=remaining).take(np.argsort(rows))

    def sample(self, count: int, rng: np.random.Generator) -> "Windows":
        """At most `count` windows, drawn by `rng` without replacement, in the log's order."""
        return self.take(np.sort(rng.permutation(len(self))[:count]))

    def chunks(self, system: System, particles: int) -> Iterator["Windows"]:
        """Consecutive batches, each small enough to roll out with `particles` of `system`."""
        return map(self.take, chunk_slices(len(self), chunk_size(system, self.steps, particles)))


def _samples_last(rows: Array) -> Array:
    return np.ascontiguousarray(rows.swapaxes(-1, -2))


def split(
    log: Log, moving: Array, steps: int, fractions: list[float], rng: np.random.Generator
) -> list[Windows]:
    """Divide a log at random into splits that share no step.

    Args:
        log: Its long rests are divided apart from its motion, so that each split has some of
            both. Episodes stay whole, unless one is over a twentieth: that is cut into blocks.
        moving: Whether the robot moves at each row.
        steps: The length of a window.
        fractions: About how much of the log each split has. One more split has the rest.
        rng: Shuffles the episodes and blocks.

    Raises:
        InputError: The log has no step at all.
    """
    from scipy.ndimage import maximum_filter1d

    is_parked = ~maximum_filter1d(moving, 2 * steps + 1)
    if not MIN_REST_SHARE < is_parked.mean() < 1:
        is_parked[:] = False
    split_of_row = np.empty(len(moving), np.int64)
    for rows in (~is_parked, is_parked):
        if rows.any():
            split_of_row[rows] = _deal(log.episodes[rows], steps, fractions, rng)
    splits = [Windows.of(log, steps, split_of_row == index) for index in range(len(fractions) + 1)]
    if not any(map(len, splits)):
        raise InputError("the log has no two consecutive rows in one run; check 'episode' and 't'")
    return splits


def _deal(episodes: Array, steps: int, fractions: list[float], rng: np.random.Generator) -> Array:
    """The split of each row, given the rising labels of their episodes."""
    row_in_episode = np.arange(len(episodes)) - np.searchsorted(episodes, episodes)
    block_length = max(len(episodes) // _BLOCKS, _MIN_BLOCK_WINDOWS * steps, _MIN_BLOCK_ROWS)
    blocks = np.cumsum(row_in_episode % block_length == 0) - 1
    order = rng.permutation(blocks[-1] + 1)
    cuts = np.maximum(np.rint(np.cumsum(fractions) * len(order)), np.arange(len(fractions)) + 1)
    return np.searchsorted(cuts, order[blocks], side="right")
