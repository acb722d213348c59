"""The `region_server` node."""

import time
from itertools import compress
from typing import Any

import numpy as np

from capture_ros import msg, srv
from capture_ros.arrays import Array
from capture_ros.demo.calibrate import served_regions
from capture_ros.demo.settings import ServerSettings
from capture_ros.demo.steps import regions_of, warm_up
from capture_ros.nodes import convert
from capture_ros.nodes.base import LATCHED, QUEUE, StackNode
from capture_ros.nodes.live import LiveState
from capture_ros.nodes.markers import MarkerTopic
from capture_ros.regions import Region, RegionPredictor


class RegionServerNode(StackNode[ServerSettings]):
    """Owns the calibration, turns particles into regions, and answers queries."""

    def __init__(self, predictor: RegionPredictor | None = None, **options: Any) -> None:
        super().__init__("region_server", **options)
        self._predictor = predictor or served_regions(self.task, self.settings)
        warm_up(self._predictor)
        self._view, self._rng = self.task.view(), np.random.default_rng(self.settings.seed)
        self._next = self.create_publisher(msg.PredictionRegion, "region", QUEUE)
        self._ahead = self.create_publisher(msg.PredictionRegions, "regions", QUEUE)
        self._markers = MarkerTopic(self, "regions")
        self.listen(msg.Particles, "particles", self._on_particles)
        LiveState(self, self._on_live)
        self.serve(srv.QueryRegion, "~/query", self._on_query)
        calibration = self.create_publisher(msg.Calibration, "calibration", LATCHED)
        calibration.publish(convert.calibration_message(self.header(), self._predictor))
        self.get_logger().info(f"Ready, at alpha = {self._predictor.calibration.alpha:g}")

    def _on_particles(self, message: msg.Particles) -> None:
        began, predictor = time.perf_counter(), self._predictor
        regions = regions_of(predictor, convert.forecast(message, predictor.informed))
        self._publish(regions, began - message.work_ms / 1e3, message.episode, message.step)

    def _on_live(self, state: Array, action: Array) -> None:
        """The latest command is taken to hold over all the steps ahead."""
        began, steps = time.perf_counter(), self._predictor.calibration.steps
        batch = self._predictor.predict(state, np.tile(action, (1, steps, 1)), self._rng)
        self._publish([batch.region(step) for step in range(steps)], began)

    def _publish(
        self, regions: list[Region], began: float, episode: int = 0, step: int = 0
    ) -> None:
        header, predictor = self.header(), self._predictor
        ahead = msg.PredictionRegions(header=header, episode=episode, step=step)
        ahead.regions = [
            convert.region_message(header, region, steps, predictor)
            for steps, region in enumerate(regions, 1)
        ]
        ahead.work_ms = 1e3 * (time.perf_counter() - began)
        self._next.publish(ahead.regions[0])
        self._ahead.publish(ahead)
        self._markers.show(lambda: [shape for one in regions for shape in self._view.region(one)])

    def _on_query(self, request: Any, reply: Any) -> None:
        actions = convert.rows(request.action, self.task.spec.action, "action")
        rng = np.random.default_rng(self.settings.seed)
        batch = self._predictor.predict(request.state, actions[None], rng, request.previous or None)
        region = batch.region(len(actions) - 1)
        reply.region = convert.region_message(self.header(), region, len(actions), self._predictor)
        if not batch.calibrated[-1, 0]:
            reply.message = "unbounded: the state or action is outside what was calibrated"
        elif kinds := list(compress(region.space.kinds, np.isinf(region.thresholds))):
            reply.message = f"unbounded on {', '.join(kinds)}: too little calibration data"
