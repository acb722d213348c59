"""A system and its calibration, ready for queries."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.regions.batch import RegionBatch
from capture_ros.regions.calibration import Calibration
from capture_ros.regions.forecast import Forecast
from capture_ros.regions.region import Region
from capture_ros.regions.space import INFEASIBLE
from capture_ros.regions.system import System, checked


class RegionPredictor:
    """Answers "where may I be next?" with the model's parameters as they were fitted."""

    def __init__(self, system: System, calibration: Calibration) -> None:
        self.system = replace(system, model=system.model.with_values(calibration.model_values))
        self.calibration = calibration

    def at_alpha(self, alpha: float) -> "RegionPredictor":
        """The same calibration at another miscoverage rate."""
        return RegionPredictor(self.system, replace(self.calibration, alpha=alpha))

    def forecast(self, starts: Array, actions: Array, rng: np.random.Generator) -> Forecast:
        """Particles from `starts` (d, n) under `actions` (T, m, n), as they were calibrated."""
        count, window = self.calibration.particles, self.calibration.steps
        return Forecast.run(self.system, starts, actions, count, window, rng)

    def around(self, forecast: Forecast) -> RegionBatch:
        """The regions around a forecast. Those from an infeasible start are unbounded."""
        kinds = self.system.space.locate(forecast.starts[self.system.axes].T).kinds
        return RegionBatch(forecast, self.calibration, kinds != INFEASIBLE)

    def predict(
        self, states: ArrayLike, actions: ArrayLike, rng: np.random.Generator
    ) -> RegionBatch:
        """Regions from `states` (n, d) after each of `actions` (n, h, m); (n, m) is one step."""
        starts = np.atleast_2d(checked(states, self.system.spec.state, "state"))
        sequences = np.atleast_2d(checked(actions, self.system.spec.action, "action"))
        if sequences.ndim == 2:
            sequences = sequences[:, None]
        if len(sequences) != len(starts):
            raise InputError(f"{len(starts)} states came with {len(sequences)} rows of actions")
        self.require_step(sequences.shape[1])
        return self.around(self.forecast(starts.T, sequences.transpose(1, 2, 0), rng))

    def region(self, state: ArrayLike, actions: ArrayLike, rng: np.random.Generator) -> Region:
        """The region from one state (d,), after one action (m,) or after all of (h, m)."""
        sequence = np.atleast_2d(np.asarray(actions))
        return self.predict(state, sequence[None], rng).region(len(sequence) - 1)

    def require_step(self, step: int) -> None:
        """Refuse a number of steps ahead that was not calibrated."""
        if not 1 <= step <= self.calibration.steps:
            raise InputError(
                f"step {step} is not calibrated; ask for 1 to {self.calibration.steps}, "
                "or fit again with more --steps"
            )
