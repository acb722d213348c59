"""Whole-file reads and atomic writes, with errors that name the file."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from capture_ros.errors import InputError


def read_bytes(path: Path, most_mb: int = 1000) -> bytes:
    """The contents of a file, which is refused at once if it is too large."""
    try:
        if (size := path.stat().st_size / 1e6) > most_mb:
            raise InputError(f"{path}: has {size:,.0f} MB, and the limit is {most_mb:,}; split it")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}); check the path") from error


def read_text(path: Path, most_mb: int) -> str:
    """The contents of a UTF-8 file."""
    try:
        return read_bytes(path, most_mb).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: byte {error.start} is not UTF-8; save it as UTF-8") from error


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Open a file that replaces `path` only once all of it is on disk."""
    target = path.resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"{path}: is not a plain file; give the name of a file to write")
    partial = target.with_name(f".{target.name}.{secrets.token_hex(4)}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror})") from error
    finally:
        if os.path.lexists(partial):
            partial.unlink()
