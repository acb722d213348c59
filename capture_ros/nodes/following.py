"""Keeping up with the region server's calibration."""

from collections.abc import Callable
from typing import Any

from capture_ros import msg
from capture_ros.nodes import convert
from capture_ros.nodes.base import LATCHED, StackNode
from capture_ros.regions import RegionPredictor


class CalibrationFollower:
    """Gives `use` each new predictor, between steps, and keeps the node's name for it."""

    def __init__(
        self, node: StackNode[Any], use: Callable[[RegionPredictor], None], widened: bool
    ) -> None:
        self._node, self._use = node, use
        self._fitted: tuple[str, RegionPredictor] | None = None
        self._widening: msg.Widening | None = None
        node.needs_calibration()
        node.listen(msg.Calibration, "calibration", self._on_calibration, LATCHED)
        if widened:
            node.listen(msg.Widening, "widening", self._on_widening, LATCHED)

    def _on_calibration(self, message: msg.Calibration) -> None:
        first = self._fitted is None
        self._fitted = message.name, convert.calibrated(message, self._node.task.system)
        self._use(self._fitted[1])
        self._node.calibration = message.name
        if first:
            self._node.ready()
        if self._widening:  # topics keep no order between them
            self._on_widening(self._widening)

    def _on_widening(self, message: msg.Widening) -> None:
        self._widening = message
        if self._fitted and message.calibration == self._fitted[0]:
            self._use(convert.widened(message, self._fitted[1]))
            self._node.calibration = convert.revised(message.calibration, message.revision)
