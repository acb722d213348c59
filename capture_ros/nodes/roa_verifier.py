"""The `roa_verifier` node."""

from pathlib import Path
from typing import Any

import numpy as np
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup

from capture_ros import msg, srv
from capture_ros.arrays import Array
from capture_ros.demo.settings import VerifierSettings
from capture_ros.errors import InputError
from capture_ros.files.archive import digest, read_fitted
from capture_ros.nodes import convert
from capture_ros.nodes.base import StackNode
from capture_ros.nodes.live import LiveState
from capture_ros.nodes.markers import MarkerTopic
from capture_ros.nodes.spinning import STEADY
from capture_ros.nodes.waiting import Waiter
from capture_ros.roa import Answer, Label
from capture_ros.roa.slices import COLOURS, slice_states
from capture_ros.roa.storage import decode_verifier
from capture_ros.trajectories.setpoints import relative, setpoint_of
from capture_ros.viz.shapes import Shape, lift

_AT_ONCE = 32
_CELLS = 40
_SIDE = 4.0  # metres, in RViz
_TRIANGLES = np.array([[0, 0], [1, 0], [1, 1], [0, 0], [1, 1], [0, 1]])


class RoaVerifierNode(StackNode[VerifierSettings]):
    """Answers queries, and shows a slice to whoever subscribes."""

    def __init__(self, **options: Any) -> None:
        super().__init__("roa_verifier", **options)
        self._load(self.task.fitted("roa", self.settings.fitted))
        self.needs_calibration()
        self._waiter = Waiter(self)
        slice_states(self._verifier, self.settings.axes, self.settings.at, 1)  # refuses bad ones
        self.serve(srv.QueryRoa, "~/query", self._on_query)
        self.serve(srv.Load, "~/load", lambda request, reply: self._load(Path(request.path)))
        self._labels = self.create_publisher(msg.RoaLabel, "roa", 1)
        LiveState(self, self._on_live)
        self._markers = MarkerTopic(self, "roa")
        self._drawn: tuple[str, list[Shape]] = "", []
        self.create_timer(1.0, self._show_slice, MutuallyExclusiveCallbackGroup(), STEADY)
        self.ready(f". {self._verifier.summary()}")

    def _load(self, path: Path) -> None:
        data = read_fitted(path)
        with self.task.black_box.apart():
            self._verifier = decode_verifier(data, self.task.black_box, path)
        self.calibration = digest(data)

    async def _answers(self, states: Array) -> list[Answer]:
        """A few states at a time, so that a large batch holds up no other caller."""
        verifier, answers = self._verifier, list[Answer]()
        for first in range(0, len(states), _AT_ONCE):
            if first:
                await self._waiter.pause()
            answers.append(verifier.query(states[first : first + _AT_ONCE]))
        return answers

    async def _on_query(self, request: Any, reply: Any) -> None:
        names, most = self.task.spec.state, self.settings.most_states
        if len(request.states) > most * len(names):
            raise InputError(f"states: a request may hold {most:,} states; send fewer at a time")
        states, reply.calibration = convert.rows(request.states, names, "states"), self.calibration
        if np.isinf(self._verifier.certificate.least_confidence):
            reply.message = self._verifier.summary()
        convert.fill_answer(reply, await self._answers(states))

    def _on_live(self, state: Array, action: Array) -> None:
        spec = self.task.spec
        answer = self._verifier.query(relative(spec, state, setpoint_of(spec, action)))
        self._labels.publish(convert.label_message(self.header(), state, answer, self.calibration))

    async def _show_slice(self) -> None:
        """It is costly, so it is drawn once it is watched, and repeated for latecomers."""
        if self._markers.watched and (name := self.calibration) != self._drawn[0]:
            self._drawn = name, await self._slice()
        self._markers.show(lambda: self._drawn[1])

    async def _slice(self) -> list[Shape]:
        states = slice_states(self._verifier, self.settings.axes, self.settings.at, _CELLS)[2]
        answers = await self._answers(states.reshape(_CELLS**2, -1))
        labels = np.concatenate([one.labels for one in answers]).reshape(_CELLS, _CELLS)
        shapes = []
        for label in Label:
            corners = (np.argwhere(np.equal(labels.T, label))[:, None] + _TRIANGLES).reshape(-1, 2)
            points, (red, green, blue) = lift(_SIDE * (corners / _CELLS - 0.5), 0), COLOURS[label]
            shapes.append(Shape(label.name.lower(), "triangles", points, (red, green, blue, 1.0)))
        return shapes
