"""A wheeled robot's newest state, from the task's state topics."""

from collections import deque
from typing import Any

import numpy as np

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.files.clocks import SECOND
from capture_ros.files.samples import Sample
from capture_ros.nodes.base import StackNode
from capture_ros.nodes.robot_clock import RobotClock
from capture_ros.nodes.topics import MappedTopics, state_topics
from capture_ros.runtime.track import Track

_MOST_UNREAD = 500
_USUAL_BASE = "base_link"


class Odometry:
    """Follows the state topics of the task of `node`, whose stamps are judged on a `clock`.

    Attributes:
        track: The recent poses.
        unread: Each state (d,) that has not been taken from here yet, after its time in seconds.
    """

    def __init__(self, node: StackNode[Any], clock: RobotClock) -> None:
        self._node = node
        self._clock = clock
        self._spec = spec = node.task.spec
        self._sources = {
            name: topic
            for topic, fields in spec.topics.items()
            for name in fields.keys() & spec.state
        }
        self._pose_axes = spec.axes(spec.pose)
        self._frame = ""
        self.forget()
        own = state_topics(spec)
        self._topics = MappedTopics(node, own, self._on_sample, node.settings.frame, is_strict=True)

    def forget(self) -> None:
        """Drop all that has come."""
        self._values: dict[str, float] = {}
        self._stamps: dict[str, int] = {}
        self._faults: dict[str, str] = {}
        self.track = Track()
        self.unread: deque[tuple[float, Array]] = deque(maxlen=_MOST_UNREAD)

    @property
    def base_frame(self) -> str:
        """The robot's own frame: the parameter, or else the odometry's child frame."""
        return self._node.settings.base_frame or self._topics.child_frame or _USUAL_BASE

    def catch_up(self) -> None:
        """Read every message that is waiting."""
        self._topics.catch_up()

    def _on_sample(self, sample: Sample) -> None:
        names = sample.values.keys() & self._sources.keys()
        if not names:
            return
        topic = self._sources[min(names)]
        try:
            stamp = self._clock.accept(sample.stamp)
            self._require_frame(sample.frame)
        except InputError as error:
            self._faults[topic] = f"{topic}: {error}"
            return
        self._faults.pop(topic, None)
        if any(stamp < self._stamps.get(name, 0) for name in names):
            return
        self._values |= sample.values
        self._stamps |= dict.fromkeys(names, stamp)
        is_new_pose = self._spec.pose[0] in names and stamp > self.track.newest
        if is_new_pose and len(self._stamps) == len(self._sources):
            self._node.adopt_frame(sample.frame or "odom")
            state = self._state()
            self.track.add(stamp, state[self._pose_axes])
            self.unread.append((stamp / SECOND, state))

    def _require_frame(self, frame: str) -> None:
        """What was seen is remembered in the first frame, and means nothing in another."""
        self._frame = self._frame or frame
        if frame not in ("", self._frame):
            raise InputError(f"its frame was '{self._frame}', and is now '{frame}'; start again")

    def _state(self) -> Array:
        return np.array([self._values[name] for name in self._spec.state])

    def latest(self, now: int) -> tuple[Array, float]:
        """The state (d,), and the time in seconds at which its pose was measured.

        Raises:
            InputError: At `now` nanoseconds, a part of it is missing, invalid or stale.
        """
        for fault in (self._faults | self._topics.faults).values():
            raise InputError(fault)
        for name, topic in self._sources.items():
            if name not in self._stamps:
                raise InputError(f"nothing has come on {topic}")
            if (age := (now - self._stamps[name]) / SECOND) > self._node.settings.timeout:
                raise InputError(f"{topic} is stale: it is {age:.2f} s old")
        if not self.track.newest:
            raise InputError("no whole state has come")
        return self._state(), self.track.newest / SECOND
