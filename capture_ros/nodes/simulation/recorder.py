"""The node through which `capture demo` watches its stack."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from rclpy.node import Node

from capture_ros import msg
from capture_ros.demo.flight_recording import FlightRecording
from capture_ros.demo.recording import Recording
from capture_ros.demo.region_recording import Decision, RegionRecording
from capture_ros.nodes import convert
from capture_ros.nodes.listening import listen
from capture_ros.runtime import Observation
from capture_ros.runtime.guard import SetpointChoice
from capture_ros.tasks import Task

_QUEUE = 1000


class RecorderNode(Node):
    """Records each state, and each decision once all its messages and its result have arrived.

    Args:
        task: The stack's task.
        flight: Whether the stack has the navigator, and not the planner.
        watch: Is shown each true state.
        **options: Further options for rclpy's `Node`.
    """

    def __init__(
        self, task: Task, flight: bool, watch: Callable[[Observation], None], **options: Any
    ) -> None:
        super().__init__("recorder", **options)
        self.recording: Recording[Any] = FlightRecording(task) if flight else RegionRecording(task)
        self._task = task
        self._watch = watch
        self._last = (-1, -1)  # the latest state's episode and step
        self._parts: dict[tuple[int, int], dict[str, Any]] = {}
        self._topics = (
            {"setpoint": msg.Setpoint}
            if flight
            else {"command": msg.Command, "regions": msg.PredictionRegions}
        )
        listen(self, msg.State, "state", self._on_state, _QUEUE)
        listen(self, msg.Coverage, "coverage", self._on_coverage, _QUEUE)
        for topic, form in self._topics.items():
            listen(self, form, topic, partial(self._on_part, topic), _QUEUE)

    def has(self, now: Observation) -> bool:
        """Whether the state at `now`, and the decision that led to it, are recorded."""
        step = now.step(self._task.spec.period)
        return self._last == (now.run, step) and (now.run, step - 1) not in self._parts

    def _on_coverage(self, message: msg.Coverage) -> None:
        self.recording.count_alarms(message.alarms)

    def _on_part(self, topic: str, message: Any) -> None:
        self._add(message.episode, message.step, topic, message)

    def _on_state(self, message: msg.State) -> None:
        truth = convert.observation(message, self._task.spec)
        truth = truth._replace(state=np.array(message.state))
        episode, step = self._last
        if (message.episode, message.step) not in ((episode, step + 1), (episode + 1, 0)):
            return
        self._last = message.episode, message.step
        self.recording.add_state(truth)
        self._watch(truth)
        if message.step:
            self._add(message.episode, message.step - 1, "result", truth)

    def _add(self, episode: int, step: int, name: str, part: Any) -> None:
        parts = self._parts.setdefault((episode, step), {})
        parts[name] = part
        if len(parts) > len(self._topics):
            self.recording.add_decision(self._decision(parts), parts["result"])
            self._parts = {key: rest for key, rest in self._parts.items() if key > (episode, step)}

    def _decision(self, parts: dict[str, Any]) -> Decision | SetpointChoice:
        if chosen := parts.get("setpoint"):
            band = convert.band(chosen.band[0]) if chosen.band else None
            return SetpointChoice(np.array(chosen.setpoint), band, chosen.age, chosen.work_ms)
        path = convert.rows(parts["command"].path, self._task.spec.state, "path")
        regions = [convert.region(one, self._task.space) for one in parts["regions"].regions]
        return Decision(path, regions, parts["regions"].work_ms)
