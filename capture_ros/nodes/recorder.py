"""The node through which `capture demo` watches its stack."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from rclpy.node import Node

from capture_ros import msg
from capture_ros.demo.flight_recording import FlightRecording
from capture_ros.demo.guard import Choice
from capture_ros.demo.recording import Recording
from capture_ros.demo.region_recording import Decision, RegionRecording
from capture_ros.demo.simulation import Observation
from capture_ros.errors import InputError
from capture_ros.nodes import convert
from capture_ros.tasks import Task

_QUEUE = 1000


class RecorderNode(Node):
    """Records each state, and each decision once all its messages and its result have arrived."""

    def __init__(
        self, task: Task, flight: bool, watch: Callable[[Observation], None], **options: Any
    ) -> None:
        super().__init__("recorder", **options)
        self.recording: Recording[Any] = FlightRecording(task) if flight else RegionRecording(task)
        self._task, self._watch, self._last = task, watch, (-1, -1)
        self._parts: dict[tuple[int, int], dict[str, Any]] = {}
        self._topics = (
            {"setpoint": msg.Setpoint}
            if flight
            else {"command": msg.Command, "regions": msg.PredictionRegions}
        )
        self._listen(msg.State, "state", self._on_state)
        self._listen(msg.Coverage, "coverage", lambda got: self.recording.count_alarms(got.alarms))
        for topic, form in self._topics.items():
            self._listen(form, topic, partial(self._on_part, topic))

    def _listen(self, form: type, topic: str, callback: Callable[[Any], None]) -> None:
        def guarded(message: Any) -> None:
            with suppress(InputError):  # the stack's own nodes report it
                callback(message)

        self.create_subscription(form, topic, guarded, _QUEUE)

    def _on_part(self, topic: str, message: Any) -> None:
        self._add(message.episode, message.step, topic, message)

    def has(self, now: Observation) -> bool:
        """Whether this state, and the decision that led to it, are recorded."""
        return self._last == now[:2] and (now.episode, now.step - 1) not in self._parts

    def _on_state(self, message: msg.State) -> None:
        now = convert.observation(message, self._task.spec)
        episode, step = self._last
        if now[:2] not in ((episode, step + 1), (episode + 1, 0)):
            return
        self._last = now.episode, now.step
        self.recording.add_state(now)
        self._watch(now)
        if now.step:
            self._add(now.episode, now.step - 1, "result", now)

    def _add(self, episode: int, step: int, name: str, part: Any) -> None:
        parts = self._parts.setdefault((episode, step), {})
        parts[name] = part
        if len(parts) > len(self._topics):
            self.recording.add_decision(self._decision(parts), parts["result"])
            self._parts = {key: rest for key, rest in self._parts.items() if key > (episode, step)}

    def _decision(self, parts: dict[str, Any]) -> Decision | Choice:
        if chosen := parts.get("setpoint"):
            band = convert.band(chosen.band[0]) if chosen.band else None
            return Choice(np.array(chosen.setpoint), band, chosen.age, chosen.work_ms)
        path = convert.rows(parts["command"].path, self._task.spec.state, "path")
        regions = [convert.region(one, self._task.space) for one in parts["regions"].regions]
        return Decision(path, regions, parts["regions"].work_ms)
