"""A bag's messages in the order of writing.

rosbags sorts them by the recorder's clock. Under simulated time that clock may restart, and
sorting would then shuffle two drives together.
"""

from collections.abc import Collection, Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any
from unittest.mock import patch

from rosbags.interfaces import Connection

from capture_ros.files.bag_storage import Reader

Record = tuple[Connection, int, bytes]  # with the nanoseconds at which it was recorded


def as_written(reader: Reader, connections: Collection[Connection]) -> Iterator[Record]:
    """The messages of `connections` in an open `reader`. A ROS 1 bag's are sorted all the same."""
    whole = getattr(reader, "storage", None)
    with ExitStack() as stack:
        for storage in getattr(whole, "storages", [whole]):
            if hasattr(storage, "messages_scan"):
                stack.enter_context(patch.object(storage, "messages", storage.messages_scan))
            elif hasattr(storage, "dbconn"):
                stack.enter_context(patch.object(storage, "messages", partial(_rows, storage)))
        yield from reader.messages(connections)


def _rows(storage: Any, connections: Collection[Connection], *_: object) -> Iterator[Record]:
    """The messages of `connections` in an SQLite `storage`, by row."""
    by_id = {connection.id: connection for connection in connections}
    marks = ",".join("?" * len(by_id))
    query = (
        f"SELECT topic_id, timestamp, data FROM messages WHERE topic_id IN ({marks}) ORDER BY id"
    )
    for topic_id, recorded, data in storage.dbconn.execute(query, [*by_id]):
        yield by_id[topic_id], recorded, data
