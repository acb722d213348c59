"""Logs: unbroken runs of states and actions, one period apart."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from capture_ros.arrays import Array


@dataclass(frozen=True, eq=False)
class Log:
    """Rows of `states` (n, d) and of the `actions` (n, m) applied from each row on.

    Consecutive rows with the same label in `runs` (n,) are one period apart. Runs with the same
    label in `episodes` (n,) are parts of one episode, between its gaps.
    """

    states: Array
    actions: Array
    runs: Array
    episodes: Array

    @classmethod
    def from_episodes(cls, episodes: Iterable[tuple[Array, Array]]) -> "Log":
        """Join pairs of states (T + 1, d) and actions (T, m). The last action of each is zero."""
        states, actions = zip(*episodes, strict=True)
        padded = [np.pad(part, ((0, 1), (0, 0))) for part in actions]
        labels = np.repeat(np.arange(len(states)), [len(part) for part in states])
        return cls(np.concatenate(states), np.concatenate(padded), labels, labels)
