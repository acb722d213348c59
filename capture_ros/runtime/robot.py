"""The one port to a robot, whether it is simulated or real."""

from abc import ABC, abstractmethod

from capture_ros.arrays import Array
from capture_ros.files.signals import Signals
from capture_ros.runtime.observation import Observation

STALE_PERIODS = 3  # after which an input that has not come again is out of date


class Robot(ABC):
    """A robot to observe, command and stop.

    Attributes:
        spec: Its state and action names, and its control period.
        is_free_running: Whether it moves on while its controller thinks. If so, `stop` may be
            called from another thread.
        clock_speed: The seconds on its clock in each real second, as a simulator may be slow.
    """

    spec: Signals
    is_free_running = True
    clock_speed = 1.0

    @abstractmethod
    def observe(self) -> Observation | None:
        """The latest observation, at once; None if a state is missing or stale."""

    @abstractmethod
    def command(self, action: Array) -> None:
        """Apply `action` (m,), in the task's order and units, for the coming period."""

    @abstractmethod
    def stop(self) -> None:
        """Apply the action that brings the robot to rest, for the coming period."""

    @abstractmethod
    def wait(self) -> None:
        """Return when the next period begins."""
