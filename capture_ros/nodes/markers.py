"""Publishing shapes for RViz."""

from collections.abc import Callable
from typing import Any

from rclpy.qos import DurabilityPolicy
from visualization_msgs.msg import MarkerArray

from capture_ros.nodes import convert
from capture_ros.nodes.base import StackNode
from capture_ros.viz.shapes import Shape


class MarkerTopic:
    """The topic `markers/NAME` of a `node`, for a `name` and `qos`.

    Each message replaces all that the last one showed.
    """

    def __init__(self, node: StackNode[Any], name: str, qos: object = 1) -> None:
        self._node = node
        self._publisher = node.create_publisher(MarkerArray, f"markers/{name}", qos)
        self._latched = getattr(qos, "durability", None) == DurabilityPolicy.TRANSIENT_LOCAL

    @property
    def watched(self) -> bool:
        """Whether anybody could see a message."""
        return self._latched or bool(self._publisher.get_subscription_count())

    def show(self, draw: Callable[[], list[Shape]], stamp: int | None = None) -> None:
        """Publish what `draw` gives, in the node's frame. It is called only if anybody looks.

        The markers have the time `stamp`, in nanoseconds, or else now.
        """
        if self.watched:
            self._publisher.publish(convert.markers(self._node.header(stamp), draw()))
