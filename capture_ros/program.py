"""How the command and the nodes start, and how they end on bad input, SIGINT and SIGTERM.

This module imports nothing slow.
"""

import logging
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from capture_ros.errors import InputError


class Interrupts:
    """Turns both signals into KeyboardInterrupt, or only notes them while `deferred`."""

    def __init__(self) -> None:
        self.requested, self._deferred = False, False
        signal.signal(signal.SIGINT, self._on_signal)
        signal.signal(signal.SIGTERM, self._on_signal)
        # A KeyboardInterrupt in one of the compiler's callbacks would be printed, and lost.
        sys.unraisablehook = self._on_unraisable
        # A pool that is stopped as it starts may trip over its own cancelled jobs.
        threading.excepthook = self._on_thread_error

    def _on_signal(self, number: int, frame: object) -> None:
        first, self.requested = not self.requested, True
        if first and not self._deferred:
            raise KeyboardInterrupt

    def _on_unraisable(self, event: Any) -> None:
        if not self.requested:
            sys.__unraisablehook__(event)

    def _on_thread_error(self, event: Any) -> None:
        if not self.requested:
            threading.__excepthook__(event)

    @contextmanager
    def deferred(self) -> Iterator[None]:
        """Let a loop finish its step. The loop must watch `requested`."""
        self._deferred = True
        try:
            yield
        finally:
            self._deferred = False


@contextmanager
def as_program(program: str, interrupted_status: int) -> Iterator[Interrupts]:
    """Log to stderr, and show no traceback for a signal or for bad input, whose status is 2."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("capture_ros").setLevel(logging.INFO)
    # Threads that wait by spinning make a plan ten times as slow once the cores are shared.
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    warnings.filterwarnings(
        "ignore", r"\d+ tasks (which|have)", module="joblib"
    )  # when interrupted
    interrupts = Interrupts()
    try:
        yield interrupts
    except (Exception, KeyboardInterrupt) as error:
        if interrupts.requested:  # libraries turn a KeyboardInterrupt into errors of their own
            sys.exit(interrupted_status)
        if not isinstance(error, InputError):
            raise
        print(f"{program}: {error}", file=sys.stderr)
        sys.exit(2)
