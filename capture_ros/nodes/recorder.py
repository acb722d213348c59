"""The node through which `capture demo` watches its stack."""

from collections.abc import Callable
from typing import Any

from rclpy.node import Node

from capture_ros import msg
from capture_ros.demo.recording import Decision, Recording
from capture_ros.demo.steps import Observation
from capture_ros.nodes import convert
from capture_ros.tasks import Task

_QUEUE = 1000


class RecorderNode(Node):
    """Records each state, and each decision once its command, regions and result have arrived."""

    def __init__(self, task: Task, watch: Callable[[Observation], None], **options: Any) -> None:
        super().__init__("recorder", **options)
        self.recording, self._task, self._watch = Recording(task), task, watch
        self._last = (-1, -1)
        self._parts: dict[tuple[int, int], dict[str, Any]] = {}
        self.create_subscription(msg.State, "state", self._on_state, _QUEUE)
        for form, topic in ((msg.Command, "command"), (msg.PredictionRegions, "regions")):
            self.create_subscription(
                form,
                topic,
                lambda got, topic=topic: self._add(got.episode, got.step, topic, got),
                _QUEUE,
            )

    def has(self, now: Observation) -> bool:
        """Whether this state, and the decision that led to it, are recorded."""
        return self._last == now[:2] and (now.episode, now.step - 1) not in self._parts

    def _on_state(self, message: msg.State) -> None:
        now = convert.observation(message, self._task.spec)
        if now[:2] <= self._last:
            return
        self._last = now.episode, now.step
        self.recording.add_state(now)
        self._watch(now)
        if now.step:
            self._add(now.episode, now.step - 1, "result", now)

    def _add(self, episode: int, step: int, name: str, part: Any) -> None:
        parts = self._parts.setdefault((episode, step), {})
        parts[name] = part
        if len(parts) == 3:
            path = convert.rows(parts["command"].path, self._task.spec.state, "path")
            regions = [convert.region(one, self._task.space) for one in parts["regions"].regions]
            decision = Decision(path, regions, parts["regions"].work_ms)
            self.recording.add_decision(decision, parts["result"])
            self._parts = {key: rest for key, rest in self._parts.items() if key > (episode, step)}
