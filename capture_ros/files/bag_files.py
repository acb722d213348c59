"""Opening a recording, and taking the messages of its topics."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from capture_ros.errors import InputError


class Bag:
    """An open recording. `open_bag` gives one.

    Attributes:
        counts: How many messages each topic has.
    """

    def __init__(self, reader: AnyReader) -> None:
        self._reader = reader
        self.counts = {topic: info.msgcount for topic, info in reader.topics.items()}

    def messages(self, topic: str) -> Iterator[tuple[int, Any]]:
        """Each message on `topic`, after the nanoseconds at which it was recorded."""
        reader = self._reader
        for connection, recorded, data in reader.messages(reader.topics[topic].connections):
            yield recorded, reader.deserialize(data, connection.msgtype)


@contextmanager
def open_bag(path: Path, definitions: Sequence[Path] = ()) -> Iterator[Bag]:
    """The bag at `path`, its folder or one of its files. `definitions` are further .msg files.

    Raises InputError, which begins with `path`, for any error while it is open.
    """
    folder = path.parent if path.name == "metadata.yaml" else path
    try:
        with AnyReader([folder], default_typestore=get_typestore(Stores.ROS2_JAZZY)) as reader:
            yield Bag(reader)
    except InputError as error:
        raise error.within(path) from error
    except Exception as error:  # each storage format has errors of its own
        raise InputError(f"{path}: is not a whole rosbag2 recording ({error})") from error
