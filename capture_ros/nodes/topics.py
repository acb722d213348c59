"""A robot's own topics, read through the task's mapping."""

import math
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data

from capture_ros.files.fields import Fields
from capture_ros.files.signals import Signals
from capture_ros.nodes.listening import listen
from capture_ros.nodes.spinning import STEADY

_PACKAGES = ("geometry_msgs", "nav_msgs", "sensor_msgs", "std_msgs")


class MappedTopics:
    """Subscribes to each of a task's `topics`, once somebody publishes it and so shows its type.

    Args:
        node: The subscriber.
        spec: The robot's signals.
        receive: Takes each message's finite values by name, and its time in seconds.
    """

    def __init__(
        self, node: Node, spec: Signals, receive: Callable[[dict[str, float], float], None]
    ) -> None:
        self._node = node
        self._period = spec.period
        self._receive = receive
        self._clock_offset = 0.0
        self._waiting = [Fields(topic, fields) for topic, fields in spec.topics.items()]
        if self._waiting:
            self._search = node.create_timer(0.2, self._subscribe, clock=STEADY)

    def _subscribe(self) -> None:
        node = self._node
        for fields in list(self._waiting):
            publishers = node.get_publishers_info_by_topic(node.resolve_topic_name(fields.topic))
            if not publishers:
                continue
            self._waiting.remove(fields)
            type_name = publishers[0].topic_type
            package, _, name = type_name.partition("/msg/")
            form = package in _PACKAGES and getattr(import_module(f"{package}.msg"), name, None)
            if form:
                callback = partial(self._on_message, fields)
                listen(node, form, fields.topic, callback, qos_profile_sensor_data)
            else:
                known = ", ".join(_PACKAGES)
                node.get_logger().error(f"{fields.topic} is a {type_name}; use {known}")
        if self._waiting:
            names = ", ".join(fields.topic for fields in self._waiting)
            node.get_logger().info(f"Waiting for {names}", throttle_duration_sec=10)
        else:
            self._search.cancel()

    def _on_message(self, fields: Fields, message: Any) -> None:
        values = zip(fields.names, fields(message), strict=True)
        finite = {name: value for name, value in values if math.isfinite(value)}
        self._receive(finite, self._seconds(message))

    def _seconds(self, message: Any) -> float:
        """The time on the headers' clock. A message with no stamp goes by when it came."""
        now = time.monotonic()
        stamp = message.header.stamp if hasattr(message, "header") else None
        if not (stamp and (stamp.sec or stamp.nanosec)):
            return now + self._clock_offset
        seconds = stamp.sec + stamp.nanosec / 1e9
        if abs(seconds - now - self._clock_offset) > self._period:
            self._clock_offset = seconds - now
        return seconds
