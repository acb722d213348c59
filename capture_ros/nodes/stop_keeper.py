"""Publishing the stop while a node cannot: as it starts, and if it hangs."""

import math
import threading
import time
from collections.abc import Callable


class StopKeeper:
    """A thread that calls `stop` twice a `period`, from now on, except while it is put off.

    It cannot run during compiled code that holds Python's global lock.

    Attributes:
        has_stopped: Whether it has called `stop` since this was last cleared.
        is_muted: Whether it is to call nothing, as other controllers may have the robot.
    """

    def __init__(self, stop: Callable[[], None], period: float) -> None:
        self._stop = stop
        self._interval = period / 2
        self._deadline = -math.inf
        self._closed = threading.Event()
        self.has_stopped = self.is_muted = False
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()

    @property
    def is_overdue(self) -> bool:
        """Whether the time for which it was put off is over."""
        return time.monotonic() > self._deadline

    def put_off(self, seconds: float) -> None:
        """Call nothing for so many real `seconds` from now."""
        self._deadline = time.monotonic() + seconds

    def _watch(self) -> None:
        while not self._closed.wait(self._interval):
            if self.is_overdue and not self.is_muted:
                self.has_stopped = True
                self._stop()

    def close(self) -> None:
        """End the thread."""
        self._closed.set()
        self._thread.join()
