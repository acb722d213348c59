"""The files that a recording is stored in, and a reader for each."""

import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import apsw
from rosbags import rosbag1, rosbag2
from rosbags.rosbag2 import storage_mcap

from capture_ros.errors import InputError
from capture_ros.files.disk import BAG_SUFFIXES, is_bag, would_lose

Reader = rosbag1.Reader | rosbag2.Reader
_PART = re.compile(r"(?P<bag>.*?)(_(?P<number>\d+))?\.(mcap|db3)(\.zstd)?")


@contextmanager
def open_readers(path: Path) -> Iterator[list[Reader]]:
    """An open reader for each part of the bag at `path`, in the order of recording.

    Raises InputError if there is no bag there, and the storage's own errors if it is damaged.
    """
    if not path.exists():
        raise InputError("no such file or folder; check the path")
    if not is_bag(path):
        raise InputError(f"is not a bag; give its folder, or a {', '.join(BAG_SUFFIXES)} file")
    with ExitStack() as stack:
        readers = [_reader(part, stack) for part in _parts(path)]
        with _empty_definitions_allowed():
            for reader in readers:
                stack.enter_context(reader)
        yield readers


def _parts(path: Path) -> list[Path]:
    """A folder with its metadata is read as a whole. Without, its files are read one by one."""
    folder = path.parent if path.name == "metadata.yaml" else path
    if not folder.is_dir() or would_lose(folder / "metadata.yaml"):
        return [folder]
    parts = [match for file in folder.iterdir() if (match := _PART.fullmatch(file.name))]
    if not parts:
        raise InputError("has no metadata.yaml, .mcap or .db3 file; give one bag's own folder")
    if len({part["bag"] for part in parts}) > 1:
        names = ", ".join(sorted(part.string for part in parts))
        raise InputError(f"holds several bags ({names}); give each by its own path")
    parts.sort(key=lambda part: int(part["number"] or 0))
    names_in_order = [part.string for part in parts]
    # A file that was unpacked beside its .zstd counts once.
    return [folder / name for name in names_in_order if f"{name}.zstd" not in names_in_order]


def _reader(path: Path, stack: ExitStack) -> Reader:
    if path.is_file() and path.name.endswith((".bag", ".bag.active")):
        return rosbag1.Reader(path)
    if path.is_file() and path.suffix == ".zstd":
        from pyarrow import input_stream

        unpacked = Path(stack.enter_context(TemporaryDirectory()), path.stem)
        with input_stream(path, compression="zstd") as source, unpacked.open("wb") as target:
            shutil.copyfileobj(source, target)
        return rosbag2.Reader(unpacked)
    return rosbag2.Reader(path)


@contextmanager
def _empty_definitions_allowed() -> Iterator[None]:
    """Let rosbags open a bag in which the recorder left a type undefined.

    `ros2 bag record` does so for an action's topics, and gives the encoding as "unknown".
    rosbags refuses the whole bag for that word, in both storage formats, and has no option.
    """
    schema = storage_mcap.Schema

    def mcap_schema(key: int, name: str, encoding: str, text: str) -> Any:
        return schema(key, name, encoding if text else "ros2msg", text)

    def hide_in_sqlite(database: apsw.Connection) -> None:
        database.execute(
            "CREATE TEMP VIEW message_definitions AS SELECT * FROM main.message_definitions "
            "WHERE encoded_message_definition != ''"
        )

    with (
        patch.object(storage_mcap, "Schema", mcap_schema),
        patch.object(apsw, "connection_hooks", [hide_in_sqlite]),
    ):
        yield
