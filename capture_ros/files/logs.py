"""Logs: unbroken runs of states and actions, one period apart."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from capture_ros.arrays import Array


class Role(IntEnum):
    """What an episode was run for. Starts that a model chose must never calibrate it."""

    UNMARKED = 0
    TRAINING = 1
    CALIBRATION = 2


@dataclass(frozen=True, eq=False)
class Log:
    """Rows of `states` (n, d) and of the `actions` (n, m) applied from each row on.

    Consecutive rows with the same label in `runs` (n,) are one period apart. Runs with the same
    label in `episodes` (n,) are parts of one episode, between its gaps. `roles` (n,) hold a `Role`.
    """

    states: Array
    actions: Array
    runs: Array
    episodes: Array
    roles: Array

    @classmethod
    def from_episodes(cls, episodes: Iterable[tuple[Array, Array]]) -> "Log":
        """Join pairs of states (T + 1, d) and actions (T, m). The last action of each is zero."""
        states, actions = zip(*episodes, strict=True)
        padded = [np.pad(part, ((0, 1), (0, 0))) for part in actions]
        labels = np.repeat(np.arange(len(states)), [len(part) for part in states])
        return cls(np.concatenate(states), np.concatenate(padded), labels, labels, 0 * labels)
