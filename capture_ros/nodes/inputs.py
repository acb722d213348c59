"""What a server hears of a robot: from a plant, or from the robot's own topics."""

import math
import time
from collections.abc import Callable
from typing import Any

from capture_ros import msg
from capture_ros.arrays import Array
from capture_ros.files.streams import Rows
from capture_ros.nodes import convert
from capture_ros.nodes.base import StackNode
from capture_ros.nodes.topics import MappedTopics
from capture_ros.runtime import History, Observation
from capture_ros.runtime.readings import Readings

Step = Callable[[Array, Array, bool], None]
"""Takes an action (m,), the state (d,) after it, and whether that follows the last one given."""


def follow_plant(node: StackNode[Any], step: Step) -> None:
    """Have `node` pass each step on the topic `state` to `step` once, as the robot measured it."""
    history = History(node.task.spec.period)

    def on_state(message: msg.State) -> None:
        now = convert.observation(message, node.task.spec)
        node.health.heard()
        if history.add(now):
            step(now.applied, now.state, len(history) > 1)

    node.listen(msg.State, "state", on_state)


def follow_topics(
    node: StackNode[Any], receive: Callable[[Observation], None], step: Step | None = None
) -> None:
    """Follow the task's `topics`, if it has any.

    Args:
        node: The subscriber.
        receive: Takes the latest observation, about once a period, at the pace of the first
            state's topic. It gets nothing while a state is missing or stale.
        step: Takes the steps, as a bag of the topics would give them.
    """
    spec = node.task.spec
    readings = Readings(spec)
    rows = Rows(spec)
    due = -math.inf

    def on_values(values: dict[str, float], seconds: float) -> None:
        nonlocal due
        now = time.monotonic()
        readings.add(values, seconds)
        if step:
            for name, value in values.items():
                rows.add(name, seconds, value)
            for row in rows.take():
                step(*row)
        if spec.state[0] in values and now >= due - spec.period / 2:
            due = max(due + spec.period, now)
            observation = readings.observation()
            node.health.heard()
            receive(observation)

    node.health.needs_input = bool(spec.topics)
    MappedTopics(node, spec, on_values)
