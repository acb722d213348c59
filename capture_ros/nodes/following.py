"""Keeping up with the region server's calibration."""

from collections.abc import Callable
from typing import Any

from capture_ros import msg
from capture_ros.nodes import convert
from capture_ros.nodes.base import LATCHED, StackNode
from capture_ros.nodes.certification import ALARMED
from capture_ros.regions import RegionPredictor


class CalibrationFollower:
    """Follows the latched topics `calibration` and `widening`.

    Args:
        node: The subscriber, whose `calibration` is kept up to date.
        use: Takes each new predictor, between steps.
        widened: Whether the predictors are to be widened after an alarm.
    """

    def __init__(
        self, node: StackNode[Any], use: Callable[[RegionPredictor], None], widened: bool
    ) -> None:
        self._node = node
        self._use = use
        self._widened = widened
        self._in_use = False
        self._fitted: tuple[str, RegionPredictor] | None = None
        self._widening: msg.Widening | None = None
        node.needs_calibration()
        node.certification.caveats.append(self._caveat)
        node.listen(msg.Calibration, "calibration", self._on_calibration, LATCHED)
        if widened:
            node.listen(msg.Widening, "widening", self._on_widening, LATCHED)

    def _on_calibration(self, message: msg.Calibration) -> None:
        self._fitted = message.name, convert.calibrated(message, self._node.task.system)
        self._node.certification.uses("regions", bytes(message.fitted))
        self._in_use = False
        self._update()

    def _caveat(self) -> str:
        if not self._node.calibration:
            return "it has no calibration yet"
        return ALARMED if self._fitted and self._node.calibration != self._fitted[0] else ""

    def _on_widening(self, message: msg.Widening) -> None:
        self._widening = message
        self._update()

    def _update(self) -> None:
        """Topics keep no order between them, so either message may be the one that completes it."""
        if not self._fitted:
            return
        node = self._node
        name, predictor = self._fitted
        first = not node.calibration
        if self._widening and self._widening.calibration == name:
            predictor = convert.widened(self._widening, predictor)
            name = convert.revised(name, self._widening.revision)
        elif self._in_use or (first and self._widening_is_coming()):
            return
        self._use(predictor)
        node.calibration = name
        self._in_use = True
        if first:
            node.ready()

    def _widening_is_coming(self) -> bool:
        """After an alarm, not even one step may be planned on the fitted thresholds."""
        topic = self._node.resolve_topic_name("widening")
        return self._widened and self._node.count_publishers(topic) > 0
