"""A system and its calibration, ready for queries."""

import copy
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array, checked, chunk_slices
from capture_ros.errors import InputError
from capture_ros.regions.batch import RegionBatch
from capture_ros.regions.calibration import Calibration, Nonconformity
from capture_ros.regions.forecast import Forecast
from capture_ros.regions.memory import chunk_size
from capture_ros.regions.model import Inputs
from capture_ros.regions.region import Region
from capture_ros.regions.space import INFEASIBLE
from capture_ros.regions.system import System


class RegionPredictor:
    """Answers "where may I be next?". `fit_regions` and `load_regions` make one.

    Shapes count n samples, h or T steps, d states, m actions and c configuration names.

    Attributes:
        system: The system, with its model's parameters as they were fitted.
        calibration: For queries that do not give the previous action.
        calibrations: That, and then the one for queries that do, if the model uses it.
        with_history: The predictor that shows the model the previous action; this one, if the
            model does not use it.
    """

    _uses_previous = False

    def __init__(
        self, system: System, calibration: Calibration, *with_history: Calibration
    ) -> None:
        model = system.model.with_arrays(calibration.learned).with_values(calibration.model_values)
        self.system = replace(system, model=model)
        self.calibration = calibration
        self.calibrations = (calibration, *with_history)
        self.with_history: RegionPredictor = (
            _WithHistory(system, *with_history) if with_history else self
        )

    def at_alpha(self, alpha: float) -> "RegionPredictor":
        """The same calibration at the miscoverage rate `alpha`."""
        calibrations = (replace(calibration, alpha=alpha) for calibration in self.calibrations)
        return type(self)(self.system, *calibrations)

    def widened(self, factors: Array) -> "RegionPredictor":
        """A copy whose thresholds are the fitted ones times `factors` (calibrations, T, kinds)."""
        wider = copy.copy(self)  # the constructor would validate a learned model again
        wider.calibrations = tuple(
            replace(calibration, widening=widening)
            for calibration, widening in zip(self.calibrations, factors, strict=True)
        )
        wider.calibration = wider.calibrations[0]
        wider.with_history = (
            wider if self.with_history is self else self.with_history.widened(factors[1:])
        )
        return wider

    def forecast(self, inputs: Inputs, rng: np.random.Generator) -> Forecast:
        """Roll out the model from `inputs` as it was calibrated, with noise from `rng`.

        The previous action is hidden from it, unless this is a `with_history` predictor.
        """
        if not self._uses_previous:
            inputs = Inputs.of(inputs.starts, inputs.actions)
        calibration = self.calibration
        return Forecast.run(self.system, inputs, calibration.particles, calibration.steps, rng)

    def chunks(self, count: int, steps: int) -> list[slice]:
        """Slices of `count` queries of so many `steps`, each small enough to answer at once."""
        return chunk_slices(count, chunk_size(self.system, steps, self.calibration.particles))

    def regions_from(self, forecast: Forecast) -> RegionBatch:
        """The regions around the particles of `forecast`.

        A sample's are unbounded if its start is infeasible, or the model gave it NaN or infinity.
        """
        valid = self.system.space.locate(forecast.starts[self.system.axes].T).kinds != INFEASIBLE
        finite = np.isfinite(forecast.path)
        if not finite.all():
            usable = finite.all(axis=(0, 1))
            starts = forecast.starts[:, None].astype(forecast.particles.dtype)
            forecast = replace(forecast, particles=np.where(usable, forecast.particles, starts))
            valid &= usable
        return RegionBatch(forecast, self.calibration, valid)

    def nonconformity(
        self, inputs: Inputs, points: Array, rng: np.random.Generator
    ) -> Nonconformity:
        """The kinds, groups and scores (T, n) of `points` (T, c, n) in the regions of `inputs`.

        The model runs a chunk at a time, with noise from `rng`.
        """
        results = []
        for chunk in self.chunks(points.shape[2], len(points)):
            forecast = self.forecast(Inputs(*(field[..., chunk] for field in inputs)), rng)
            results.append(self.regions_from(forecast).nonconformity(points[..., chunk]))
        return Nonconformity(*map(np.hstack, zip(*results, strict=True)))

    def predict(
        self,
        states: ArrayLike,
        actions: ArrayLike,
        rng: np.random.Generator | int = 0,
        previous: ArrayLike | None = None,
    ) -> RegionBatch:
        """The regions after each action, for a batch of queries.

        Args:
            states: (n, d). Where each query starts.
            actions: (n, h, m); or (n, m), for one step.
            rng: A generator or a seed, for the model's noise.
            previous: (n, m). The actions that led to the states. They make the regions smaller,
                if the model uses them.

        Raises:
            InputError: A shape is wrong, a value is not finite, or h steps are not calibrated. Or
                the batch's particles would take too much memory: divide it by `chunks`.
        """
        spec = self.system.spec
        rng = np.random.default_rng(rng)
        starts = np.atleast_2d(checked(states, spec.state, "state"))
        sequences = np.atleast_2d(checked(actions, spec.action, "action"))
        if sequences.ndim == 2:
            sequences = sequences[:, None]
        if len(sequences) != len(starts):
            raise InputError(f"{len(starts)} states came with {len(sequences)} rows of actions")
        self.require_step(sequences.shape[1])
        predictor = self
        inputs = Inputs.of(starts.T, sequences.transpose(1, 2, 0))
        if previous is not None:
            earlier = np.atleast_2d(checked(previous, spec.action, "previous"))
            if len(earlier) != len(starts):
                raise InputError(f"{len(starts)} states came with {len(earlier)} previous actions")
            predictor = self.with_history
            inputs = inputs._replace(previous=earlier.T)
        return predictor.regions_from(predictor.forecast(inputs, rng))

    def region(
        self, state: ArrayLike, actions: ArrayLike, rng: np.random.Generator | int = 0
    ) -> Region:
        """The region from one `state` (d,), after all of `actions` (h, m), or after one (m,).

        `rng` and the errors are as for `predict`.
        """
        sequence = np.atleast_2d(np.asarray(actions))
        return self.predict(state, sequence[None], rng).region(len(sequence) - 1)

    def require_step(self, step: int) -> None:
        """Raise InputError unless regions `step` steps ahead, counted from 1, are calibrated."""
        if not 1 <= step <= self.calibration.steps:
            raise InputError(
                f"step {step} is not calibrated; ask for 1 to {self.calibration.steps}, "
                "or fit again with more --steps"
            )


class _WithHistory(RegionPredictor):
    """Shows the model the previous action."""

    _uses_previous = True
