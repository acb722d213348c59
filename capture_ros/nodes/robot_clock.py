"""The time that a robot's stamps are judged against."""

from collections.abc import Callable

from rclpy.node import Node

from capture_ros.errors import InputError
from capture_ros.files.clocks import MOST_DISORDER, SECOND, to_stamp

_MOST_LEAD = 2  # periods by which a stamp may be ahead, as when it overtakes /clock


class RobotClock:
    """The clock of a `node`, in nanoseconds, which is never behind a stamp that it has accepted.

    Args:
        node: Its clock is /clock under `use_sim_time`.
        period: The task's period, in seconds.
        timeout: Seconds after which input is stale.
        restart: Is called when the clock has jumped back, as when a bag loops.

    Attributes:
        is_simulated: Whether the node is on /clock.
    """

    def __init__(
        self, node: Node, period: float, timeout: float, restart: Callable[[], None]
    ) -> None:
        self._clock = node.get_clock()
        self._most_lead = to_stamp(_MOST_LEAD * period)
        self._timeout = to_stamp(timeout)
        self._restart = restart
        self._read = self._time = 0
        self.is_simulated = bool(node.get_parameter("use_sim_time").value)

    def now(self) -> int:
        """The time, which goes back only at a restart."""
        before, self._read = self._read, self._clock.now().nanoseconds
        if self._read < before - MOST_DISORDER:
            self._time = 0
            self._restart()
        self._time = max(self._time, self._read)
        return self._time

    def accept(self, stamp: int) -> int:
        """The time of a message that came just now: its `stamp`, or now if that is 0.

        Raises:
            InputError: It is stale already, or from the future.
        """
        now = self.now()
        if not stamp:
            return now
        if not now - self._timeout <= stamp <= self._read + self._most_lead:
            side = "old" if stamp < now else "ahead"
            raise InputError(
                f"its stamp is {abs(now - stamp) / SECOND:.2f} s {side}; "
                "check use_sim_time, and that the machines' clocks agree"
            )
        self._time = max(now, stamp)
        return stamp
