"""Actions as the messages that a robot obeys."""

from typing import Any

import numpy as np
from std_msgs.msg import Header

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.files.command_types import usual_type
from capture_ros.files.fields import MessageField
from capture_ros.files.signals import Signals
from capture_ros.nodes.topics import message_class


class CommandFormat:
    """The messages of one of the action topics of `spec`.

    Attributes:
        topic: Its name in the task.
        form: Their class: the task's `command_type`, or else the one that the fields tell.

    Raises:
        InputError: The type is unknown or not installed, or a field cannot be set.
    """

    def __init__(self, spec: Signals, topic: str) -> None:
        fields = spec.topics[topic]
        type_name = spec.command_type or usual_type(fields.values())
        if not type_name or not fields.keys() <= {*spec.action}:
            raise InputError(
                f"topics: {topic}: cannot be commanded; map only actions to it, at fields of a "
                "Twist, such as linear.x, of a TwistStamped, such as twist.linear.x, or of the "
                "type that you name as command_type"
            )
        self.topic = topic
        self.form = message_class(topic, type_name)
        self._fields = {
            index: MessageField(topic, fields[name], is_strict=True)
            for index, name in enumerate(spec.action)
            if name in fields
        }
        self.message(np.zeros(len(spec.action)), Header())

    def message(self, action: Array, header: Header) -> Any:
        """The topic's part of `action` (m,), with the `header` if its type has one."""
        message = self.form()
        if hasattr(message, "header"):
            message.header = header
        for index, field in self._fields.items():
            field.write(message, float(action[index]))
        return message

    def action(self, message: Any) -> Array:
        """The topic's actions in a `message`. Raises InputError unless they are finite."""
        action = np.array([field.read(message)[0] for field in self._fields.values()])
        if np.isnan(action).any():
            raise InputError(f"a command for {self.topic} has too few values")
        return action


def command_formats(spec: Signals) -> list[CommandFormat]:
    """One for each topic that has an action of `spec`. Raises InputError if it has no topics."""
    if not spec.topics:
        raise InputError("topics: is missing; map the states and actions to the robot's topics")
    topics = [topic for topic, fields in spec.topics.items() if fields.keys() & spec.action]
    return [CommandFormat(spec, topic) for topic in topics]
