"""Logs: unbroken runs of states and actions, one period apart."""

from collections.abc import Iterable, Sequence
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
    """The n rows of a robot's log, with d state names and m action names.

    Attributes:
        states: Each row's state (n, d).
        actions: The action (n, m) that was applied from each row on. A run's last is unused.
        runs: Labels (n,). Consecutive rows with the same label are one period apart.
        episodes: Rising labels (n,). Runs with the same one are an episode's parts, between gaps.
        roles: Each row's `Role` (n,).
    """

    states: Array
    actions: Array
    runs: Array
    episodes: Array
    roles: Array

    @property
    def outcomes(self) -> Array:
        """What a prediction of each row is held against (n, d)."""
        return self.states

    @classmethod
    def from_episodes(cls, episodes: Iterable[tuple[Array, Array]]) -> "Log":
        """Join `episodes` of states (T + 1, d) and actions (T, m), unchecked. Each is one run."""
        states, actions = zip(*episodes, strict=True)
        padded = [np.pad(applied, ((0, 1), (0, 0))) for applied in actions]
        labels = np.repeat(np.arange(len(states)), [*map(len, states)])
        return cls(np.concatenate(states), np.concatenate(padded), labels, labels, 0 * labels)

    @classmethod
    def joined(cls, logs: Sequence["Log"]) -> "Log":
        """`logs` end to end, with their runs and episodes kept apart and numbered from 0."""
        parts = [
            (log.states, log.actions, *map(label_changes, (log.runs, log.episodes)), log.roles)
            for log in logs
        ]
        states, actions, new_run, new_episode, roles = map(np.concatenate, zip(*parts, strict=True))
        runs, episodes = np.cumsum([new_run, new_episode], axis=1) - 1
        if isinstance(logs[0], EstimatedLog):
            measured = np.concatenate([log.outcomes for log in logs])
            return EstimatedLog(states, actions, runs, episodes, roles, measured)
        return cls(states, actions, runs, episodes, roles)


@dataclass(frozen=True, eq=False)
class EstimatedLog(Log):
    """A log whose states are estimates. `measured` (n, d) has each as the sensor showed it."""

    measured: Array

    @property
    def outcomes(self) -> Array:
        """The measured states (n, d)."""
        return self.measured


def label_changes(labels: Array) -> Array:
    """True at the first of `labels` (n,), and at each that differs from the one before."""
    return np.concatenate([[True], labels[1:] != labels[:-1]])
