"""Opening a recording, and taking the messages of its topics."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rosbags import rosbag1
from rosbags.interfaces import Connection

from capture_ros.errors import InputError
from capture_ros.files.bag_order import Record, as_written
from capture_ros.files.bag_storage import Reader, open_readers
from capture_ros.files.message_types import typestore_for


class Bag:
    """An open recording. `open_bag` gives one. A type is parsed only once its topic is read.

    Args:
        readers: One for each of its files, open.
        definitions: Further .msg files.

    Attributes:
        counts: How many messages each topic has.
        types: Each topic's type, such as `nav_msgs/msg/Odometry`.
    """

    def __init__(self, readers: Sequence[Reader], definitions: Sequence[Path]) -> None:
        self._readers = readers
        self._definitions = definitions
        self.counts = Counter[str]()
        self.types: dict[str, str] = {}
        for reader in readers:
            for connection in reader.connections:
                self.counts[connection.topic] += connection.msgcount
                self.types[connection.topic] = connection.msgtype

    def messages(self, topic: str) -> Iterator[tuple[int, Any]]:
        """Each message on `topic`, after the nanoseconds at which it was recorded.

        Raises InputError if nothing defines its type, or a message does not fit the definition.
        """
        return (found[1:] for found in self._read([topic], lambda bag, own: bag.messages(own)))

    def written(self, topics: Collection[str]) -> Iterator[tuple[str, int, Any]]:
        """As `messages`, but of all the `topics` in the order of writing, each after its topic."""
        return self._read(topics, as_written)

    def _read(
        self, topics: Collection[str], order: Callable[[Reader, list[Connection]], Iterator[Record]]
    ) -> Iterator[tuple[str, int, Any]]:
        for reader in self._readers:
            connections = [one for one in reader.connections if one.topic in topics]
            decoders = {one.msgtype: self._decoder(reader, one) for one in connections}
            # With no connections, a reader would give every topic.
            for connection, recorded, data in order(reader, connections) if connections else ():
                topic = connection.topic
                try:
                    message = decoders[connection.msgtype](data, connection.msgtype)
                except Exception as error:  # the decoder is generated code
                    raise InputError(
                        f"{topic}: a message is not a {connection.msgtype} as that is defined "
                        f"({error}); name the .msg that it was recorded with under 'messages', "
                        "or, if each message is compressed, give the folder with its metadata.yaml"
                    ) from error
                yield topic, recorded, message

    def _decoder(self, reader: Reader, connection: Connection) -> Callable[[bytes, str], Any]:
        try:
            store = typestore_for(connection.msgtype, connection.msgdef, self._definitions)
        except InputError as error:
            raise error.within(connection.topic) from error
        is_ros1 = isinstance(reader, rosbag1.Reader)
        return store.deserialize_ros1 if is_ros1 else store.deserialize_cdr


@contextmanager
def open_bag(path: Path, definitions: Sequence[Path] = ()) -> Iterator[Bag]:
    """The bag at `path`, its folder or one of its files. `definitions` are further .msg files.

    Raises InputError, which begins with `path`, for any error while it is open.
    """
    try:
        with open_readers(path) as readers:
            yield Bag(readers, definitions)
    except InputError as error:
        raise error.within(path) from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror or error})") from error
    except Exception as error:  # each storage format has errors of its own
        raise InputError(
            f"{path}: is not a whole recording ({error}); if the recorder was killed, "
            "mend it with `mcap recover`, `ros2 bag reindex` or, for ROS 1, `rosbag reindex`"
        ) from error
