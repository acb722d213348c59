"""How fast a robot's clock runs. A simulator's need not keep real time."""

import time
from collections import deque
from statistics import median_high

_SPAN = 0.25  # real seconds over which each speed is measured
_SPANS = 7  # whose median is taken, so that a pause or a jump of the clock does not count


class Pace:
    """Measures a clock against real time.

    Attributes:
        speed: The clock's seconds in each real second; 1 until it is known.
    """

    def __init__(self) -> None:
        self._start: tuple[float, int] | None = None
        self._speeds: deque[float] = deque(maxlen=_SPANS)
        self.speed = 1.0

    def note(self, stamp: int) -> None:
        """Record that the clock reads `stamp` nanoseconds just now."""
        now = time.monotonic()
        if self._start:
            began, first = self._start
            if now - began < _SPAN:
                return
            if stamp > first:
                self._speeds.append((stamp - first) / 1e9 / (now - began))
            if len(self._speeds) > 2:
                self.speed = median_high(self._speeds)
        self._start = now, stamp
