"""A robot's states and steps: from a plant, or from its own topics through the task's mapping."""

import math
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

from rclpy.qos import qos_profile_sensor_data

from capture_ros import msg
from capture_ros.arrays import Array, checked, wrap
from capture_ros.demo.simulation import Observation
from capture_ros.errors import InputError
from capture_ros.files.fields import Fields
from capture_ros.files.streams import Rows
from capture_ros.nodes import convert
from capture_ros.nodes.base import StackNode
from capture_ros.nodes.health import STALE_PERIODS
from capture_ros.nodes.spinning import STEADY

_PACKAGES = ("geometry_msgs", "nav_msgs", "sensor_msgs", "std_msgs")
Step = Callable[[Array, Array, bool], None]
"""Takes an action (m,), the state (d,) after it, and whether that follows the last one given."""


class PlantSteps:
    """Passes on each step of the topic `state` once, as the robot measured it."""

    def __init__(self, node: StackNode[Any], step: Step) -> None:
        self._node, self._step = node, step
        self._last: Observation | None = None
        node.listen(msg.State, "state", self._on_state)

    def _on_state(self, message: msg.State) -> None:
        before, now = self._last, convert.observation(message, self._node.task.spec)
        self._node.health.heard()
        if not now.repeats(before):
            self._last = now
            self._step(now.applied, now.measured, now.follows(before))


class LiveState:
    """Calls `receive` with the state (d,) and the action (m,), about once a period.

    The first state's topic sets the pace. Nothing is passed on while a state is missing or stale.
    A command holds until the next, and is zero before the first; but a setpoint is waited for.
    `step` gets the steps, as a bag of the topics would give them.
    """

    def __init__(
        self,
        node: StackNode[Any],
        receive: Callable[[Array, Array], None],
        step: Step | None = None,
    ) -> None:
        self._step, self._rows = step, Rows(node.task.spec)
        self._lag, node.health.needs_input = 0.0, bool(node.task.spec.topics)
        self._node, self._spec, self._receive = node, node.task.spec, receive
        self._waiting = [Fields(topic, fields) for topic, fields in self._spec.topics.items()]
        self._values = dict.fromkeys(self._spec.action, 0.0)
        mapped = {name for fields in self._waiting for name in fields.names}
        self._unknown_setpoints = mapped & {*self._spec.setpoint_actions}
        self._heard = dict.fromkeys(self._spec.state, -math.inf)
        self._intervals = dict.fromkeys(self._spec.state, math.inf)
        self._due = -math.inf
        if self._waiting:
            self._search = node.create_timer(0.2, self._subscribe, clock=STEADY)

    def _subscribe(self) -> None:
        """A topic's type is known once somebody publishes it."""
        node = self._node
        for fields in list(self._waiting):
            for found in node.get_publishers_info_by_topic(node.resolve_topic_name(fields.topic))[
                :1
            ]:
                self._waiting.remove(fields)
                package, _, name = found.topic_type.partition("/msg/")
                form = package in _PACKAGES and getattr(import_module(f"{package}.msg"), name, None)
                if not form:
                    node.get_logger().error(
                        f"{fields.topic} is a {found.topic_type}; use {', '.join(_PACKAGES)}"
                    )
                    continue
                node.listen(
                    form, fields.topic, partial(self._on_message, fields), qos_profile_sensor_data
                )
        if self._waiting:
            names = ", ".join(fields.topic for fields in self._waiting)
            node.get_logger().info(f"Waiting for {names}", throttle_duration_sec=10)
        else:
            self._search.cancel()

    def _on_message(self, fields: Fields, message: Any) -> None:
        spec, now = self._spec, time.monotonic()
        fresh = {
            name: value
            for name, value in zip(fields.names, fields(message), strict=True)
            if math.isfinite(value)
        }
        self._values |= fresh
        self._unknown_setpoints -= fresh.keys()
        if self._unknown_setpoints:  # an answer for the origin would be about another flight
            raise InputError(f"the setpoint's '{min(self._unknown_setpoints)}' has not come yet")
        if self._step:
            stamp = self._stamp(message)
            for name, value in fresh.items():
                self._rows.add(name, stamp, value)
            for row in self._rows.take():
                self._step(*row)
        for name in fresh.keys() & self._heard.keys():
            self._intervals[name], self._heard[name] = now - self._heard[name], now
        if spec.state[0] not in fresh or now < self._due - spec.period / 2:
            return
        self._due = max(self._due + spec.period, now)
        for name, heard in self._heard.items():
            interval = self._intervals[name] if self._intervals[name] < 1 else 0
            if now - heard > STALE_PERIODS * max(spec.period, interval):
                raise InputError(f"'{name}' is missing or stale")
        state, action = (
            checked([self._values[name] for name in names], names, "topics")
            for names in (spec.state, spec.action)
        )
        self._node.health.heard()
        self._receive(wrap(state, spec.is_angle), action)

    def _stamp(self, message: Any) -> float:
        """Seconds on the headers' clock. A message with no stamp goes by when it came."""
        now, stamp = time.monotonic(), message.header.stamp if hasattr(message, "header") else None
        if not (stamp and (stamp.sec or stamp.nanosec)):
            return now + self._lag
        seconds = stamp.sec + stamp.nanosec / 1e9
        if abs(seconds - now - self._lag) > self._spec.period:
            self._lag = seconds - now
        return seconds
