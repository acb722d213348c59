"""Logs as files: tables and bags."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.files.disk import atomic_write, same_file
from capture_ros.files.formulas import as_text
from capture_ros.files.headings import EPISODE, ROLE, TIME, Headings, is_misspelt, setpoint_headings
from capture_ros.files.logs import Log, Role
from capture_ros.files.signals import Signals
from capture_ros.files.tables import Table, is_parquet, read_table

_ROLES = {Role.CALIBRATION: r"cal|calib.*", Role.TRAINING: r"train.*"}
_SUGGESTED = {role: rf"{role.name}-\w+-\d+" for role in _ROLES}
_logger = logging.getLogger(__name__)


def _changes(labels: Array) -> Array:
    """True at the first row, and where a label differs from the one before."""
    return np.concatenate([[True], labels[1:] != labels[:-1]])


def _seconds(table: Table, heading: str) -> Array:
    """The column of times, which holds seconds or ISO 8601 times."""
    cells = table.column(heading)
    if ":" not in str(cells.iloc[0]):
        return table.numbers([heading])[:, 0]
    times = pd.to_datetime(cells, format="ISO8601", utc=True, errors="coerce")
    if times.isna().any():
        raise table.fault(int(times.isna().argmax()), heading, "give seconds, or an ISO 8601 time")
    return (times - times.iloc[0]).dt.total_seconds().to_numpy()


def _roles(table: Table, episode: str | None, role: str | None) -> Array:
    """From the column of roles, or from episode names as `capture roa suggest` writes them."""
    roles = np.zeros(len(table), int)
    for heading, patterns in ((episode, _SUGGESTED), (role, _ROLES)):
        if heading is None:
            continue
        codes, names = pd.factorize(table.column(heading).astype("string").fillna(""))
        for marked, pattern in patterns.items():
            matches = np.asarray(names.str.fullmatch(pattern, case=False), bool)
            roles[matches[codes] & (roles != Role.TRAINING)] = marked
    if role is not None:
        unmarked = np.flatnonzero(roles == Role.UNMARKED)
        words = table.column(role).astype("string").fillna("").str.lower().iloc[unmarked]
        for word in words.unique():
            if any(is_misspelt(word, known.name.lower()) for known in _ROLES):
                row = unmarked[(words == word).argmax()]
                raise table.fault(int(row), role, "write training or calibration")
    return roles


def _open(path: Path, spec: Signals, names: tuple[str, ...]) -> Table:
    if path.is_dir() or path.suffix in (".mcap", ".db3") or path.name == "metadata.yaml":
        from capture_ros.files.bags import read_bag

        return read_bag(path, spec)
    return read_table(path, names)


def _parse(table: Table, spec: Signals, action: tuple[str, ...]) -> tuple[Array, ...]:
    """States, the `action` columns, whether each row starts a run and an episode, and its role."""
    path = table.path
    if len(table) < 2:
        raise InputError(f"{path}: has {len(table)} rows; a log needs two or more")
    headings = Headings(table, spec)
    episode, time, role = (headings.find(column) for column in (EPISODE, TIME, ROLE))
    episodes = np.zeros(len(table), dtype=int)
    if episode:
        episodes, labels = pd.factorize(table.column(episode))
        if (episodes < 0).any():
            raise table.fault(int(episodes.argmin()), episode, "name the episode in every row")
        episodes = pd.factorize(labels.astype(str).str.normalize("NFKC"))[0][episodes]
    if time:
        # With times, episodes may be interleaved. Without, a label that returns is a new episode.
        order = np.argsort(episodes, kind="stable")
        table, episodes = table.take(order), episodes[order]
    new_episode = _changes(episodes)
    new_run = new_episode.copy()
    if time and not new_episode.all():
        intervals = np.diff(_seconds(table, time))
        regular = np.abs(intervals - spec.period) < spec.period / 2
        within = ~new_episode[1:]
        usual = np.median(intervals[within])
        if regular[within].mean() >= 0.25:
            usual = intervals[within & regular].mean()
        if abs(usual - spec.period) > spec.period / 10:
            raise InputError(
                f"{path}: column '{time}' advances by {usual:.6g} a row, but the task's period is "
                f"{spec.period:g} s; give t in seconds and in order, or mend the period"
            )
        new_run[1:] |= ~regular
    states, actions = (table.numbers(names, may_be_blank=True) for names in (spec.state, action))
    # An empty state drops its row. An empty action only ends its run.
    lost, idle = np.isnan(states.sum(axis=1)), np.isnan(actions.sum(axis=1))
    new_run[1:] |= (lost | idle)[:-1]
    if (blank := lost | (idle & ~np.roll(new_episode, -1))).mean() > 0.5:
        row = int(blank.argmax())
        name = (*spec.state, *action)[int(np.isnan([*states[row], *actions[row]]).argmax())]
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
    roles = _roles(table, episode, role)
    return states[~lost], np.nan_to_num(actions[~lost]), new_run, new_episode, roles[~lost]


def _require_distinct(paths: Sequence[Path]) -> None:
    for index, path in enumerate(paths):
        if any(same_file(path, earlier) for earlier in paths[:index]):
            raise InputError(f"{path}: is given twice, which would count its steps twice")


def _joined(parts: Iterable[tuple[Array, ...]]) -> Log:
    states, actions, new_run, new_episode, roles = map(np.concatenate, zip(*parts, strict=True))
    return Log(states, actions, np.cumsum(new_run) - 1, np.cumsum(new_episode) - 1, roles)


def read_logs(paths: Sequence[Path], spec: Signals) -> Log:
    """Read logs into one. No run or episode spans two files."""
    _require_distinct(paths)
    tables = (_open(path, spec, spec.state + spec.action) for path in paths)
    return _joined(_parse(table, spec, spec.action) for table in tables)


def read_closed_loop_logs(paths: Sequence[Path], spec: Signals) -> Iterator[Log]:
    """A log for each file, whose actions are the task's setpoint; or none, if it gives none."""
    _require_distinct(paths)
    for path in paths:
        table = _open(path, spec.model_copy(update={"action": spec.setpoint_actions}), spec.state)
        headings = setpoint_headings(table, spec) if spec.setpoint else {}
        columns = tuple(headings[name] for name in spec.setpoint if headings)
        yield _joined([_parse(table, spec, columns)])


def write_log(path: Path, log: Log, spec: Signals) -> None:
    """Write a log as CSV or Parquet, with each run as an episode that starts at t = 0."""
    frame = pd.DataFrame(np.hstack([log.states, log.actions]), columns=[*spec.state, *spec.action])
    frame.insert(0, "episode", log.runs)
    frame.insert(1, "t", (frame.groupby("episode").cumcount() * spec.period).round(9))
    with atomic_write(path) as file:
        if is_parquet(path):
            frame.to_parquet(file, index=False)
        else:
            frame.rename(columns=as_text).to_csv(file, index=False)
