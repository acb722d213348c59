"""A task's `sensor`, simulated on a plant's true states."""

from collections import deque

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.files.signals import Signals


class SimulatedSensor:
    """Measures one episode of the robot in `spec`, which stood at its start until it began.

    Its noise is from a child of `rng`, so the plant meets the same disturbances as with no sensor.
    """

    def __init__(self, spec: Signals, rng: np.random.Generator) -> None:
        self._axes = spec.sensor_axes
        self._is_angle = spec.is_angle[self._axes]
        self._noise = spec.sensor_noise(spec.sensed.state) if spec.sensor else None
        self._rng = rng.spawn(1)[0] if spec.sensor else rng
        self._states: deque[Array] = deque(maxlen=spec.latency + 1)

    def read(self, state: Array) -> Array:
        """What it shows (k,) in the period of this true `state` (d,); with no sensor, the state."""
        if self._noise is None:
            return state
        self._states.append(state[self._axes])
        return wrap(self._rng.normal(self._states[0], self._noise), self._is_angle)
