"""A system and its calibration, ready for queries."""

import copy
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array, checked, chunk_slices
from capture_ros.errors import InputError
from capture_ros.files.log_files import Logs, read_logs
from capture_ros.files.logs import EstimatedLog, Log
from capture_ros.regions.batch import RegionBatch
from capture_ros.regions.calibration import Calibration, Nonconformity
from capture_ros.regions.forecast import Forecast
from capture_ros.regions.identification import ModelFit
from capture_ros.regions.memory import chunk_size
from capture_ros.regions.model import Inputs
from capture_ros.regions.region import Region
from capture_ros.regions.sensing.filter import StateFilter
from capture_ros.regions.sensing.logs import estimated_log
from capture_ros.regions.space import INFEASIBLE
from capture_ros.regions.system import System
from capture_ros.regions.tube import Tube


class RegionPredictor:
    """Answers "where may I be next?". `fit_regions` and `load_regions` make one.

    Shapes count n samples, h or T steps, d states, m actions and c configuration names.

    Attributes:
        system: The system, with its model's parameters as they were fitted.
        calibration: For queries that tell nothing of the time before them.
        calibrations: That, and then the one for queries that do, if the model has a use for it.
        with_history: The predictor that shows the model the previous action or its history; this
            one, if the model uses neither.
    """

    @property
    def memory(self) -> int:
        """The periods before a start that this one shows its model; 1 for the action alone."""
        return 0

    def __init__(
        self, system: System, calibration: Calibration, *with_history: Calibration
    ) -> None:
        model = system.model.with_arrays(calibration.learned).with_values(calibration.model_values)
        self.system = replace(system, model=model.with_dead_time(calibration.dead_time))
        self.calibration = calibration
        self.calibrations = (calibration, *with_history)
        self.with_history: RegionPredictor = (
            _WithHistory(system, *with_history) if with_history else self
        )

    def at_alpha(self, alpha: float) -> "RegionPredictor":
        """The same calibration at the miscoverage rate `alpha`."""
        calibrations = (replace(calibration, alpha=alpha) for calibration in self.calibrations)
        return type(self)(self.system, *calibrations)

    @property
    def with_previous(self) -> "RegionPredictor":
        """The best predictor for a query that knows the previous action, but no history."""
        return self.with_history if self.with_history.memory == 1 else self

    @property
    def fit(self) -> ModelFit:
        """The `values` of a given model's parameters, and its `dead_time` in periods."""
        return ModelFit.of(self.with_history.system.model)

    def state_filter(self) -> StateFilter | None:
        """A new filter with this model, if the task has a sensor."""
        settings = self.calibration.filter
        return settings and StateFilter(self.system, settings, self.fit)

    def read(self, logs: Logs) -> Log:
        """`logs`, as `read_logs` takes them; with a sensor, as the robot would estimate them."""
        if isinstance(logs, EstimatedLog):
            return logs
        spec = self.system.spec
        log = read_logs(logs, spec)
        tracker = self.state_filter()
        return estimated_log(tracker, log, spec.latency) if tracker else log

    def holding(self) -> "RegionPredictor":
        """The predictor for queries that hold the action in force, as the later ones are unknown.

        Its regions allow for how the log's actions changed. It is fitted for a task with `topics`.
        """
        return self._with(calibration.holding() for calibration in self.calibrations)

    def widened(self, factors: Array) -> "RegionPredictor":
        """A copy whose thresholds are the fitted ones times `factors` (calibrations, T, kinds)."""
        return self._with(
            replace(calibration, widening=widening)
            for calibration, widening in zip(self.calibrations, factors, strict=True)
        )

    def _with(self, calibrations: Iterable[Calibration]) -> "RegionPredictor":
        """A copy with other thresholds. The constructor would validate a learned model again."""
        other = copy.copy(self)
        other.calibrations = tuple(calibrations)
        other.calibration, *later = other.calibrations
        other.with_history = self.with_history._with(later) if later else other
        return other

    def recalling(self, starts: Array, actions: Array, past: Array) -> "Recalled":
        """The best predictor that a `past` is long enough for, and its inputs.

        Args:
            starts: (d, n).
            actions: (T, m, n).
            past: (K, d + m, n). The last states, oldest first, each with the action after it.
        """
        memory = self.with_history.memory
        if not 0 < memory <= len(past):
            return self, Inputs.of(starts, actions)
        previous = past[-memory:] if memory > 1 else past[-1, len(starts) :]
        return self.with_history, Inputs(starts, actions, previous)

    def forecast(self, inputs: Inputs, rng: np.random.Generator) -> Forecast:
        """Roll out the model from `inputs` as it was calibrated, with noise from `rng`.

        What came before is hidden from it, unless this is a `with_history` predictor.

        Raises:
            InputError: This one needs a history, and `inputs` do not have it.
        """
        if not self.memory:
            inputs = Inputs.of(inputs.starts, inputs.actions)
        elif self.memory > 1 and inputs.previous.shape[:-2] != (self.memory,):
            raise InputError(f"these regions need a history of {self.memory} periods")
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
        finite = np.isfinite(forecast.local_path)
        if not finite.all():
            usable = finite.all(axis=(0, 1))
            starts = forecast.starts
            particles = forecast.particles
            particles = np.where(usable, particles, starts[:, None].astype(particles.dtype))
            forecast = Forecast.of(
                self.system, starts, forecast.actions, particles, forecast.window
            )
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
        history: tuple[ArrayLike, ArrayLike] | None = None,
    ) -> RegionBatch:
        """The regions after each action, for a batch of queries.

        Args:
            states: (n, d). Where each query starts.
            actions: (n, h, m); or (n, m), for one step.
            rng: A generator or a seed, for the model's noise.
            previous: (n, m). The actions that led to the states. They make the regions smaller,
                if the model uses them.
            history: In place of that, the K states (n, K, d) before each start, oldest first, and
                the action (n, K, m) after each. It is used if K is `with_history.memory` or more.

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
        past = self._past(starts, previous, history)
        predictor, inputs = self.recalling(starts.T, sequences.transpose(1, 2, 0), past)
        return predictor.regions_from(predictor.forecast(inputs, rng))

    def _past(
        self, starts: Array, previous: ArrayLike | None, history: tuple[ArrayLike, ArrayLike] | None
    ) -> Array:
        """What a query tells of the time before its `starts` (n, d), as `recalling` takes it."""
        spec = self.system.spec
        if history is not None:
            if previous is not None:
                raise InputError("a history ends with the previous action; give only one of them")
            states = checked(history[0], spec.state, "the history's state")
            actions = checked(history[1], spec.action, "the history's action")
            if not (states.shape[:-1] == actions.shape[:-1] == (len(starts), *states.shape[1:2])):
                raise InputError(
                    f"history: has the shapes {states.shape} and {actions.shape}; give K states "
                    f"and K actions for each of the {len(starts)} starts"
                )
            return np.concatenate([states, actions], axis=2).transpose(1, 2, 0)
        if previous is None:
            return np.empty(0)
        earlier = np.atleast_2d(checked(previous, spec.action, "previous"))
        if len(earlier) != len(starts):
            raise InputError(f"{len(starts)} states came with {len(earlier)} previous actions")
        return np.hstack([starts, earlier]).T[None]

    def _predict_one(
        self,
        state: ArrayLike,
        actions: ArrayLike,
        rng: np.random.Generator | int,
        history: tuple[ArrayLike, ArrayLike] | None,
    ) -> RegionBatch:
        batched = history and (np.asarray(history[0])[None], np.asarray(history[1])[None])
        return self.predict(state, np.atleast_2d(np.asarray(actions))[None], rng, history=batched)

    def region(
        self,
        state: ArrayLike,
        actions: ArrayLike,
        rng: np.random.Generator | int = 0,
        history: tuple[ArrayLike, ArrayLike] | None = None,
    ) -> Region:
        """The region from one `state` (d,), after all of `actions` (h, m), or after one (m,).

        `rng`, a `history` of shapes (K, d) and (K, m), and the errors are as for `predict`.
        """
        return self._predict_one(state, actions, rng, history).region(-1)

    def tube(
        self,
        state: ArrayLike,
        actions: ArrayLike,
        rng: np.random.Generator | int = 0,
        history: tuple[ArrayLike, ArrayLike] | None = None,
    ) -> Tube:
        """The tube from one `state` (d,) through all of `actions` (h, m), for a task with a pose.

        `rng`, `history` and the errors are as for `region`.
        """
        return self._predict_one(state, actions, rng, history).tube()

    def require_step(self, step: int) -> None:
        """Raise InputError unless regions `step` steps ahead, counted from 1, are calibrated."""
        self.calibration.require_step(step)


class _WithHistory(RegionPredictor):
    """Shows the model the previous action, or its history."""

    @property
    def memory(self) -> int:
        return self.system.model.history or 1


Recalled = tuple[RegionPredictor, Inputs]
