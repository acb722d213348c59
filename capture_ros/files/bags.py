"""Reading rosbag2 recordings, in MCAP or SQLite, as tables."""

import logging
from array import array
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.files.fields import Fields
from capture_ros.files.resampling import Series, resample
from capture_ros.files.signals import Signals
from capture_ros.files.tables import Table

LOG_TOPIC = "/log"  # where a demo's bag has each name, as a joint's position
_MOST_MESSAGES = 10_000_000
_logger = logging.getLogger(__name__)


def _topics(reader: AnyReader, spec: Signals, path: Path) -> list[Fields]:
    """The task's mapping. A relative name matches in any namespace, if in only one."""
    held = {connection.topic for connection in reader.connections}
    mapping, names = spec.topics, ("episode", *spec.state, *spec.action)
    if LOG_TOPIC in held and (not mapping or len(held & {*mapping}) == 0):
        mapping = {LOG_TOPIC: {name: f"position[{name}]" for name in names}}
    listed = f"the bag has {', '.join(sorted(held)) or 'no topic'}"
    if not mapping:
        raise InputError(
            f"{path}: add 'topics:' to the task file, to map fields to names; {listed}"
        )
    topics = []
    for topic, fields in mapping.items():
        if wanted := {name: field for name, field in fields.items() if name in names}:
            found = [one for one in held if one == topic or one.endswith(f"/{topic}")]
            if len(found) != 1:
                raise InputError(f"{path}: topics: '{topic}' must match one topic; {listed}")
            topics.append(Fields(found[0], wanted))
    return topics


def _read(reader: AnyReader, fields: Fields) -> tuple[Array, Array, Array]:
    """The nanoseconds (n,) at which messages were recorded and stamped, and their values."""
    recorded, stamped, values = array("q"), array("q"), array("d")
    chosen = [one for one in reader.connections if one.topic == fields.topic]
    for connection, time, data in reader.messages(chosen):
        message: Any = reader.deserialize(data, connection.msgtype)
        stamp = message.header.stamp if hasattr(message, "header") else None
        recorded.append(time)
        stamped.append(stamp.sec * 10**9 + stamp.nanosec if stamp else 0)
        values.extend(fields(message))
    return np.array(recorded), np.array(stamped), np.reshape(values, (-1, len(fields.names)))


def _series(
    topics: list[Fields], parts: list[tuple[Array, Array, Array]], path: Path
) -> dict[str, Series]:
    """On the headers' clock. A topic with no stamps, or on another clock, goes by its recording."""
    has_stamps = [len(stamped) > 1 and bool(stamped[1:].all()) for _, stamped, _ in parts]
    lead = next((part for part, has in zip(parts, has_stamps, strict=True) if has), None)
    origin, series, skipped = None, {}, 0
    for fields, (recorded, stamped, values), has in zip(topics, parts, has_stamps, strict=True):
        times = recorded
        if lead and len(recorded):
            # Simulated time may run at any speed, so the two clocks are related point by point.
            lags = lead[1] - lead[0]
            drift = np.interp(recorded - lead[0][0], lead[0] - lead[0][0], lags - lags[0]) + 0.0
            if np.abs(lags).max() > 10**9:
                times = recorded + lags[0] + drift.round().astype(np.int64)
            if has and np.median(np.abs(stamped - times)) < 10**9:
                times = stamped
        for name, column in zip(fields.names, values.T, strict=True):
            finite = np.isfinite(column)
            if not finite.any():
                raise InputError(f"{path}: no message on {fields.topic} gives '{name}' a number")
            origin = times[0] if origin is None else origin
            once, rows = np.unique(times[finite][::-1], return_index=True)
            series[name] = Series((once - origin) / 1e9, column[finite][::-1][rows])
            skipped += int(finite.sum()) - len(once)
    if skipped:
        _logger.warning("%s: skipped %s values whose time came again", path, f"{skipped:,}")
    return series


def read_bag(path: Path, spec: Signals) -> Table:
    """A bag's folder, or one of its files, resampled to the task's period."""
    folder = path.parent if path.name == "metadata.yaml" else path
    try:
        with AnyReader([folder], default_typestore=get_typestore(Stores.ROS2_JAZZY)) as reader:
            topics = _topics(reader, spec, path)
            used = {fields.topic for fields in topics}
            count = sum(one.msgcount for one in reader.connections if one.topic in used)
            if count > _MOST_MESSAGES:
                raise InputError(
                    f"{path}: has {count:,} messages to read; split it at {_MOST_MESSAGES:,}"
                )
            parts = [_read(reader, fields) for fields in topics]
    except InputError as error:
        raise error.within(path) from error
    except Exception as error:  # each storage format has errors of its own
        raise InputError(f"{path}: is not a whole rosbag2 recording ({error})") from error
    cells = pd.DataFrame(resample(_series(topics, parts, path), spec))
    return Table.of(path, cells.dropna(subset=cells.columns.intersection(["episode"])))
