"""A robot's recent observations."""

from collections import deque
from collections.abc import Iterator

from capture_ros.runtime.observation import Observation


class History:
    """The latest observations that follow one another with no gap, oldest first.

    Args:
        period: The control period, in seconds.
        length: The most observations to keep.
    """

    def __init__(self, period: float, length: int = 2) -> None:
        self._period = period
        self._observations: deque[Observation] = deque(maxlen=length)

    def add(self, now: Observation) -> bool:
        """Keep `now`, and return True, unless it only repeats the latest.

        After a gap or a reset, the earlier observations are dropped.
        """
        if self._observations:
            latest = self._observations[-1]
            if now.repeats(latest):
                return False
            if now.periods_since(latest, self._period) != 1:
                self._observations.clear()
        self._observations.append(now)
        return True

    def __len__(self) -> int:
        return len(self._observations)

    def __iter__(self) -> Iterator[Observation]:
        return iter(self._observations)
