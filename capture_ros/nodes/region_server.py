"""The `region_server` node."""

import time
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from capture_ros import msg, srv
from capture_ros.arrays import Array
from capture_ros.conformal import scores_needed
from capture_ros.files.archive import read_fitted
from capture_ros.files.clocks import to_stamp
from capture_ros.files.samples import nanoseconds
from capture_ros.nodes import convert
from capture_ros.nodes.answers import region_answer, region_drawing
from capture_ros.nodes.base import LATCHED
from capture_ros.nodes.listening import QUEUE
from capture_ros.nodes.markers import AnswerTopic, MarkerTopic
from capture_ros.nodes.server import MonitoredServer
from capture_ros.regions import Region, RegionMonitor, RegionPredictor, Tube
from capture_ros.regions.storage import decode_regions, encode_regions
from capture_ros.runtime import Observation
from capture_ros.runtime.regions import along_plans, region_monitor, regions_of, warm_up
from capture_ros.runtime.settings import RegionServerSettings
from capture_ros.tasks.first_use import calibrated


class RegionServerNode(MonitoredServer[RegionServerSettings]):
    """Owns the calibration, turns particles into regions, answers queries, and watches coverage.

    One that is handed its `predictor` is part of a single run, and saves no state for a restart.
    """

    kind = "regions"
    tracker: RegionMonitor

    def __init__(self, predictor: RegionPredictor | None = None, **options: Any) -> None:
        super().__init__("region_server", **options)
        settings = self.settings
        if settings.fitted and not predictor:
            fitted = read_fitted(Path(settings.fitted).expanduser())
        else:
            fitted = encode_regions(predictor or calibrated(self.task, settings.method))
        self._view = self.task.view()
        self._rng = np.random.default_rng(settings.seed)
        self._query_rng = np.random.default_rng(settings.seed)
        self._seeded_state = self._query_rng.bit_generator.state
        self._next_region = self.create_publisher(msg.PredictionRegion, "region", QUEUE)
        self._all_regions = self.create_publisher(msg.PredictionRegions, "regions", QUEUE)
        self._tubes = self.create_publisher(msg.Tube, "tube", QUEUE)
        # In this order, so that a node that has found the calibration knows to await its widening.
        self._widenings = self.create_publisher(msg.Widening, "widening", LATCHED)
        self._calibrations = self.create_publisher(msg.Calibration, "calibration", LATCHED)
        self._markers = MarkerTopic(self, "regions")
        self._answers = AnswerTopic(self, "region_query")
        source = settings.fitted or "the first calibration"
        self.start(fitted, source, self.task.space.kinds, restarts=predictor is None)
        self.listen(msg.Particles, "particles", self._on_particles)
        self.serve(srv.QueryRegion, "~/query", self._on_query)
        self.serve(srv.Recalibrate, "~/recalibrate", self._on_recalibrate)

    def decode(self, fitted: bytes, source: object) -> None:
        """Answer from the regions in `fitted`. Raises InputError, which blames `source`."""
        predictor = decode_regions(fitted, self.task.system, source)
        warm_up(predictor)
        self._view.fit_to(predictor.calibration)
        self.tracker = region_monitor(predictor, self.settings.seed, self.settings.adapts)

    def announce_calibration(self) -> str:
        """Publish the calibration, and return its name."""
        message = convert.calibration_message(self.header(), self.tracker.predictor)
        self._calibrations.publish(message)
        self.certification.uses(self.kind, bytes(message.fitted))  # at its alpha
        return message.name

    def announce_widening(self) -> None:
        """Publish the factors too."""
        super().announce_widening()
        message = msg.Widening(header=self.header(), calibration=self.base_name)
        message.revision = self.revision
        message.factors = convert.floats(self.tracker.factors)
        self._widenings.publish(message)

    def score(self, action: Array, state: Array, follows: bool) -> None:
        """As for any server, with `action`, `state` and `follows`; and announce any refit."""
        refits = self.tracker.refits
        super().score(action, state, follows)
        if self.tracker.refits > refits:
            predictor = self.tracker.predictor
            self.adopt(encode_regions(predictor.at_alpha(self.fitted_alpha)))
            self.get_logger().warning(f"Refitted the model: {predictor.fit}")

    def on_observation(self, now: Observation) -> None:
        """Publish the regions from `now`, the latest step, and their tube if they have one."""
        began = time.perf_counter()
        batch = self.tracker.ahead(now.applied, self._rng)
        regions = [batch.region(step) for step in range(batch.calibration.steps)]
        tube = batch.tube() if batch.calibration.tubes else None
        if tube:
            self._tubes.publish(self._tube_message(tube, now.stamp))
        self._publish(regions, began, now.stamp, tube=tube)

    def _tube_message(self, tube: Tube, start: int) -> msg.Tube:
        message = convert.tube_message(self.header(start), tube, self.tracker.predictor)
        message.calibration = self.calibration
        return message

    async def _on_recalibrate(self, request: Any, reply: Any) -> None:
        predictor = self.tracker.recalibrated(request.steps).at_alpha(self.fitted_alpha)
        await self.replace(encode_regions(predictor), "the new calibration")
        calibration = self.tracker.predictor.with_history.calibration
        is_thin = calibration.counts.min(axis=0) < scores_needed(calibration.alpha)
        reply.message = self._too_little_data(is_thin)

    def _on_particles(self, message: msg.Particles) -> None:
        if message.calibration not in ("", self.base_name):
            return  # they may be another fit's, which these thresholds say nothing of
        began = time.perf_counter() - message.work_ms / 1e3
        predictor = along_plans(self.tracker.predictor, message.step)
        regions = regions_of(predictor, convert.forecast(message, predictor))
        stamp = nanoseconds(message.header.stamp)
        self._publish(regions, began, stamp, message.episode, message.step)

    def _fill(self, message: msg.PredictionRegion, region: Region, steps: int, start: int) -> None:
        """A region's stamp is the time that it is for: so many `steps` after the time `start`."""
        message.header = self.header(start + to_stamp(steps * self.task.spec.period))
        message.calibration = self.calibration
        convert.fill_region(message, region, steps, self.tracker.predictor)

    def _publish(
        self,
        regions: list[Region],
        began: float,
        stamp: int,
        episode: int = 0,
        step: int = 0,
        tube: Tube | None = None,
    ) -> None:
        message = msg.PredictionRegions(header=self.header(stamp), episode=episode, step=step)
        message.regions = [msg.PredictionRegion() for _ in regions]
        for index, region in enumerate(regions):
            self._fill(message.regions[index], region, index + 1, stamp)
        message.work_ms = self.finish_step(began)
        self._next_region.publish(message.regions[0])
        self._all_regions.publish(message)
        self._markers.show(lambda: region_drawing(self._view, regions, tube), stamp)

    def _on_query(self, request: Any, reply: Any) -> None:
        spec = self.task.spec
        actions = convert.rows(request.action, spec.action, "action")
        history = None
        if request.history:
            rows = convert.rows(request.history, spec.state + spec.action, "history")[None]
            history = rows[..., : len(spec.state)], rows[..., len(spec.state) :]
        self._query_rng.bit_generator.state = self._seeded_state  # equal queries get equal regions
        batch = self.tracker.predictor.predict(
            request.state, actions[None], self._query_rng, request.previous or None, history
        )
        region = batch.region(len(actions) - 1)
        now = self.get_clock().now().nanoseconds
        self._fill(reply.region, region, len(actions), now)
        if batch.calibration.tubes:
            reply.tube = [self._tube_message(batch.tube(), now)]
        if batch.calibrated[-1, 0]:
            reply.message = self._too_little_data(np.isinf(region.thresholds))
        else:
            reply.message = "unbounded: the state or action is outside what was calibrated"
        self._answers.show(lambda: region_answer(self._view, batch, reply.message))

    def _too_little_data(self, is_unbounded: Array) -> str:
        kinds = ", ".join(compress(self.task.space.kinds, is_unbounded))
        return f"unbounded on {kinds}: too little calibration data" if kinds else ""
