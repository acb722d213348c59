"""The `predictor` node."""

import time
from collections import deque
from typing import Any, NamedTuple

import numpy as np

from capture_ros import msg
from capture_ros.arrays import Array
from capture_ros.files.samples import nanoseconds
from capture_ros.nodes import convert
from capture_ros.nodes.base import StackNode
from capture_ros.nodes.following import CalibrationFollower
from capture_ros.nodes.listening import QUEUE
from capture_ros.nodes.markers import MarkerTopic
from capture_ros.regions import RegionPredictor
from capture_ros.regions.forecast import Forecast
from capture_ros.runtime import Estimator, Observation
from capture_ros.runtime.regions import forecast_plan, warm_up
from capture_ros.runtime.settings import NodeSettings


class _Start(NamedTuple):
    """A state as it was estimated `now`, the `stamp` of its message, and the `past` before it."""

    now: Observation
    stamp: int
    past: Array


class PredictorNode(StackNode[NodeSettings]):
    """Rolls the model out from each state, under the command that answered it."""

    def __init__(self, **options: Any) -> None:
        super().__init__("predictor", **options)
        self._predictor: RegionPredictor | None = None
        self._estimator: Estimator | None = None
        self._states: deque[_Start] = deque(maxlen=QUEUE)
        self._early_command: msg.Command | None = None
        self._view = self.task.view()
        self._particles = self.create_publisher(msg.Particles, "particles", QUEUE)
        self._markers = MarkerTopic(self, "particles")
        CalibrationFollower(self, self._use, widened=False)
        self.listen(msg.State, "state", self._on_state)
        self.listen(msg.Command, "command", self._on_command)

    def _use(self, predictor: RegionPredictor) -> None:
        self._predictor = predictor
        self._estimator = self._estimator or Estimator(predictor)
        self._estimator.use(predictor)
        warm_up(predictor)

    def _on_state(self, message: msg.State) -> None:
        now = convert.observation(message, self.task.spec)
        stamp = nanoseconds(message.header.stamp)
        if self._estimator:
            now = self._estimator.estimate(now)
            if self._estimator.is_settled:
                self._states.appendleft(_Start(now, stamp, self._estimator.past))
        elif not self.task.spec.sensor:
            self._states.appendleft(_Start(now, stamp, np.empty(0)))
        self.heard_plant(message.header)
        if self._early_command:  # topics keep no order between them
            self._on_command(self._early_command)

    def _on_command(self, message: msg.Command) -> None:
        began = time.perf_counter()
        spec = self.task.spec
        self._early_command = None
        actions = convert.planned_actions(message, spec)
        answered = message.episode, message.step
        matches = (
            one for one in self._states if (one.now.run, one.now.step(spec.period)) == answered
        )
        match = next(matches, None)
        if match is None or self._predictor is None:
            self._early_command = message
            return
        now, stamp, past = match
        forecast = forecast_plan(self._predictor, now, actions, self.settings.seed, past)
        if forecast is None:
            return
        particles = convert.particles_message(self.header(stamp), message, forecast)
        particles.calibration = self.calibration
        particles.work_ms = message.work_ms + self.finish_step(began)
        self._particles.publish(particles)
        self._markers.show(lambda: [self._view.particles(self._configurations(forecast))])

    def _configurations(self, forecast: Forecast) -> Array:
        """The particles of every step, one to a row: (steps * particles, c)."""
        states = forecast.particles[..., 0].transpose(0, 2, 1)  # (steps, particles, d)
        return states.reshape(-1, states.shape[-1])[:, self.task.system.axes]
