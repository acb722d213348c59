"""A real robot behind the port, on its own topics."""

import signal
import time
from contextlib import suppress
from functools import reduce
from typing import Any

import numpy as np
import rclpy
from geometry_msgs.msg import Twist, TwistStamped
from rclpy.node import Node
from rclpy.signals import uninstall_signal_handlers

from capture_ros.arrays import Array, checked
from capture_ros.errors import InputError
from capture_ros.nodes.topics import MappedTopics
from capture_ros.runtime import Observation, Robot
from capture_ros.runtime.readings import Readings
from capture_ros.tasks import Task

_TWIST = {f"{part}.{axis}" for part in ("linear", "angular") for axis in "xyz"}
_FIELDS = {Twist: _TWIST, TwistStamped: {f"twist.{field}" for field in _TWIST}}
_LEAST_SPIN = 0.1  # of a period, in which to catch up after a slow step
_LONGEST_WAIT = 2  # periods, for a simulated clock that may have stopped


class TopicRobot(Robot):
    """Observes the task's state topics, and publishes actions on its action topics.

    It makes SIGINT and SIGTERM raise KeyboardInterrupt, so that `run_episode` sends the stop.
    rclpy's own handlers would shut ROS 2 down first.

    Args:
        node: A node that nothing else spins; `wait` does.
        task: Its `topics` map the actions to fields of a Twist or a TwistStamped.

    Raises:
        InputError: The task has no topics, or maps an action to another type.
    """

    def __init__(self, node: Node, task: Task) -> None:
        self.spec = spec = task.spec
        if not spec.topics:
            raise InputError("topics: is missing; map the states and actions to the robot's topics")
        forms = {
            topic: _message_type(topic, fields, spec.action)
            for topic, fields in spec.topics.items()
            if fields.keys() & spec.action
        }
        _interrupt_on_signals()
        self._node = node
        self._readings = Readings(spec)
        self._is_simulated = node.get_parameter("use_sim_time").value
        self._due = self._seconds()
        self._publishers = [
            (node.create_publisher(form, topic, 1), spec.topics[topic])
            for topic, form in forms.items()
        ]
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
        values = dict(zip(self.spec.action, action.tolist(), strict=True))
        for publisher, fields in self._publishers:
            message = publisher.msg_type()
            if isinstance(message, TwistStamped):
                message.header.stamp = self._node.get_clock().now().to_msg()
            for name, field in fields.items():
                *parents, leaf = field.split(".")
                setattr(reduce(getattr, parents, message), leaf, values[name])
            publisher.publish(message)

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
            rclpy.spin_once(self._node, timeout_sec=left)

    def _seconds(self) -> float:
        """The time on the clock that periods are counted on."""
        if self._is_simulated:
            return self._node.get_clock().now().nanoseconds / 1e9
        return time.monotonic()


def _interrupt_on_signals() -> None:
    """A Python handler of the program's own is kept."""
    uninstall_signal_handlers()
    for number in (signal.SIGINT, signal.SIGTERM):
        if not callable(signal.getsignal(number)):
            with suppress(ValueError):  # only the main thread may set one
                signal.signal(number, signal.default_int_handler)


def _message_type(topic: str, fields: dict[str, str], actions: tuple[str, ...]) -> Any:
    for form, known in _FIELDS.items():
        if {*fields.values()} <= known and fields.keys() <= {*actions}:
            return form
    raise InputError(
        f"topics: {topic}: cannot be commanded; map only actions to it, at fields of a Twist, "
        "such as linear.x, or of a TwistStamped, such as twist.linear.x"
    )
