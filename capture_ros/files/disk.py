"""Whole-file reads and atomic writes, with errors that name the file."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from capture_ros.errors import InputError
from capture_ros.files.kinds import Kind, kind_of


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


def same_file(first: Path, second: Path) -> bool:
    """Whether two names are of one file, by links of either sort. It need not exist yet."""
    with suppress(OSError):
        return first.samefile(second)
    return os.path.realpath(first) == os.path.realpath(second)


@contextmanager
def writing_to(path: Path) -> Iterator[Path]:
    """Give the file that `path` stands for, past any links, and name it in the system's errors."""
    try:
        target = Path(os.path.realpath(path))
        if os.path.lexists(target) and not target.is_file():
            what = "a folder" if target.is_dir() else "not a plain file"
            raise InputError(f"{path}: is {what}; give the name of a file to write")
        yield target
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror})") from error


def would_lose(target: Path) -> bool:
    """Whether there is a file with contents."""
    return target.exists() and target.stat().st_size > 0


def not_replaced(path: Path, what: str) -> InputError:
    """The error for an output that names a file of another kind."""
    return InputError(
        f"{path}: exists and is not {what}, so it is kept; write to another file, or delete it"
    )


def require_kind(path: Path, kind: Kind) -> None:
    """Refuse an output of this kind, if it would replace a file of another."""
    with writing_to(path) as target:
        if would_lose(target) and kind_of(target) != kind:
            raise not_replaced(path, kind.value)


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Open a file that replaces `path` once all of it is on disk, if the two are of one kind."""
    with writing_to(path) as target:
        partial = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.part")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with partial.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            require_kind(path, kind_of(partial))
            partial.replace(target)
        finally:
            if os.path.lexists(partial):
                partial.unlink()
