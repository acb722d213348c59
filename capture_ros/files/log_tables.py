"""From a table or a bag to a `Log`: its episodes, its gaps and its roles."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.files.disk import is_bag
from capture_ros.files.headings import EPISODE, ROLE, Headings, is_misspelt, setpoint_headings
from capture_ros.files.log_times import regular_intervals
from capture_ros.files.logs import Log, Role, label_changes
from capture_ros.files.signals import Signals
from capture_ros.files.tables import Table, read_table, without_summaries

_ROLES = {Role.CALIBRATION: r"cal|calib.*", Role.TRAINING: r"train.*"}
_SUGGESTED = {role: rf"{role.name}-\w+-\d+" for role in _ROLES}
_logger = logging.getLogger(__name__)


def read_log(label: object, source: Any, spec: Signals) -> Log:
    """The states and actions of `spec` in `source`: a path, a DataFrame or a mapping of columns.

    Raises InputError, which begins with `label`, for a bad one.
    """
    return _parse(_open(label, source, spec, spec.state + spec.action), spec, spec.action)


def read_setpoint_log(label: object, source: Any, spec: Signals) -> Log:
    """As `read_log` of `label`, `source` and `spec`, with the setpoint, if any, as the actions."""
    only_setpoint = spec.model_copy(update={"action": spec.setpoint_actions})
    table = _open(label, source, only_setpoint, spec.state)
    headings = setpoint_headings(table, spec) if spec.setpoint else {}
    return _parse(table, spec, tuple(headings[name] for name in spec.setpoint if headings))


def _open(label: object, source: Any, spec: Signals, names: tuple[str, ...]) -> Table:
    """The table in `source`. It must have `names`, and may have the rest of those in `spec`."""
    if not isinstance(source, Path):
        table = without_summaries(Table.of(label, source))
    elif is_bag(source):
        from capture_ros.files.bags import read_bag

        table = read_bag(source, spec)
    else:
        table = read_table(source, names)
    return table.without_units(spec.state + spec.action)


def _parse(table: Table, spec: Signals, action: tuple[str, ...]) -> Log:
    """The table's states, with the columns `action` as the actions."""
    if len(table) < 2:
        raise InputError(f"{table.source}: has {len(table)} rows; a log needs two or more")
    headings = Headings(table, spec)
    episode = headings.find(EPISODE)
    role = headings.find(ROLE)
    time = headings.time()
    episodes = np.zeros(len(table), dtype=int)
    if episode:
        episodes, labels = pd.factorize(table.column(episode))
        if (episodes < 0).any():
            raise table.fault(int(episodes.argmin()), episode, "name the episode in every row")
        episodes = pd.factorize(labels.astype(str).str.normalize("NFKC"))[0][episodes]
    if time:
        # With times, episodes may be interleaved. Without, a label that returns is a new episode.
        order = np.argsort(episodes, kind="stable")
        table = table.take(order)
        episodes = episodes[order]
    new_episode = label_changes(episodes)
    new_run = new_episode.copy()
    if time and not new_episode.all():
        new_run[1:] |= ~regular_intervals(table, time, spec.period, ~new_episode[1:])
    names = spec.state + action
    values = table.numbers(names, may_be_blank=True)
    states, actions = np.split(values, [len(spec.state)], axis=1)
    # An empty state drops its row. An empty action only ends its run.
    no_state = np.isnan(states.sum(axis=1))
    no_action = np.isnan(actions.sum(axis=1))
    new_run[1:] |= (no_state | no_action)[:-1]
    blank = no_state | (no_action & ~np.roll(new_episode, -1))
    if blank.mean() > 0.5:
        row = int(blank.argmax())
        name = names[int(np.isnan(values[row]).argmax())]
        raise table.fault(row, name, "over half of the rows lack a value, so fill them in")
    kept = ~no_state
    runs = np.cumsum(new_run)[kept]
    episodes = np.cumsum(new_episode)[kept]
    gaps = label_changes(runs).sum() - label_changes(episodes).sum()
    if gaps or no_state.any():
        rows = f"{no_state.sum()} rows with an empty state, and " if no_state.any() else ""
        _logger.warning("%s: skipped %sthe steps across %d gaps", table.source, rows, gaps)
    roles = _roles(table, episode, role)
    return Log(states[kept], np.nan_to_num(actions[kept]), runs, episodes, roles[kept])


def _roles(table: Table, episode: str | None, role: str | None) -> Array:
    """From the column of roles, or from episode names as `capture roa suggest` writes them."""
    roles = np.zeros(len(table), int)
    for heading, patterns in ((episode, _SUGGESTED), (role, _ROLES)):
        if heading is None:
            continue
        codes, names = pd.factorize(table.column(heading), use_na_sentinel=False)
        names = names.astype("string").fillna("")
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
