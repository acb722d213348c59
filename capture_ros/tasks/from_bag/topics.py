"""A topic's numbers, and choosing among topics."""

import re
from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.files.bag_files import Bag
from capture_ros.files.fields import MessageField, frame_name
from capture_ros.files.samples import nanoseconds

FEWEST_STATES = 10  # messages; a topic with fewer is an event, such as a goal
_COMMAND = re.compile(
    r"cmd|command|setpoint|target|goal|desired|reference|teleop|input|[/_](des|ref)([/_]|$)",
    re.IGNORECASE,
)


@dataclass(frozen=True, eq=False)
class Topic:
    """What the n messages of a topic hold.

    Attributes:
        name: Its name in the bag.
        kind: Its type, without the package, such as `Odometry`.
        frame: The frame in its headers, if any.
        recorded: The seconds (n,) at which the messages were recorded.
        stamps: The seconds (n,) in their headers, or zeros.
        fields: The field that gives each quantity, as a task file has it.
        values: Each quantity's values (n,), with NaN where a message lacks it.
        child: For one of the transforms on /tf, its child frame.
    """

    name: str
    kind: str
    frame: str
    recorded: Array
    stamps: Array
    fields: Mapping[str, str]
    values: Mapping[str, Array]
    child: str = ""

    def __str__(self) -> str:
        return f"{self.name} ({self.frame} to {self.child})" if self.child else self.name

    def __len__(self) -> int:
        return len(self.recorded)

    @cached_property
    def times(self) -> Array:
        """Rising seconds (n,) from the first message, by the stamps if those advance.

        A clock's jumps are left out, and so is most of a long silence.
        """
        intervals = np.diff(self.stamps)
        if np.count_nonzero(intervals > 0) <= len(intervals) / 4:
            intervals = np.diff(self.recorded)
        return np.cumsum([0, *intervals.clip(0, 10)])

    def samples(self, quantity: str) -> Array:
        """The finite values of `quantity`. There are none if this type does not have it."""
        values = self.values.get(quantity, np.empty(0))
        return values[np.isfinite(values)]

    def intervals(self, quantity: str) -> Array:
        """The seconds between the finite values of `quantity`, but for those that come at once."""
        intervals = np.diff(self.times[np.isfinite(self.values[quantity])])
        return intervals[intervals > 0]

    def spread(self, quantity: str) -> float:
        """The range of `quantity`, from its least value to its greatest."""
        samples = self.samples(quantity)
        return float(np.ptp(samples)) if len(samples) else 0.0

    def is_used(self, quantity: str) -> bool:
        """Whether `quantity` is ever other than zero."""
        return bool((np.abs(self.samples(quantity)) > 1e-9).any())


class Signal(NamedTuple):
    """A state or an action: its `name` in the task, and the `quantity` of a `topic` that it is."""

    name: str
    topic: Topic
    quantity: str


class Preference(NamedTuple):
    """One reason to take a topic.

    Attributes:
        score: The higher, the better.
        otherwise: Why a topic with a lower score is passed over.
        tolerance: Scores this near to the best are as good.
    """

    score: Callable[[Topic], float]
    otherwise: str
    tolerance: float = 0.0


def choose(
    topics: Sequence[Topic], preferences: Sequence[Preference]
) -> tuple[Topic, dict[str, str]]:
    """The best of `topics`, by each of the `preferences` in turn, and why not each of the rest."""
    left = sorted(topics, key=lambda topic: (len(str(topic)), str(topic)))
    passed_over: dict[str, str] = {}
    for preference in preferences:
        if len(left) == 1:
            break
        scores = {topic: preference.score(topic) for topic in left}
        enough = max(scores.values()) - preference.tolerance
        passed_over |= {str(one): preference.otherwise for one in left if scores[one] < enough}
        left = [topic for topic in left if scores[topic] >= enough]
    return left[0], passed_over | {str(topic): "would do as well" for topic in left[1:]}


def shared_namespace(first: str, second: str) -> int:
    """How many leading names the topics `first` and `second` have in common."""
    pairs = zip(first.strip("/").split("/")[:-1], second.strip("/").split("/")[:-1], strict=False)
    return int(np.cumprod([one == other for one, other in pairs]).sum())


def is_named_as_command(name: str) -> bool:
    """Whether a topic's `name` says that it tells the robot what to do."""
    return bool(_COMMAND.search(name))


def kind_of(bag: Bag, name: str) -> str:
    """The type of the topic `name` in `bag`, without its package."""
    return bag.types[name].rpartition("/")[2]


def read_topic(
    bag: Bag,
    name: str,
    fields: Mapping[str, str],
    messages: Iterable[tuple[int, Any]] | None = None,
) -> Topic:
    """The `fields` of the topic `name` in `bag`, or of these `messages` from it."""
    parts = [MessageField(name, text) for text in fields.values()]
    rows = array("d")
    frame = ""
    for recorded, message in bag.messages(name) if messages is None else messages:
        stamp = 0.0
        if header := getattr(message, "header", None):
            stamp = nanoseconds(header.stamp) / 1e9
            frame = frame_name(header.frame_id)
        rows.extend([recorded / 1e9, stamp, *(part.read(message)[0] for part in parts)])
    times, stamps, *columns = np.reshape(rows, (-1, 2 + len(fields))).T
    values = dict(zip(fields, columns, strict=True))
    return Topic(name, kind_of(bag, name), frame, times, stamps, fields, values)
