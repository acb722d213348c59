"""How the command and the nodes start, and how they end on bad input, SIGINT and SIGTERM.

This module imports nothing slow.
"""

import atexit
import gc
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from capture_ros.errors import InputError

SPINS = "10000"  # of an idle OpenMP thread: enough to stay awake between a plan's kernels


class Interrupts:
    """Turns the first SIGINT or SIGTERM into KeyboardInterrupt, or only notes it while `deferred`.

    Making one installs its handlers for the rest of the process, so do that in the main thread.

    Attributes:
        requested: Whether either signal has come.
    """

    def __init__(self) -> None:
        self.requested = self._deferred = False
        signal.signal(signal.SIGINT, self._on_signal)
        signal.signal(signal.SIGTERM, self._on_signal)
        # A KeyboardInterrupt in one of the compiler's callbacks would be printed, and lost.
        sys.unraisablehook = self._unless_requested(sys.__unraisablehook__)
        # A pool that is stopped as it starts may trip over its own cancelled jobs.
        threading.excepthook = self._unless_requested(threading.__excepthook__)

    def _on_signal(self, number: int, frame: object) -> None:
        is_first = not self.requested
        self.requested = True
        if is_first and not self._deferred:
            raise KeyboardInterrupt

    def _unless_requested(self, report: Callable[[Any], Any]) -> Callable[[Any], Any]:
        return lambda error: None if self.requested else report(error)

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
    """Run the body as a program that logs to stderr, and give it the signal handlers.

    Args:
        program: The name that begins the message for bad input.
        interrupted_status: The exit status after SIGINT or SIGTERM.

    Raises:
        SystemExit: With no traceback, after a signal, or with status 2 after an InputError.
    """
    logging.basicConfig(format="%(message)s")
    logging.getLogger("capture_ros").setLevel(logging.INFO)
    # Threads that wait by spinning make a plan ten times as slow once the cores are shared.
    os.environ.setdefault("GOMP_SPINCOUNT", SPINS)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects that last, and the collector would walk them again and again.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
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
