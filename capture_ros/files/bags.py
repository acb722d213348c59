"""Reading rosbag2 recordings, in MCAP or SQLite, as tables."""

import logging
from array import array
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.files.bag_files import Bag, open_bag
from capture_ros.files.fields import Fields
from capture_ros.files.resampling import Series, resample
from capture_ros.files.signals import Signals
from capture_ros.files.tables import Table

LOG_TOPIC = "/log"  # where a demo's bag has each name, as a joint's position
_MAX_MESSAGES = 10_000_000
_logger = logging.getLogger(__name__)


class _Messages(NamedTuple):
    """A topic's n messages: their `values` (n, names), and their times (n,) in nanoseconds."""

    fields: Fields
    recorded: Array
    stamped: Array
    values: Array

    @property
    def has_stamps(self) -> bool:
        return len(self.stamped) > 1 and bool(self.stamped[1:].all())


def _topics(bag: Bag, spec: Signals) -> list[Fields]:
    """The task's mapping. A relative name matches in any namespace, if in only one."""
    in_bag = {*bag.counts}
    names = ("episode", *spec.state, *spec.action)
    mapping = spec.topics
    if LOG_TOPIC in in_bag and in_bag.isdisjoint(mapping):
        mapping = {LOG_TOPIC: {name: f"position[{name}]" for name in names}}
    listed = f"the bag has {', '.join(sorted(in_bag)) or 'no topic'}"
    if not mapping:
        raise InputError(f"add 'topics:' to the task file, to map fields to names; {listed}")
    topics = []
    for topic, fields in mapping.items():
        if wanted := {name: field for name, field in fields.items() if name in names}:
            matches = [name for name in in_bag if name == topic or name.endswith(f"/{topic}")]
            if len(matches) != 1:
                raise InputError(f"topics: '{topic}' must match one topic; {listed}")
            topics.append(Fields(matches[0], wanted))
    return topics


def _read(bag: Bag, fields: Fields) -> _Messages:
    recorded = array("q")
    stamped = array("q")
    values = array("d")
    for time, message in bag.messages(fields.topic):
        stamp = message.header.stamp if hasattr(message, "header") else None
        recorded.append(time)
        stamped.append(stamp.sec * 10**9 + stamp.nanosec if stamp else 0)
        values.extend(fields(message))
    rows = np.reshape(values, (-1, len(fields.names)))
    return _Messages(fields, np.array(recorded), np.array(stamped), rows)


def _times(topic: _Messages, lead: _Messages | None) -> Array:
    """Nanoseconds (n,) on the clock of the headers of `lead`.

    A topic with no stamps, or on another clock, goes by when it was recorded.
    """
    times = topic.recorded
    if lead is None or not len(times):
        return times
    lags = lead.stamped - lead.recorded
    if np.abs(lags).max() > 10**9:
        # Simulated time may run at any speed, so the two clocks are related point by point.
        drift = np.interp(
            times - lead.recorded[0], lead.recorded - lead.recorded[0], lags - lags[0]
        )
        times = times + lags[0] + drift.round().astype(np.int64)
    if topic.has_stamps and np.median(np.abs(topic.stamped - times)) < 10**9:
        return topic.stamped
    return times


def _series(topics: list[_Messages], path: Path) -> dict[str, Series]:
    """Each name's finite samples, in seconds from the first topic's first message."""
    lead = next((topic for topic in topics if topic.has_stamps), None)
    origin = None
    series = {}
    skipped = 0
    for topic in topics:
        times = _times(topic, lead)
        for name, column in zip(topic.fields.names, topic.values.T, strict=True):
            finite = np.isfinite(column)
            if not finite.any():
                raise InputError(
                    f"{path}: no message on {topic.fields.topic} gives '{name}' a number"
                )
            origin = times[0] if origin is None else origin
            # Of the samples at one time, the last counts.
            distinct, rows = np.unique(times[finite][::-1], return_index=True)
            series[name] = Series((distinct - origin) / 1e9, column[finite][::-1][rows])
            skipped += int(finite.sum()) - len(distinct)
    if skipped:
        _logger.warning("%s: skipped %s values whose time came again", path, f"{skipped:,}")
    return series


def read_bag(path: Path, spec: Signals) -> Table:
    """The bag at `path`, its folder or one of its files, resampled to the period of `spec`.

    Raises InputError if it is damaged or too long, or lacks a topic or a field of the task's.
    """
    with open_bag(path, spec.messages) as bag:
        topics = _topics(bag, spec)
        count = sum(bag.counts[topic] for topic in {fields.topic for fields in topics})
        if count > _MAX_MESSAGES:
            raise InputError(f"has {count:,} messages to read; split it at {_MAX_MESSAGES:,}")
        messages = [_read(bag, fields) for fields in topics]
    cells = pd.DataFrame(resample(_series(messages, path), spec))
    return Table.of(path, cells.dropna(subset=cells.columns.intersection(["episode"])))
