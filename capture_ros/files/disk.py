"""Whole-file reads and atomic writes, with errors that name the file.

Launch files use this, so it needs only the standard library.
"""

import gzip
import io
import os
import secrets
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from capture_ros.errors import InputError
from capture_ros.files.kinds import Kind, kind_of

BAG_SUFFIXES = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd", ".bag", ".bag.active")


def read_bytes(path: Path, max_mb: int = 1000) -> bytes:
    """The contents of `path`. Raises InputError if it is unreadable, or over `max_mb` MB."""
    try:
        size = path.stat().st_size / 1e6
        if size > max_mb:
            raise InputError(f"{path}: has {size:,.0f} MB, and the limit is {max_mb:,}; split it")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}); check the path") from error


def is_bag(path: Path) -> bool:
    """Whether `path` is a folder, or is named as one of a bag's files is."""
    return path.is_dir() or path.name.endswith(BAG_SUFFIXES) or path.name == "metadata.yaml"


def is_gzip(path: Path) -> bool:
    """Whether the suffix of `path` is gzip's."""
    return path.suffix.lower() == ".gz"


def _read_gzip(path: Path, max_mb: int) -> bytes:
    try:
        with gzip.open(io.BytesIO(read_bytes(path, max_mb))) as file:
            data = file.read(max_mb * 10**6 + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: is not a whole gzip file ({error}); pack it again") from error
    if len(data) > max_mb * 10**6:
        raise InputError(f"{path}: unpacks to over the limit of {max_mb:,} MB; split it")
    return data


def read_text(path: Path, max_mb: int, forms: str = "UTF-8") -> str:
    """The text of `path`, which is unpacked if it ends in .gz.

    Raises InputError if it is unreadable or over `max_mb` MB. If it is not UTF-8 text, the error
    asks for one of the `forms`.
    """
    data = _read_gzip(path, max_mb) if is_gzip(path) else read_bytes(path, max_mb)
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path}: is not text, or byte {error.start} is not UTF-8; save it as {forms}"
        ) from error


def same_file(first: Path, second: Path) -> bool:
    """Whether `first` and `second` name one file, by links of either sort. It need not exist."""
    with suppress(OSError):
        return first.samefile(second)
    return os.path.realpath(first) == os.path.realpath(second)


@contextmanager
def writing_to(path: Path) -> Iterator[Path]:
    """Give the file that `path` stands for, past any links.

    Raises InputError if that is not a plain file, and in place of any OSError meanwhile.
    """
    try:
        target = Path(os.path.realpath(path))
        if os.path.lexists(target) and not target.is_file():
            what = "a folder" if target.is_dir() else "not a plain file"
            raise InputError(f"{path}: is {what}; give the name of a file to write")
        yield target
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror})") from error


def would_lose(target: Path) -> bool:
    """Whether `target` exists and has contents, which replacing it would lose."""
    return target.exists() and target.stat().st_size > 0


def not_replaced(path: Path, what: str) -> InputError:
    """The error for an output `path` that exists, and is not `what` the command writes."""
    return InputError(
        f"{path}: exists and is not {what}, so it is kept; write to another file, or delete it"
    )


def require_kind(path: Path, kind: Kind) -> None:
    """Raise InputError if `path` holds something, and it is not of this `kind`."""
    with writing_to(path) as target:
        if would_lose(target) and kind_of(target) != kind:
            raise not_replaced(path, kind.value)


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Give a hidden file's name, which takes the place of `target` if the block succeeds.

    A kill leaves the old file whole. A power cut may not, as nothing is synced to the disk.
    """
    partial = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        partial.replace(target)
    finally:
        if os.path.lexists(partial):
            partial.unlink()


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Open a file that replaces `path` once all of it is on the disk.

    Raises InputError if it cannot be written, or would replace a file of another `Kind`.
    """
    with writing_to(path) as target, replacing(target) as partial:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        require_kind(path, kind_of(partial))
