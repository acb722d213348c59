"""What a server hears of a robot: from a plant, or from the robot's own topics."""

import time
from collections.abc import Callable
from typing import Any

from capture_ros import msg
from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.files.resampling import Row
from capture_ros.files.samples import Sample
from capture_ros.nodes import convert
from capture_ros.nodes.base import StackNode
from capture_ros.nodes.health import ERROR, OK, STALE, WARN, Status
from capture_ros.nodes.spinning import STEADY
from capture_ros.nodes.topics import MappedTopics
from capture_ros.runtime import History, Observation
from capture_ros.runtime.readings import Readings

Step = Callable[[Array, Array, bool], None]
"""Takes an action (m,), the state (d,) after it, and whether that follows the last one given."""

_LONGEST_IDLE = 2.0  # seconds over a period, for which fresh states may give no row
_COMMAND_WAIT = 1.0  # real seconds for a command to be heard, before there is taken to be none


def follow_plant(node: StackNode[Any], step: Step) -> None:
    """Have `node` pass each step on the topic `state` to `step` once, as the robot measured it."""
    history = History(node.task.spec.period)

    def on_state(message: msg.State) -> None:
        now = convert.observation(message, node.task.spec)
        node.heard_plant(message.header)
        if history.add(now):
            step(now.applied, now.state, len(history) > 1)

    node.listen(msg.State, "state", on_state)


def follow_topics(
    node: StackNode[Any], receive: Callable[[Observation], None], step: Step | None = None
) -> None:
    """Follow the task's `topics`, if it has any, row by row as a bag of them would give.

    Args:
        node: The subscriber.
        receive: Takes a row just after `step` has, with the command that is in force from its
            stamp on as `applied`. States that a sensor does not measure are zero. It is spared some
            rows while it is too slow for the robot.
        step: Takes every row, with the command that led to it.
    """
    spec = node.task.spec
    node.health.needs_input = bool(spec.topics)
    if spec.topics:
        _TopicFollower(node, receive, step)


class _TopicFollower:
    """Passes rows on as `follow_topics` says, and is the node's `input` status."""

    def __init__(
        self, node: StackNode[Any], receive: Callable[[Observation], None], step: Step | None
    ) -> None:
        spec = node.task.spec.sensed
        self._node = node
        self._receive = receive
        self._step = step
        self._readings = Readings(spec)
        self._last: Row | None = None
        self._first_heard: float | None = None
        self._last_passed = self._last_work = self._busy_until = 0.0
        self._topics = MappedTopics(node, spec, self._on_sample, node.settings.frame)
        self._timer = node.create_timer(spec.period / 4, self._on_timer, clock=STEADY)
        self._timer.cancel()
        self._plant_status = node.health.statuses["input"]
        node.health.statuses["input"] = self._status

    def _on_sample(self, sample: Sample) -> None:
        if self._first_heard is None:
            self._first_heard = time.monotonic()
            self._node.health.pace = self._readings.pace
        self._take(self._readings.add(sample))

    def _on_timer(self) -> None:
        self._take(self._readings.resampler.due(self._node.get_clock().now().nanoseconds))

    def _take(self, rows: list[Row]) -> None:
        if not self._readings.resampler.is_waiting:
            self._timer.cancel()
        elif self._timer.is_canceled():
            self._timer.reset()
        for row in rows:
            last = self._last
            self._last = None
            if self._topics.faults:
                continue
            try:
                self._pass_on(row, last if row.follows else None)
                self._last = row
                self._last_passed = time.monotonic()
            except InputError as error:
                warning = f"Left a state unanswered: {error}"
                self._node.get_logger().warning(warning, throttle_duration_sec=1)

    def _pass_on(self, row: Row, last: Row | None) -> None:
        node = self._node
        node.adopt_frame(row.frame)
        now = self._readings.observation(row)
        began = time.monotonic()
        if self._step:
            self._step((last or row).action, now.state, last is not None)
        may_be_commanded = began < (self._first_heard or 0) + _COMMAND_WAIT
        if began < self._busy_until or (may_be_commanded and not row.is_commanded):
            return
        self._receive(now._replace(state=node.task.spec.padded(now.state)))
        work = time.monotonic() - began
        if min(work, self._last_work) > node.health.real_period:  # else the queues would only grow
            self._busy_until = time.monotonic() + work
        self._last_work = work

    def _status(self) -> Status:
        if self._topics.faults:
            return Status(ERROR, "; ".join(self._topics.faults.values()))
        if self._first_heard is None:
            return self._plant_status()
        if stale := self._readings.stale_state():
            message = f"'{stale}' is missing or stale"
            self._node.get_logger().warning(message, throttle_duration_sec=5)
            return Status(STALE, message)
        idle = (time.monotonic() - self._last_passed) * self._readings.pace.speed
        if self._last is None or idle > _LONGEST_IDLE + self._node.task.spec.period:
            return Status(
                WARN, "no state is answered: the stamps stand still, or no setpoint has come"
            )
        if not self._last.is_commanded:
            return Status(WARN, "no command has come yet, so no step is scored")
        return Status(OK, "fresh")
