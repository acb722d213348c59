"""A system and its calibration, ready for queries."""

import copy
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array, checked
from capture_ros.errors import InputError
from capture_ros.regions.batch import RegionBatch
from capture_ros.regions.calibration import Calibration, Judged
from capture_ros.regions.forecast import Forecast
from capture_ros.regions.memory import chunk_size
from capture_ros.regions.model import Inputs
from capture_ros.regions.region import Region
from capture_ros.regions.space import INFEASIBLE
from capture_ros.regions.system import System


class RegionPredictor:
    """Answers "where may I be next?" with the model's parameters as they were fitted.

    `calibration` is for queries that do not give the previous action. A model that uses it has a
    second one, and `with_history` is the predictor with that.
    """

    def __init__(
        self, system: System, calibration: Calibration, *with_history: Calibration
    ) -> None:
        model = system.model.with_arrays(calibration.learned).with_values(calibration.model_values)
        self.system = replace(system, model=model)
        self.calibration, self.calibrations = calibration, (calibration, *with_history)
        self.with_history: RegionPredictor = (
            _WithHistory(system, *with_history) if with_history else self
        )

    def at_alpha(self, alpha: float) -> "RegionPredictor":
        """The same calibration at another miscoverage rate."""
        return type(self)(self.system, *(replace(one, alpha=alpha) for one in self.calibrations))

    def widened(self, factors: Array) -> "RegionPredictor":
        """With the fitted thresholds times `factors` (calibrations, H, kinds)."""
        wider = copy.copy(self)  # which spares a learned model its checks
        wider.calibrations = tuple(
            replace(one, widening=own) for one, own in zip(self.calibrations, factors, strict=True)
        )
        wider.calibration = wider.calibrations[0]
        wider.with_history = (
            wider if self.with_history is self else self.with_history.widened(factors[1:])
        )
        return wider

    def forecast(self, inputs: Inputs, rng: np.random.Generator) -> Forecast:
        """The particles, as they were calibrated."""
        count, window = self.calibration.particles, self.calibration.steps
        return Forecast.run(self.system, self._seen(inputs), count, window, rng)

    def chunks(self, count: int, steps: int) -> list[slice]:
        """Slices of `count` queries of so many steps, each small enough to answer at once."""
        size = chunk_size(self.system, steps, self.calibration.particles)
        return [slice(first, first + size) for first in range(0, count, size)]

    def _seen(self, inputs: Inputs) -> Inputs:
        return Inputs.of(inputs.starts, inputs.actions)

    def regions_from(self, forecast: Forecast) -> RegionBatch:
        """The regions around a forecast. Those from an infeasible start are unbounded.

        So are those where the model gave NaN or infinity.
        """
        kinds = self.system.space.locate(forecast.starts[self.system.axes].T).kinds
        answerable = kinds != INFEASIBLE
        if not np.isfinite(forecast.path).all():
            sound = np.isfinite(forecast.path).all(axis=(0, 1))
            starts = forecast.starts[:, None].astype(forecast.particles.dtype)
            forecast = replace(forecast, particles=np.where(sound, forecast.particles, starts))
            answerable &= sound
        return RegionBatch(forecast, self.calibration, answerable)

    def judge(self, inputs: Inputs, points: Array, rng: np.random.Generator) -> Judged:
        """What membership depends on (T, n) for `points` (T, c, n), found a chunk at a time."""
        parts = []
        for some in self.chunks(points.shape[2], len(points)):
            forecast = self.forecast(Inputs(*(part[..., some] for part in inputs)), rng)
            parts.append(self.regions_from(forecast).judge(points[..., some]))
        return Judged(*map(np.hstack, zip(*parts, strict=True)))

    def predict(
        self,
        states: ArrayLike,
        actions: ArrayLike,
        rng: np.random.Generator,
        previous: ArrayLike | None = None,
    ) -> RegionBatch:
        """Regions from `states` (n, d) after each of `actions` (n, h, m); (n, m) is one step.

        The `previous` actions (n, m) make them smaller, if the model uses those. The batch holds
        every particle, so one that would take too much memory is refused; divide it by `chunks`.
        """
        starts = np.atleast_2d(checked(states, self.system.spec.state, "state"))
        sequences = np.atleast_2d(checked(actions, self.system.spec.action, "action"))
        if sequences.ndim == 2:
            sequences = sequences[:, None]
        if len(sequences) != len(starts):
            raise InputError(f"{len(starts)} states came with {len(sequences)} rows of actions")
        self.require_step(sequences.shape[1])
        inputs, predictor = Inputs.of(starts.T, sequences.transpose(1, 2, 0)), self
        if previous is not None:
            earlier = np.atleast_2d(checked(previous, self.system.spec.action, "previous"))
            if len(earlier) != len(starts):
                raise InputError(f"{len(starts)} states came with {len(earlier)} previous actions")
            inputs, predictor = inputs._replace(previous=earlier.T), self.with_history
        return predictor.regions_from(predictor.forecast(inputs, rng))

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


class _WithHistory(RegionPredictor):
    """Shows the model the previous action."""

    def _seen(self, inputs: Inputs) -> Inputs:
        return inputs
