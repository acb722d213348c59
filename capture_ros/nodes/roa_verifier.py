"""The `roa_verifier` node."""

from typing import Any

import numpy as np

from capture_ros import msg, srv
from capture_ros.arrays import Array
from capture_ros.demo.flight import served_verifier
from capture_ros.demo.guard import setpoint_offset
from capture_ros.demo.settings import VerifierSettings
from capture_ros.errors import InputError
from capture_ros.nodes import convert
from capture_ros.nodes.base import StackNode
from capture_ros.nodes.live import LiveState
from capture_ros.nodes.markers import MarkerTopic
from capture_ros.roa import Label
from capture_ros.roa.slices import COLOURS, slice_states, take_slice
from capture_ros.tasks.shapes import Shape, lift

_CELLS = 40
_SIDE = 4.0  # metres, in RViz
_TRIANGLES = np.array([[0, 0], [1, 0], [1, 1], [0, 0], [1, 1], [0, 1]])


class RoaVerifierNode(StackNode[VerifierSettings]):
    """Answers queries, and shows a slice to whoever subscribes."""

    def __init__(self, **options: Any) -> None:
        super().__init__("roa_verifier", **options)
        self._verifier = served_verifier(self.task, self.settings)
        slice_states(self._verifier, self.settings.axes, self.settings.at, 1)  # refuses bad ones
        self.serve(srv.QueryRoa, "~/query", self._on_query)
        self._labels = self.create_publisher(msg.RoaLabel, "roa", 1)
        LiveState(self, self._on_live)
        MarkerTopic(self, "roa").show_on_demand(self._slice)
        self.get_logger().info(f"Ready. {self._verifier.summary()}")

    def _on_query(self, request: Any, reply: Any) -> None:
        names, most = self.task.spec.state, self.settings.most_states
        if len(request.states) > most * len(names):
            raise InputError(f"states: a request may hold {most:,} states; send fewer at a time")
        convert.fill_answer(
            reply, self._verifier.query(convert.rows(request.states, names, "states"))
        )
        if np.isinf(self._verifier.certificate.least_confidence):
            reply.message = self._verifier.summary()

    def _on_live(self, state: Array, action: Array) -> None:
        relative = state - setpoint_offset(self.task.spec, action)
        self._labels.publish(
            convert.label_message(self.header(), state, self._verifier.query(relative))
        )

    def _slice(self) -> list[Shape]:
        labels = take_slice(self._verifier, self.settings.axes, self.settings.at, _CELLS).labels
        shapes = []
        for label in Label:
            corners = (np.argwhere(np.equal(labels.T, label))[:, None] + _TRIANGLES).reshape(-1, 2)
            points, (red, green, blue) = lift(_SIDE * (corners / _CELLS - 0.5), 0), COLOURS[label]
            shapes.append(Shape(label.name.lower(), "triangles", points, (red, green, blue, 1.0)))
        return shapes
