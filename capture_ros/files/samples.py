"""A task's values in a message, with their stamp and in one frame."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from capture_ros.errors import InputError
from capture_ros.files.fields import MessageField, Transform, frame_name
from capture_ros.files.signals import Signals

Lookup = Callable[[str, str, int], Transform]
"""Takes a target frame, a source frame and a stamp. Raises FrameError if nothing joins them."""


class FrameError(InputError):
    """A pose is in another frame than the one needed, and there is no transform."""


class Sample(NamedTuple):
    """Values that were measured or commanded together.

    Attributes:
        arrival: When the message was received or recorded, in nanoseconds.
        stamp: Its header's stamp, in nanoseconds; 0 if it has none.
        values: Finite numbers, by the task's names.
        frame: The frame of the robot's pose; empty if that is not known.
    """

    arrival: int
    stamp: int
    values: dict[str, float]
    frame: str = ""


def nanoseconds(stamp: Any) -> int:
    """A header's `stamp`, as one whole number."""
    return int(stamp.sec) * 10**9 + int(stamp.nanosec)


class SampleReader:
    """Reads samples from messages, and sees that all their poses are in one frame.

    Args:
        spec: The robot's signals.
        topics: For each topic, the field that gives each name.
        frame: The frame that poses are wanted in. By default, that of the first pose in the state.
        lookup: Finds transforms. Without it, a pose in another frame is an error.
        is_strict: Whether a value that is not finite is an error, and is not just left out.

    Attributes:
        topics: The topics' names, beginning with the one that tells the frame.
    """

    def __init__(
        self,
        spec: Signals,
        topics: Mapping[str, Mapping[str, str]],
        frame: str = "",
        lookup: Lookup | None = None,
        is_strict: bool = False,
    ) -> None:
        self._fields = {
            topic: {name: MessageField(topic, text, is_strict) for name, text in fields.items()}
            for topic, fields in topics.items()
        }
        poses = {
            name for own in self._fields.values() for name, field in own.items() if field.is_pose
        }
        self._poses = [name for name in (*spec.state, *spec.setpoint_actions) if name in poses]
        self._reference = next(name for name in (*self._poses, spec.state[0]) if name in spec.state)
        self._wanted_frame = frame_name(frame)
        self._frame = self._wanted_frame or None
        self._lookup = lookup
        self.topics = sorted(topics, key=lambda topic: self._reference not in topics[topic])

    @property
    def knows_frame(self) -> bool:
        """Whether the frame that poses must be in is known."""
        return self._frame is not None

    @property
    def child_frame(self) -> str:
        """The robot's own frame, if the messages of its pose have named one."""
        return frame_name(self._fields[self.topics[0]][self._reference].child_frame)

    def check(self, topic: str, message: Any) -> None:
        """Raise InputError unless the type of `message` has the fields of `topic`."""
        for field in self._fields[topic].values():
            field.read(message)

    def read(self, topic: str, message: Any, arrival: int) -> list[Sample] | None:
        """The samples in a `message` on `topic`, which came at `arrival` nanoseconds.

        There is one for each header, as each transform on /tf has its own.

        Returns:
            None if it holds a pose, and the frame that is needed is not known yet.

        Raises:
            InputError: A field does not suit the message, or a pose cannot be put in the frame.
        """
        fields = self._fields[topic]
        parts: dict[int, tuple[Any, dict[str, float]]] = {}
        for name, field in fields.items():
            value, header = field.read(message)
            if math.isfinite(value):
                parts.setdefault(id(header), (header, {}))[1][name] = value
                if name == self._reference and not self._wanted_frame:
                    self._frame = _frame_of(header)
        samples = []
        for header, values in parts.values():
            stamp = nanoseconds(header.stamp) if header else 0
            own_frame = _frame_of(header)
            poses = [name for name in self._poses if name in values]
            if poses and own_frame and self._frame not in ("", own_frame):
                if self._frame is None:
                    return None
                transform = self._transform(topic, self._frame, own_frame, stamp)
                values |= {name: fields[name].read(message, transform)[0] for name in poses}
            samples.append(Sample(arrival, stamp, values, self._frame or ""))
        return samples

    def _transform(self, topic: str, target: str, source: str, stamp: int) -> Transform:
        if self._lookup is None:
            raise FrameError(
                f"topics: {topic} has a pose in the frame '{source}', where '{target}' is needed; "
                "map poses that are all in that frame"
            )
        return self._lookup(target, source, stamp)


def _frame_of(header: Any) -> str:
    return frame_name(header.frame_id) if header else ""
