"""The robot's latest state, for drawing."""

import math
import time
from collections import Counter
from typing import Any

import numpy as np

from capture_ros import msg
from capture_ros.files.samples import Sample
from capture_ros.nodes import convert
from capture_ros.nodes.base import StackNode
from capture_ros.nodes.topics import MappedTopics, state_topics
from capture_ros.runtime import Observation
from capture_ros.tasks import Outcome

_FRESH = 3.0  # seconds, or periods if those are longer


def is_fresh(node: StackNode[Any], heard: float) -> bool:
    """Whether what a `node` has `heard` at this time on `time.monotonic` is still worth showing."""
    return time.monotonic() - heard < _FRESH * max(node.health.real_period, 1)


class RobotFeed:
    """Follows a plant's `state` for a `node`, and its task's own topics if it has any."""

    def __init__(self, node: StackNode[Any]) -> None:
        self._node = node
        self._spec = spec = node.task.spec
        self._now: Observation | None = None
        self._heard = -math.inf
        self._values: dict[str, float] = {}
        self._outcomes: dict[int, Outcome] | None = None  # of a plant's episodes
        self._topics = None
        if spec.topics:
            own = state_topics(spec)
            self._topics = MappedTopics(node, own, self._on_sample, node.settings.frame)
        node.health.needs_input = False
        node.listen(msg.State, "state", self._on_state)

    def _on_state(self, message: msg.State) -> None:
        now = convert.observation(message, self._spec)
        self._node.heard_plant(message.header)
        self._outcomes = self._outcomes or {}
        if now.outcome != Outcome.RUNNING:
            self._outcomes[now.run] = now.outcome
        self._now = now._replace(state=np.array(message.state))  # the truth, as the plant draws it
        self._heard = time.monotonic()

    def _on_sample(self, sample: Sample) -> None:
        spec = self._spec
        self._values |= sample.values
        if (spec.pose or spec.state)[0] in sample.values and self._values.keys() >= {*spec.state}:
            self._node.adopt_frame(sample.frame)
            state = np.array([self._values[name] for name in spec.state])
            self._now = Observation(sample.stamp, state, np.zeros(len(spec.action)))
            self._heard = time.monotonic()

    def latest(self) -> Observation | None:
        """The newest observation, unless it is old."""
        if self._topics:
            self._topics.catch_up()
        return self._now if is_fresh(self._node, self._heard) else None

    def progress(self, now: Observation) -> list[str]:
        """A plant's episode `now`, and how the earlier ones ended."""
        if self._outcomes is None:
            return []
        counts = Counter(outcome.value for outcome in self._outcomes.values())
        endings = ", ".join(f"{ending} {count}" for ending, count in counts.items())
        return [
            f"Episode {now.run + 1}, at {now.stamp / 1e9:.1f} s",
            endings and f"So far: {endings}",
        ]
