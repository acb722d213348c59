"""A real robot behind the port, on its own topics."""

import signal
import time
from contextlib import suppress

import numpy as np
import rclpy
from rclpy.node import Node
from rclpy.signals import uninstall_signal_handlers
from std_msgs.msg import Header

from capture_ros.arrays import Array, checked
from capture_ros.errors import InputError
from capture_ros.nodes.command_topics import command_formats
from capture_ros.nodes.topics import MappedTopics
from capture_ros.runtime import Observation, Robot
from capture_ros.runtime.readings import Readings
from capture_ros.tasks import Task

_LEAST_SPIN = 0.1  # of a period, in which to catch up after a slow step
_LONGEST_WAIT = 2  # periods, for a simulated clock that may have stopped
_interrupted: list[bool] = []


class TopicRobot(Robot):
    """Observes the task's state topics, and publishes actions on its action topics.

    It makes SIGINT and SIGTERM raise KeyboardInterrupt, so that `run_episode` sends the stop.
    rclpy's own handlers would shut ROS 2 down first.

    Args:
        node: A node that nothing else spins; `wait` does.
        task: Its `topics` map the actions to fields of a twist, an Ackermann command, or its
            `command_type`.

    Raises:
        InputError: The task has no topics, or maps an action to another type.
    """

    def __init__(self, node: Node, task: Task) -> None:
        self.spec = task.spec
        spec = task.spec.sensed
        formats = command_formats(spec)
        _interrupt_on_signals()
        self._node = node
        self._readings = Readings(spec)
        self._is_simulated = node.get_parameter("use_sim_time").value
        self._due = self._seconds()
        self._publishers = [(node.create_publisher(one.form, one.topic, 1), one) for one in formats]
        self._topics = MappedTopics(node, spec, self._readings.add)

    def observe(self) -> Observation | None:
        """The latest value of each topic, with the first state's stamp; None if any is stale."""
        row = self._readings.resampler.latest()
        if row is None or self._topics.faults or self._readings.stale_state():
            return None
        with suppress(InputError):
            return self._readings.observation(row)
        return None

    def command(self, action: Array) -> None:
        """Publish `action` (m,). Raises InputError if it is not finite."""
        action = checked(action, self.spec.action, "action")
        header = Header(stamp=self._node.get_clock().now().to_msg())
        for publisher, form in self._publishers:
            publisher.publish(form.message(action, header))

    def stop(self) -> None:
        """Publish the task's `stop`, which is zeros by default. A setpoint is held instead."""
        values = self._readings.resampler.commanded | self.spec.stop_values
        action = np.array([values[name] for name in self.spec.action])
        if not np.isnan(action).any():  # a setpoint that has not come cannot be held
            self.command(action)

    def wait(self) -> None:
        """Spin the node until the next period begins, on /clock if the node uses simulated time.

        If that clock stops, it returns after two periods at the clock's last speed.
        """
        period = self.spec.period
        if self._is_simulated:
            self.clock_speed = self._readings.pace.speed
        now = self._seconds()
        next_due = min(self._due, now) + period  # the clock may have restarted
        self._due = max(next_due, now + _LEAST_SPIN * period)
        latest = time.monotonic() + _LONGEST_WAIT * period / self.clock_speed
        while (left := min(self._due - self._seconds(), latest - time.monotonic())) > 1e-6:
            _interrupted.clear()
            try:
                rclpy.spin_once(self._node, timeout_sec=left)
            except RuntimeError:  # what rclpy makes of an interrupt while it converts a message
                if _interrupted:
                    raise KeyboardInterrupt from None
                raise

    def _seconds(self) -> float:
        """The time on the clock that periods are counted on."""
        if self._is_simulated:
            return self._node.get_clock().now().nanoseconds / 1e9
        return time.monotonic()


def _interrupt(*_: object) -> None:
    _interrupted.append(True)
    raise KeyboardInterrupt


def _interrupt_on_signals() -> None:
    """A Python handler of the program's own is kept."""
    uninstall_signal_handlers()
    for number in (signal.SIGINT, signal.SIGTERM):
        handler = signal.getsignal(number)
        if handler is signal.default_int_handler or not callable(handler):
            with suppress(ValueError):  # only the main thread may set one
                signal.signal(number, _interrupt)
