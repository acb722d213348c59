"""Logged episodes as trajectories, kept apart by what they may be used for."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.files.logs import Role
from capture_ros.files.task_file import TaskFile


class Logged(NamedTuple):
    """Trajectories (T, d) for `training`, and for `calibration`."""

    training: list[Array]
    calibration: list[Array]


def read_runs(paths: Sequence[Path], spec: TaskFile, whole: bool) -> list[tuple[Role, Array]]:
    """Each episode's role and states: `whole`, or only up to its first gap."""
    if not paths:
        return []
    from capture_ros.files.log_files import read_logs

    log = read_logs(paths, spec.model_copy(update={"action": ()}))
    episodes = np.split(np.arange(len(log.runs)), np.flatnonzero(np.diff(log.episodes)) + 1)
    return [
        (
            Role(log.roles[rows[0]]),
            log.states[rows if whole else rows[log.runs[rows] == log.runs[rows[0]]]],
        )
        for rows in episodes
    ]


def divide(runs: list[tuple[Role, Array]], held_out: int, rng: np.random.Generator) -> Logged:
    """Marked runs keep their roles. Only if none is marked do `held_out` random ones calibrate."""
    runs = [runs[index] for index in rng.permutation(len(runs))]
    if all(role == Role.UNMARKED for role, _ in runs):
        if runs and held_out >= len(runs):
            raise InputError(
                f"the logs hold {len(runs)} episodes, and {held_out} are to calibrate; "
                "log more, each under its own 'episode'"
            )
        return Logged([path for _, path in runs[held_out:]], [path for _, path in runs[:held_out]])
    training = [path for role, path in runs if role != Role.CALIBRATION]
    # A start that was run twice is not two independent draws.
    seen = {path[0].tobytes() for path in training}
    fresh = {path[0].tobytes(): path for role, path in runs if role == Role.CALIBRATION}
    return Logged(training, [path for start, path in fresh.items() if start not in seen])
