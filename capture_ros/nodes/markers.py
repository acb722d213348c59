"""Publishing shapes for RViz."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
from rclpy.qos import DurabilityPolicy
from visualization_msgs.msg import Marker, MarkerArray

from capture_ros.nodes import convert
from capture_ros.nodes.base import StackNode
from capture_ros.tasks.shapes import Shape


class MarkerTopic:
    """The topic `markers/NAME`. Each message replaces all that the last one showed."""

    def __init__(self, node: StackNode[Any], name: str, qos: object = 1) -> None:
        self._node = node
        self._publisher = node.create_publisher(MarkerArray, f"markers/{name}", qos)
        self._latched = getattr(qos, "durability", None) == DurabilityPolicy.TRANSIENT_LOCAL

    def show(self, draw: Callable[[], list[Shape]]) -> None:
        """Draw and publish, unless nobody could see it."""
        if not self._latched and not self._publisher.get_subscription_count():
            return
        header, counts = self._node.header(), Counter[str]()
        # A namespace of its own, as RViz refuses two markers with one namespace and id.
        markers = [Marker(header=header, ns="clear", action=Marker.DELETEALL)]
        for shape in draw():
            if len(shape.points) and np.isfinite(shape.points).all():
                markers.append(convert.marker(header, shape, counts[shape.name]))
                counts[shape.name] += 1
        self._publisher.publish(MarkerArray(markers=markers))
