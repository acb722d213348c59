"""Standard output that is written whole, or else is an error."""

import io
import os
import select
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import Any

from capture_ros.errors import InputError

_STDOUT = 1


class _Descriptor(io.RawIOBase):
    """Keeps its first `failure`, which a library may swallow, and writes nothing after it."""

    failure: OSError | None = None

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return _STDOUT

    def isatty(self) -> bool:
        return os.isatty(_STDOUT)

    def write(self, data: Any) -> int:
        while self.failure is None:
            try:
                return os.write(_STDOUT, data)
            except BlockingIOError:  # whoever started us left a full pipe non-blocking
                select.select([], [_STDOUT], [])
            except OSError as error:
                self.failure = error
                raise
        return len(data)


@contextmanager
def checked_stdout() -> Iterator[None]:
    """Write UTF-8 through a buffer. Python's own unbuffered stdout drops the rest of a short write.

    A reader that leaves early, as `head` does, ends the command quietly.

    Raises:
        InputError: stdout is closed, or could not be written in full.
    """
    if sys.stdout is None:
        raise InputError("stdout is closed; send it to a file, or to /dev/null")
    descriptor = _Descriptor()
    stream = io.TextIOWrapper(
        io.BufferedWriter(descriptor), "utf-8", "surrogateescape", line_buffering=True
    )
    try:
        with redirect_stdout(stream):
            yield
    finally:
        with suppress(OSError):
            stream.flush()
        if isinstance(descriptor.failure, BrokenPipeError):
            sys.exit(128 + signal.SIGPIPE)
        if descriptor.failure:
            raise InputError(
                f"stdout cannot be written ({descriptor.failure.strerror}), so the output is "
                "not whole; make room, or send it elsewhere"
            )
