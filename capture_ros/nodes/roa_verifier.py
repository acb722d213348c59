"""The `roa_verifier` node."""

import time
from typing import Any

import numpy as np
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup

from capture_ros import msg, srv
from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.files.archive import read_fitted
from capture_ros.nodes import convert
from capture_ros.nodes.answers import roa_answer
from capture_ros.nodes.inputs import follow_topics
from capture_ros.nodes.markers import AnswerTopic, MarkerTopic
from capture_ros.nodes.server import Server
from capture_ros.nodes.spinning import STEADY
from capture_ros.nodes.waiting import Waiter
from capture_ros.roa import Answer
from capture_ros.roa.slices import Slice, slice_states
from capture_ros.roa.storage import decode_verifier
from capture_ros.runtime import Observation
from capture_ros.runtime.settings import VerifierSettings
from capture_ros.trajectories.constants import Constants
from capture_ros.trajectories.setpoints import relative, setpoint_of
from capture_ros.viz.shapes import Drawing
from capture_ros.viz.slice_shapes import slice_shapes

_AT_ONCE = 128
_CELLS = 40


class RoaVerifierNode(Server[VerifierSettings]):
    """Answers queries, and shows a slice to whoever subscribes."""

    kind = "roa"

    def __init__(self, **options: Any) -> None:
        super().__init__("roa_verifier", **options)
        path = self.task.fitted("roa", self.settings.fitted)
        self.use(read_fitted(path), path)
        self._waiter = Waiter(self)
        self._plane(1)  # refuses bad axes
        self._queries = AnswerTopic(self, "roa_query")
        self._live = AnswerTopic(self, "roa_state")
        self.serve(srv.QueryRoa, "~/query", self._on_query)
        self.offer_load()
        self._labels = self.create_publisher(msg.RoaLabel, "roa", 1)
        follow_topics(self, self._on_observation)
        self._markers = MarkerTopic(self, "roa")
        self._drawn_calibration = ""
        self._drawing: Drawing = []
        self.create_timer(1.0, self._show_slice, MutuallyExclusiveCallbackGroup(), STEADY)
        self.ready(f". {self._verifier.summary()}")

    def decode(self, fitted: bytes, source: object) -> None:
        """Answer from the verifier in `fitted`. Raises InputError, which blames `source`."""
        with self.task.black_box.in_subprocess():
            self._verifier = decode_verifier(fitted, self.task.black_box, source)

    def _plane(self, cells: int) -> Slice:
        return slice_states(self._verifier, self.settings.axes, self.settings.at, cells)

    def _mark(self, topic: AnswerTopic, whose: str, states: Array, answers: list[Answer]) -> None:
        topic.show(lambda: roa_answer(self.task.spec, self._plane(1), whose, states, answers))

    async def _answers(self, states: Array, constants: Constants) -> list[Answer]:
        """A few states at a time, so that a large batch holds up no other caller."""
        verifier = self._verifier
        values = verifier.cells.given(constants, len(states))
        answers = []
        for first in range(0, len(states), _AT_ONCE):
            if first:
                await self._waiter.pause()
            rows = slice(first, first + _AT_ONCE)
            answers.append(verifier.query(states[rows], values[rows] if values.size else None))
        return answers

    async def _on_query(self, request: Any, reply: Any) -> None:
        names = self.task.spec.state
        most = self.settings.most_states
        if len(request.states) > most * len(names):
            raise InputError(f"states: a request may hold {most:,} states; send fewer at a time")
        states = convert.rows(request.states, names, "states")
        reply.calibration = self.calibration
        if np.isinf(self._verifier.certificate.succ.level):
            reply.message = self._verifier.summary()
        answers = await self._answers(states, request.constants)
        convert.fill_answer(reply, answers)
        self._mark(self._queries, "Query", states, answers)

    def _on_observation(self, now: Observation) -> None:
        began = time.perf_counter()
        spec = self.task.spec
        error = relative(spec, now.state, setpoint_of(spec, now.applied))
        answer = self._verifier.query(error)
        message = convert.label_message(self.header(now.stamp), now.state, answer, self.calibration)
        self._labels.publish(message)
        self._mark(self._live, "Now", error[None], [answer])
        self.finish_step(began)

    async def _show_slice(self) -> None:
        """It is costly, so it is drawn once it is watched, and repeated for latecomers."""
        if self._markers.watched and self.calibration != self._drawn_calibration:
            self._drawn_calibration = self.calibration
            self._drawing = await self._slice()
        self._markers.show(lambda: self._drawing)

    async def _slice(self) -> Drawing:
        plane = self._plane(_CELLS)
        answers = await self._answers(plane.states.reshape(_CELLS**2, -1), plane.constants)
        labels = np.concatenate([answer.labels for answer in answers]).reshape(_CELLS, _CELLS)
        return slice_shapes(plane, labels, self.task.spec.state)
