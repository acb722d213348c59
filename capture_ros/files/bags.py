"""Reading rosbag2 recordings, in MCAP or SQLite, as tables."""

import logging
from array import array
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from capture_ros.errors import InputError
from capture_ros.files.bag_files import Bag, open_bag
from capture_ros.files.clocks import MOST_DISORDER
from capture_ros.files.resampling import Resampler, Row
from capture_ros.files.samples import Sample, SampleReader
from capture_ros.files.series import LONGEST_INTERVAL
from capture_ros.files.signals import Signals
from capture_ros.files.tables import Table

LOG_TOPIC = "/log"  # where a demo's bag has each name, as a joint's position
_MAX_MESSAGES = 10_000_000
_MAX_ROWS = 20_000_000
_logger = logging.getLogger(__name__)


class _Recording:
    """A bag's samples, which are added in the order of writing, and kept compactly."""

    def __init__(self) -> None:
        self._arrivals = array("q")
        self._stamps = array("q")
        self._starts = array("q")  # where each sample's values begin
        self._values = array("d")
        self._forms = array("q")  # the number of each sample's names and frame
        self._form_numbers: dict[tuple[tuple[str, ...], str], int] = {}
        self._clock_runs = array("q")  # how often the recorder's had restarted, at each
        self._restarts = 0
        self._last_arrivals: dict[tuple[str, ...], int] = {}

    def add(self, sample: Sample) -> None:
        names = tuple(sample.values)
        if sample.arrival < self._last_arrivals.get(names, sample.arrival) - MOST_DISORDER:
            self._restarts += 1
            self._last_arrivals.clear()
        self._last_arrivals[names] = sample.arrival
        self._clock_runs.append(self._restarts)
        form = names, sample.frame
        self._forms.append(self._form_numbers.setdefault(form, len(self._form_numbers)))
        self._arrivals.append(sample.arrival)
        self._stamps.append(sample.stamp)
        self._starts.append(len(self._values))
        self._values.extend(sample.values.values())

    @property
    def names(self) -> set[str]:
        """Those that some sample gives a number."""
        return {name for names, _ in self._form_numbers for name in names}

    def periods(self, name: str, period: float) -> float:
        """About how many periods the samples of `name` span, on the faster of their clocks."""
        numbers = [number for (names, _), number in self._form_numbers.items() if name in names]
        times = np.array([self._arrivals, self._stamps])[:, np.isin(self._forms, numbers)]
        return (np.diff(times) / 1e9 / period).clip(0, LONGEST_INTERVAL).sum(axis=1).max()

    def played(self) -> Iterator[Sample]:
        """The samples, in the order in which they were recorded."""
        forms = list(self._form_numbers)
        for index in np.lexsort([self._arrivals, self._clock_runs]):
            names, frame = forms[self._forms[index]]
            start = self._starts[index]
            values = dict(zip(names, self._values[start : start + len(names)], strict=True))
            yield Sample(self._arrivals[index], self._stamps[index], values, frame)


def _topics(bag: Bag, spec: Signals) -> dict[str, dict[str, str]]:
    """The task's mapping. A relative name matches in any namespace, if in only one."""
    in_bag = {*bag.counts}
    names = ("episode", *spec.state, *spec.action)
    mapping = spec.topics
    if LOG_TOPIC in in_bag and in_bag.isdisjoint(mapping):
        mapping = {LOG_TOPIC: {name: f"position[{name}]" for name in names}}
    listed = f"the bag has {', '.join(sorted(in_bag)) or 'no topic'}"
    if not mapping:
        raise InputError(f"add 'topics:' to the task file, to map fields to names; {listed}")
    topics: dict[str, dict[str, str]] = {}
    for topic, fields in mapping.items():
        if wanted := {name: field for name, field in fields.items() if name in names}:
            matches = [name for name in in_bag if name == topic or name.endswith(f"/{topic}")]
            if len(matches) != 1:
                raise InputError(f"topics: '{topic}' must match one topic; {listed}")
            topics.setdefault(matches[0], {}).update(wanted)
    return topics


def _read(bag: Bag, spec: Signals) -> _Recording:
    topics = _topics(bag, spec)
    count = sum(bag.counts[topic] for topic in topics)
    if count > _MAX_MESSAGES:
        raise InputError(f"has {count:,} messages to read; split it at {_MAX_MESSAGES:,}")
    reader = SampleReader(spec, topics)
    recording = _Recording()
    for recorded, message in bag.messages(reader.topics[0]):
        if reader.knows_frame:
            break
        reader.read(reader.topics[0], message, recorded)
    for topic, recorded, message in bag.written(topics):
        for sample in reader.read(topic, message, recorded) or ():
            recording.add(sample)
    for topic in reader.topics:
        for name in topics[topic]:
            if name not in recording.names:
                raise InputError(f"no message on {topic} gives '{name}' a number")
    if recording.periods(spec.state[0], spec.period) > _MAX_ROWS:
        raise InputError(f"lasts over {_MAX_ROWS:,} periods; check the task's period")
    return recording


def _rows(recording: _Recording, spec: Signals, path: Path) -> Iterator[Row]:
    resampler = Resampler(spec, is_patient=True)
    for sample in recording.played():
        yield from resampler.add(sample)
    yield from resampler.finish()
    if resampler.repeats:
        _logger.warning(
            "%s: skipped %s values whose time came again", path, f"{resampler.repeats:,}"
        )


def _cells(rows: Iterator[Row], spec: Signals, has_episodes: bool) -> pd.DataFrame:
    """The rows whose command is known. Each run of the clock is an episode of its own."""
    cells = array("d")
    episodes: dict[tuple[int, float], int] = {}
    origins: dict[int, int] = {}
    last_episode = None
    for row in rows:
        if not row.is_commanded or (has_episodes and np.isnan(row.episode)):
            continue
        episode = episodes.setdefault((row.run, row.episode if has_episodes else 0), len(episodes))
        if episode == last_episode and not row.follows:  # an empty action ends a table's run
            cells[len(cells) - len(spec.action) :] = array("d", [np.nan] * len(spec.action))
        last_episode = episode
        seconds = (row.stamp - origins.setdefault(row.run, row.stamp)) / 1e9
        cells.extend([episode, seconds, *row.state, *row.action])
    names = ["episode", "t", *spec.state, *spec.action]
    return pd.DataFrame(np.reshape(cells, (-1, len(names))), columns=names)


def read_bag(path: Path, spec: Signals) -> Table:
    """The bag at `path`, its folder or one of its files, resampled to the period of `spec`.

    Raises:
        InputError: It is damaged or too long, lacks a topic or a field of the task's, or has
            poses in several frames.
    """
    with open_bag(path, spec.messages) as bag:
        recording = _read(bag, spec)
    cells = _cells(_rows(recording, spec, path), spec, "episode" in recording.names)
    if cells.empty:
        raise InputError(
            f"{path}: at no time are all the states and a command known; "
            "record the topics together, and check the task's period"
        )
    return Table.of(path, cells)
