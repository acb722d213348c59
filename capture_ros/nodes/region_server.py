"""The `region_server` node."""

import time
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from capture_ros import msg, srv
from capture_ros.arrays import Array
from capture_ros.conformal import scores_needed
from capture_ros.demo.settings import ServerSettings
from capture_ros.demo.steps import region_monitor, regions_of, served_regions, warm_up
from capture_ros.nodes import convert
from capture_ros.nodes.base import LATCHED, QUEUE
from capture_ros.nodes.coverage import CoverageTopic
from capture_ros.nodes.live import LiveState, PlantSteps
from capture_ros.nodes.markers import MarkerTopic
from capture_ros.nodes.saved_state import SavedState, SavingNode
from capture_ros.regions import Region, RegionPredictor, load_regions
from capture_ros.regions.storage import decode_regions, encode_regions


class RegionServerNode(SavingNode[ServerSettings]):
    """Owns the calibration, turns particles into regions, answers queries, and watches coverage.

    One that is handed its `predictor` is part of a single run, and saves no state for a restart.
    """

    def __init__(self, predictor: RegionPredictor | None = None, **options: Any) -> None:
        super().__init__("region_server", **options)
        restarts = predictor is None
        # At the fit's own alpha, so that the parameter has no part in which fit this is.
        as_fitted = self.settings.model_copy(update={"alpha": 0.0})
        predictor = predictor or served_regions(self.task, as_fitted)
        warm_up(predictor)
        self._view, self._rng = self.task.view(), np.random.default_rng(self.settings.seed)
        self._query_rng = np.random.default_rng(self.settings.seed)
        self._seeded = self._query_rng.bit_generator.state
        self._next = self.create_publisher(msg.PredictionRegion, "region", QUEUE)
        self._ahead = self.create_publisher(msg.PredictionRegions, "regions", QUEUE)
        # In this order, so that a node that has found the calibration knows to await its widening.
        self._widenings = self.create_publisher(msg.Widening, "widening", LATCHED)
        self._calibrations = self.create_publisher(msg.Calibration, "calibration", LATCHED)
        self._markers = MarkerTopic(self, "regions")
        self._coverage = CoverageTopic(self, lambda: self._regions.monitor, self.task.space.kinds)
        self._use(predictor)
        fitted = encode_regions(predictor)
        self.saved = SavedState(self, fitted, lambda: self._regions.monitor, restarts)
        self.saved.restore(
            lambda data: self._use(decode_regions(data, self.task.system, "the saved calibration"))
        )
        self._aim()
        self.needs_calibration()
        self.listen(msg.Particles, "particles", self._on_particles)
        PlantSteps(self, self._on_step)
        LiveState(self, self._on_live, self._on_step)
        self.serve(srv.QueryRegion, "~/query", self._on_query)
        self.serve(srv.Recalibrate, "~/recalibrate", self._on_recalibrate)
        self.serve(srv.Load, "~/load", self._on_load)
        self.on_alpha(self._aim)
        self._coverage.publish_change()
        self.ready(f", at alpha = {self._predictor.calibration.alpha:g}")

    @property
    def _predictor(self) -> RegionPredictor:
        return self._regions.predictor

    def _use(self, predictor: RegionPredictor) -> None:
        self._own_alpha = predictor.calibration.alpha
        self._regions = region_monitor(predictor, self.settings)

    async def _install(self, predictor: RegionPredictor) -> None:
        self._use(predictor)
        self._aim()
        self._coverage.publish_change()
        await self.saved.replace(encode_regions(predictor))

    def _aim(self) -> None:
        """Take the settings' alpha, and tell the other nodes."""
        self._regions.set_alpha(self.settings.alpha or self._own_alpha)
        message = convert.calibration_message(self.header(), self._predictor)
        self._name = message.name
        self._calibrations.publish(message)
        self._publish_widening()

    def _publish_widening(self) -> None:
        monitor = self._regions.monitor
        revision = monitor.count if monitor.adapting else 0
        self.calibration = convert.revised(self._name, revision)
        message = msg.Widening(header=self.header(), calibration=self._name, revision=revision)
        message.factors = convert.floats(self._regions.factors)
        self._widenings.publish(message)

    def _on_step(self, action: Array, state: Array, follows: bool) -> None:
        self._regions.observe(action, state, follows)
        if not follows:
            return
        self.saved.note_outcome()
        if self._regions.monitor.adapting:
            self._publish_widening()
        self._coverage.publish()

    async def _on_load(self, request: Any, reply: Any) -> None:
        await self._install(load_regions(Path(request.path), self.task.system))

    async def _on_recalibrate(self, request: Any, reply: Any) -> None:
        await self._install(self._regions.recalibrated(request.steps).at_alpha(self._own_alpha))
        fresh = self._predictor.with_history.calibration
        thin = fresh.counts.min(axis=0) < scores_needed(fresh.alpha)
        reply.message = _unbounded([*compress(self.task.space.kinds, thin)])

    def _on_particles(self, message: msg.Particles) -> None:
        if message.calibration not in ("", self._name):
            return  # they may be another fit's, which these thresholds say nothing of
        began, predictor = time.perf_counter(), self._predictor
        regions = regions_of(predictor, convert.forecast(message, predictor.with_history))
        self._publish(regions, began - message.work_ms / 1e3, message.episode, message.step)

    def _on_live(self, state: Array, action: Array) -> None:
        """The latest command is taken to hold over all the steps ahead."""
        began, steps = time.perf_counter(), self._predictor.calibration.steps
        batch = self._predictor.predict(state, np.tile(action, (1, steps, 1)), self._rng)
        self._publish([batch.region(step) for step in range(steps)], began)

    def _fill(self, message: msg.PredictionRegion, region: Region, steps: int) -> None:
        self.stamp(message.header)
        message.calibration = self.calibration
        convert.fill_region(message, region, steps, self._predictor)

    def _publish(
        self, regions: list[Region], began: float, episode: int = 0, step: int = 0
    ) -> None:
        ahead = msg.PredictionRegions(header=self.header(), episode=episode, step=step)
        ahead.regions = [msg.PredictionRegion() for _ in regions]
        for index, region in enumerate(regions):
            self._fill(ahead.regions[index], region, index + 1)
        ahead.work_ms = self.finish_step(began)
        self._next.publish(ahead.regions[0])
        self._ahead.publish(ahead)
        self._markers.show(lambda: [shape for one in regions for shape in self._view.region(one)])

    def _on_query(self, request: Any, reply: Any) -> None:
        actions = convert.rows(request.action, self.task.spec.action, "action")
        self._query_rng.bit_generator.state = self._seeded  # equal queries get equal regions
        batch = self._predictor.predict(
            request.state, actions[None], self._query_rng, request.previous or None
        )
        region = batch.region(len(actions) - 1)
        self._fill(reply.region, region, len(actions))
        if not batch.calibrated[-1, 0]:
            reply.message = "unbounded: the state or action is outside what was calibrated"
        else:
            reply.message = _unbounded([*compress(region.space.kinds, np.isinf(region.thresholds))])


def _unbounded(kinds: list[str]) -> str:
    return f"unbounded on {', '.join(kinds)}: too little calibration data" if kinds else ""
