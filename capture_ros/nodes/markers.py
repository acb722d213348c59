"""Publishing shapes for RViz, and reading them back."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.qos import DurabilityPolicy
from rclpy.serialization import deserialize_message
from visualization_msgs.msg import MarkerArray

from capture_ros.arrays import Array
from capture_ros.nodes import convert
from capture_ros.nodes.base import StackNode
from capture_ros.nodes.health import Status
from capture_ros.nodes.listening import LONGEST_REASON
from capture_ros.nodes.spinning import STEADY
from capture_ros.viz.shapes import Shape, Text

_REST = 4  # after a drawing, in multiples of the processor time that it took
_ANSWER_INTERVAL = 0.2  # seconds


class MarkerTopic:
    """The topic `markers/NAME` of a `node`, for a `name` and `qos`.

    Each message replaces all that the last one showed. Unless it is latched, drawings are left out
    so that they take at most a fifth of the node's time.
    """

    def __init__(self, node: StackNode[Any], name: str, qos: object = 1) -> None:
        self._node = node
        self._publisher = node.create_publisher(MarkerArray, f"markers/{name}", qos)
        self._latched = getattr(qos, "durability", None) == DurabilityPolicy.TRANSIENT_LOCAL
        self._rested = 0.0

    @property
    def watchers(self) -> int:
        """How many subscribe."""
        return self._publisher.get_subscription_count()

    @property
    def watched(self) -> bool:
        """Whether anybody could see a message."""
        return self._latched or bool(self.watchers)

    @property
    def is_resting(self) -> bool:
        """Whether a drawing would be left out."""
        return not self._latched and time.monotonic() < self._rested

    def show(
        self, draw: Callable[[], Sequence[Shape | Text]], stamp: int | None = None, frame: str = ""
    ) -> None:
        """Publish what `draw` gives, in the node's frame. It is called only if anybody looks.

        The markers have the time `stamp`, in nanoseconds, or else now. Given another `frame`, they
        move with it.
        """
        if self.is_resting or not self.watched:
            return
        began = time.thread_time()
        header = self._node.header(stamp)
        header.frame_id = frame or header.frame_id
        message = convert.markers(header, draw())
        if frame:
            for marker in message.markers:
                marker.frame_locked = True
        self._publisher.publish(message)
        self._rested = time.monotonic() + _REST * (time.thread_time() - began)


class AnswerTopic:
    """The last answer of a `node`, as shapes on markers/`name` and words on captions/`name`.

    It is drawn on a timer, so that no reply waits for it; and again for whoever subscribes later.
    """

    def __init__(self, node: StackNode[Any], name: str) -> None:
        self._markers = MarkerTopic(node, name)
        self._captions = node.create_publisher(DiagnosticStatus, f"captions/{name}", 1)
        self._draw: Callable[[], tuple[Sequence[Shape], Status]]
        self._shown_to = (0, 0)
        self._timer = node.create_timer(_ANSWER_INTERVAL, self._on_timer, clock=STEADY)
        self._timer.cancel()

    def show(self, draw: Callable[[], tuple[Sequence[Shape], Status]]) -> None:
        """Have `draw` called soon, if anybody looks, and no other answer has come by then."""
        self._draw = draw
        self._shown_to = (0, 0)
        if self._timer.is_canceled():
            self._timer.reset()

    def _on_timer(self) -> None:
        watchers = self._markers.watchers, self._captions.get_subscription_count()
        if watchers == self._shown_to or self._markers.is_resting:
            return
        self._shown_to = watchers
        if any(watchers):
            shapes, (level, words, _) = self._draw()
            self._markers.show(lambda: shapes, stamp=0)
            self._captions.publish(DiagnosticStatus(level=level, message=words[:LONGEST_REASON]))


class WatchedMarkers:
    """What another node last drew on `markers/NAME`, for a `node` and a `name`, which may be empty.

    Attributes:
        shapes: Those of the last message that was `read`.
    """

    def __init__(self, node: StackNode[Any], name: str) -> None:
        self._node = node
        self._name = name
        self._subscription: Any = None
        self._unread: list[bytes] = []
        self.shapes: list[Shape] = []

    def read(self, is_wanted: bool) -> None:
        """Decode the newest message. Unless it `is_wanted`, spare the other node its drawing."""
        node = self._node
        if self._subscription and not is_wanted:
            node.destroy_subscription(self._subscription)
            self._subscription = None
        elif is_wanted and self._name and not self._subscription:
            topic = f"markers/{self._name}"
            self._subscription = node.listen(MarkerArray, topic, self._keep, 1, raw=True)
        if self._unread:
            self.shapes = convert.shapes(deserialize_message(self._unread.pop(), MarkerArray))

    def _keep(self, data: bytes) -> None:
        self._unread = [data]

    def bounds(self) -> Array | None:
        """The lower and upper corner (2, 3) of the shapes, but for obstacles; None with none."""
        points = [shape.points for shape in self.shapes if shape.name != "obstacles"]
        if not points:
            return None
        together = np.concatenate(points)
        return np.array([together.min(axis=0), together.max(axis=0)])
