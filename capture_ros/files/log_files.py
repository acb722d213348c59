"""Reading logs, in whichever form they come, and writing them.

pandas is imported only once there is a table to read or write, as a node may never have one.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from capture_ros.errors import InputError
from capture_ros.files.disk import atomic_write, is_gzip, same_file
from capture_ros.files.formulas import as_text
from capture_ros.files.log_arrays import columns_from_arrays
from capture_ros.files.logs import Log
from capture_ros.files.signals import Signals

Logs = str | Path | Log | Iterable[Any]  # see `read_logs`


def read_logs(logs: Logs, spec: Signals) -> Log:
    """Read and check logs, and join them into one. No run or episode spans two of them.

    Args:
        logs: The path of a CSV or Parquet table or of a bag, a `Log`, a DataFrame or a mapping
            with a table's columns, or a list of those. Or else arrays, whose rows are one period
            apart: an episode `(states, actions)` of shapes (T + 1, d) or (T, d), and (T, m); a list
            of those; or one such pair with the episodes along a first axis. NaN is a blank cell.
            Nothing that is given is changed.
        spec: Names the d states and the m actions, as `task.spec` does. With a `sensor`, the
            states are only those that it measures.

    Raises:
        InputError: A log is unreadable, is given twice, lacks a column or has a bad cell, or its
            times disagree with the period; or the arrays' shapes fit no reading, or several.
    """
    spec = spec.sensed
    parts = []
    for label, source in _sources(logs, spec, needs_actions=bool(spec.action)):
        if not isinstance(source, Log):
            from capture_ros.files.log_tables import read_log

            source = read_log(label, source, spec)
        parts.append(source)
    return Log.joined(parts)


def read_closed_loop_logs(logs: Logs, spec: Signals) -> Iterator[tuple[object, Log]]:
    """Each of `logs` by itself, with its name for messages. Arrays may be states alone.

    Each log's actions are the setpoint (n, s) of `spec`, or are empty (n, 0) if it gives none.
    Raises InputError as `read_logs` does.
    """
    for label, source in _sources(logs, spec, needs_actions=False):
        if isinstance(source, Log):
            columns = [spec.action.index(name) for name in spec.setpoint_actions]
            yield label, replace(source, actions=source.actions[:, columns])
        else:
            from capture_ros.files.log_tables import read_setpoint_log

            yield label, read_setpoint_log(label, source, spec)


def _sources(logs: Any, spec: Signals, needs_actions: bool) -> list[tuple[object, Any]]:
    """Each path, `Log` or table of columns in `logs`, after its name for messages."""
    if isinstance(logs, Iterator):
        logs = list(logs)
    items = logs if isinstance(logs, list | tuple) and logs else [logs]
    # DataFrames are known by their columns, so that pandas need not be imported to tell.
    if not all(
        isinstance(item, str | os.PathLike | Log | Mapping) or hasattr(item, "columns")
        for item in items
    ):
        return [("the joined arrays", columns_from_arrays(logs, spec, needs_actions))]
    sources: list[tuple[object, Any]] = []
    for index, item in enumerate(items):
        label: object = f"logs[{index}]" if items is logs else "the log"
        if isinstance(item, str | os.PathLike):
            label = item = Path(item)
        if any(_is_same(item, earlier) for _, earlier in sources):
            raise InputError(f"{label}: is given twice, which would count its steps twice")
        if isinstance(item, Log):
            widths = item.states.shape[1], item.actions.shape[1]
            if widths != (len(spec.state), len(spec.action)):
                raise InputError(
                    f"{label}: has {widths[0]} states and {widths[1]} actions; "
                    f"give the task's, {list(spec.state)} and {list(spec.action)}"
                )
        sources.append((label, item))
    return sources


def _is_same(first: object, second: object) -> bool:
    if isinstance(first, Path) and isinstance(second, Path):
        return same_file(first, second)
    return first is second


def write_log(path: Path, log: Log, spec: Signals) -> None:
    """Write a log atomically, with each run as an episode that starts at t = 0.

    Args:
        path: A name that ends in .parquet or .pq gives Parquet, and any other CSV, which is
            packed if the name ends in .gz.
        log: The rows.
        spec: Gives the columns' names and the period.

    Raises:
        InputError: The file cannot be written, or exists and is not such a log.
    """
    import pandas as pd

    from capture_ros.files.tables import is_parquet

    spec = spec.sensed
    frame = pd.DataFrame(np.hstack([log.states, log.actions]), columns=[*spec.state, *spec.action])
    frame.insert(0, "episode", log.runs)
    frame.insert(1, "t", (frame.groupby("episode").cumcount() * spec.period).round(9))
    with atomic_write(path) as file:
        if is_parquet(path):
            frame.to_parquet(file, index=False)
        else:
            compression = "gzip" if is_gzip(path) else None
            frame.rename(columns=as_text).to_csv(file, index=False, compression=compression)
