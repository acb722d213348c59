"""Logs as CSV files."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.files.disk import atomic_write
from capture_ros.files.logs import Log
from capture_ros.files.tables import Table, read_table
from capture_ros.files.task_file import TaskFile


def _changes(labels: Array) -> Array:
    """True at the first row, and where a label differs from the one before."""
    return np.concatenate([[True], labels[1:] != labels[:-1]])


def _seconds(table: Table) -> Array:
    """The `t` column, which holds seconds or ISO 8601 times."""
    cells = table.column("t")
    if ":" not in str(cells.iloc[0]):
        return table.numbers(["t"])[:, 0]
    times = pd.to_datetime(cells, format="ISO8601", utc=True, errors="coerce")
    if times.isna().any():
        raise table.fault(int(times.isna().argmax()), "t", "give seconds, or an ISO 8601 time")
    return (times - times.iloc[0]).dt.total_seconds().to_numpy()


def _read_one(path: Path, task: TaskFile) -> tuple[Array, Array, Array, Array]:
    """States, actions, and whether each row starts a run and an episode."""
    table = read_table(path, task.state + task.action)
    if len(table) < 2:
        raise InputError(f"{path}: has {len(table)} rows; a log needs two or more")
    episodes = np.zeros(len(table), dtype=int)
    if "episode" in table:
        episodes = pd.factorize(table.column("episode"))[0]
        if (episodes < 0).any():
            raise table.fault(int(episodes.argmin()), "episode", "name the episode in every row")
    if "t" in table:
        # With times, episodes may be interleaved. Without, a label that returns is a new episode.
        order = np.argsort(episodes, kind="stable")
        table, episodes = Table(path, table.cells.iloc[order], table.header), episodes[order]
    new_episode = _changes(episodes)
    new_run = new_episode.copy()
    if "t" in table and not new_episode.all():
        intervals = np.diff(_seconds(table))
        regular = np.abs(intervals - task.period) < task.period / 2
        within = ~new_episode[1:]
        usual = np.median(intervals[within])
        if regular[within].mean() >= 0.25:
            usual = intervals[within & regular].mean()
        if abs(usual - task.period) > task.period / 10:
            raise InputError(
                f"{path}: column 't' advances by {usual:.6g} a row, but the task's period is "
                f"{task.period:g} s; give t in seconds and in order, or mend the period"
            )
        new_run[1:] |= ~regular
    actions = table.numbers(task.action, may_be_blank=np.roll(new_run, -1))
    return table.numbers(task.state), np.nan_to_num(actions), new_run, new_episode


def read_logs(paths: Sequence[Path], task: TaskFile) -> Log:
    """Read CSV logs into one. No run or episode spans two files."""
    for index, path in enumerate(paths):
        if path.resolve() in map(Path.resolve, paths[:index]):
            raise InputError(f"{path}: is given twice, which would count its steps twice")
    parts = zip(*(_read_one(path, task) for path in paths), strict=True)
    states, actions, new_run, new_episode = map(np.concatenate, parts)
    return Log(states, actions, np.cumsum(new_run) - 1, np.cumsum(new_episode) - 1)


def write_log(path: Path, log: Log, task: TaskFile) -> None:
    """Write a log as CSV, with each run as an episode that starts at t = 0."""
    frame = pd.DataFrame(np.hstack([log.states, log.actions]), columns=[*task.state, *task.action])
    frame.insert(0, "episode", log.runs)
    frame.insert(1, "t", (frame.groupby("episode").cumcount() * task.period).round(9))
    with atomic_write(path) as file:
        frame.to_csv(file, index=False)
