"""Logs as files: tables and bags."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.files.disk import atomic_write
from capture_ros.files.logs import Log, Role
from capture_ros.files.tables import Table, is_parquet, read_table
from capture_ros.files.task_file import TaskFile

_logger = logging.getLogger(__name__)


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


def _roles(table: Table) -> Array:
    """From a `role` column, or from episode names as `capture roa suggest` writes them."""
    roles = np.zeros(len(table), int)
    for column, ending in (("episode", r"-\w+-\d+"), ("role", "")):
        if column in table:
            codes, names = pd.factorize(table.column(column), use_na_sentinel=False)
            for role in (Role.CALIBRATION, Role.TRAINING):
                marked = names.astype(str).str.fullmatch(role.name + ending, case=False, na=False)
                roles[marked[codes] & (roles != Role.TRAINING)] = role
    return roles


def _open(path: Path, task: TaskFile) -> Table:
    if path.is_dir() or path.suffix in (".mcap", ".db3") or path.name == "metadata.yaml":
        from capture_ros.files.bags import read_bag

        return read_bag(path, task)
    return read_table(path, task.state + task.action)


def _read_one(path: Path, task: TaskFile) -> tuple[Array, ...]:
    """States, actions, whether each row starts a run and an episode, and its role."""
    table = _open(path, task)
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
        table, episodes = table.take(order), episodes[order]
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
    states, actions = (
        table.numbers(names, may_be_blank=True) for names in (task.state, task.action)
    )
    # An empty state drops its row. An empty action only ends its run.
    lost, idle = np.isnan(states.sum(axis=1)), np.isnan(actions.sum(axis=1))
    new_run[1:] |= (lost | idle)[:-1]
    if (blank := lost | (idle & ~np.roll(new_episode, -1))).mean() > 0.5:
        row = int(blank.argmax())
        name = (*task.state, *task.action)[int(np.isnan([*states[row], *actions[row]]).argmax())]
        raise table.fault(row, name, "over half of the rows lack a value, so fill them in")
    new_episode = _changes(np.cumsum(new_episode)[~lost])
    new_run = _changes(np.cumsum(new_run)[~lost])
    if (gaps := new_run.sum() - new_episode.sum()) or lost.any():
        _logger.warning(
            "%s: skipped %d rows with an empty state, and the steps across %d gaps",
            path,
            lost.sum(),
            gaps,
        )
    return states[~lost], np.nan_to_num(actions[~lost]), new_run, new_episode, _roles(table)[~lost]


def read_logs(paths: Sequence[Path], task: TaskFile) -> Log:
    """Read logs into one. No run or episode spans two files."""
    for index, path in enumerate(paths):
        if path.resolve() in map(Path.resolve, paths[:index]):
            raise InputError(f"{path}: is given twice, which would count its steps twice")
    parts = zip(*(_read_one(path, task) for path in paths), strict=True)
    states, actions, new_run, new_episode, roles = map(np.concatenate, parts)
    return Log(states, actions, np.cumsum(new_run) - 1, np.cumsum(new_episode) - 1, roles)


def write_log(path: Path, log: Log, task: TaskFile) -> None:
    """Write a log as CSV or Parquet, with each run as an episode that starts at t = 0."""
    frame = pd.DataFrame(np.hstack([log.states, log.actions]), columns=[*task.state, *task.action])
    frame.insert(0, "episode", log.runs)
    frame.insert(1, "t", (frame.groupby("episode").cumcount() * task.period).round(9))
    with atomic_write(path) as file:
        (frame.to_parquet if is_parquet(path) else frame.to_csv)(file, index=False)
