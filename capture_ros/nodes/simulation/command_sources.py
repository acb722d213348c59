"""Noticing that a plant has two sources of commands."""

from typing import Any

from capture_ros.nodes.base import StackNode
from capture_ros.nodes.health import ERROR, OK, Status
from capture_ros.nodes.listening import QUEUE

_CONFLICT = "two sources of commands, so neither is obeyed; stop one"


class CommandSources:
    """The status `commands` of a plant's `node`. The sources may be any nodes, on any machine.

    rclpy does not say who sent a message. But a source answers a state once, so an answer too
    many, on a topic with several publishers, is another's. A second publisher alone shows
    nothing: it may be idle, or a killed node that the graph still lists.
    """

    def __init__(self, node: StackNode[Any]) -> None:
        self._node = node
        self._topic = node.resolve_topic_name("command")
        self._unanswered: dict[tuple[int, int], int] = {}
        self._states_to_wait = 0
        node.health.statuses["commands"] = self._status

    @property
    def in_conflict(self) -> bool:
        """Whether any of the latest states had answers from two sources."""
        return self._states_to_wait > 0

    def note_state(self, episode: int, step: int) -> None:
        """Count the state at this `episode` and `step`, which is being published."""
        self._states_to_wait = max(self._states_to_wait - 1, 0)
        self._unanswered[episode, step] = self._unanswered.get((episode, step), 0) + 1
        if len(self._unanswered) > QUEUE:
            del self._unanswered[min(self._unanswered)]

    def note_command(self, episode: int, step: int) -> None:
        """Count a command that answers the state at this `episode` and `step`."""
        if (episode, step) not in self._unanswered:
            return
        if self._unanswered[episode, step]:
            self._unanswered[episode, step] -= 1
        elif self._node.count_publishers(self._topic) > 1:
            was_known = self.in_conflict
            self._states_to_wait = QUEUE
            if not was_known:
                self._node.get_logger().error(f"{self._topic} has {_CONFLICT}")
                self._node.health.publish()

    def _status(self) -> Status:
        return Status(ERROR, _CONFLICT) if self.in_conflict else Status(OK, "no second source")
