"""Particle models: approximate dynamics that return a cloud of outcomes.

Batches keep the sample axis last, so that compiled loops run along it. With n samples, T steps,
d states, m actions and L particles, particles are (T, d, L, n).
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import MAX_SINGLE, Array, chunk_slices, fits_single
from capture_ros.errors import InputError
from capture_ros.regions.contraction import contracted
from capture_ros.regions.contraction import contraction as contraction  # for `rollout`'s authors

# Limits for one call of a step function, which makes copies of its own.
_MAX_ROWS = 2**16
_MAX_VALUES = 2**21


class Parameter(NamedTuple):
    """A model parameter's `value`, and the range from `lower` to `upper` that it is fitted in.

    It is held fixed if the two are equal.
    """

    value: float
    lower: float
    upper: float


class Inputs(NamedTuple):
    """What a model is rolled out from: n samples of T steps, with d states and m actions.

    Attributes:
        starts: (d, n). The first states.
        actions: (T, m, n). The actions from there.
        previous: (m, n). The actions that led to the starts; zero where they are not known. For
            a model with a `history`, it is (K, d + m, n): the last K states, oldest first, each
            with the action that followed it.
    """

    starts: Array
    actions: Array
    previous: Array

    @classmethod
    def of(cls, starts: Array, actions: Array, previous: Array | None = None) -> "Inputs":
        """Inputs from `starts` and `actions`, with zeros if `previous` is not given."""
        return cls(
            starts,
            actions,
            np.zeros((actions.shape[1], starts.shape[1])) if previous is None else previous,
        )

    def for_each_sample(self) -> "Inputs":
        """These inputs, with a column of `starts` and `previous` for each sample.

        In a plan, a `RepeatableModel` is given one column of them, which all the samples share.
        """
        starts, actions, previous = self
        samples = actions.shape[2]
        if starts.shape[1] == previous.shape[-1] == samples:
            return self
        return Inputs(each_sample(starts, samples), actions, each_sample(previous, samples))


def each_sample(values: Array, samples: int) -> Array:
    """`values` (…, 1 or n) with a column for each of the n `samples`."""
    return values if values.shape[-1] == samples else values.repeat(samples, -1)


class ParticleModel(ABC):
    """Rolls out clouds of particles.

    Attributes:
        parameters: By name. They are fitted to the log before calibration.
        uses_previous: Set by a model of lagging actuators. It is then calibrated twice: for
            queries that give the previous action, and for those that do not.
        history: How many periods K before a start it must be shown. A learned model has some, and
            so has one with a dead time.
        dead_time: The periods by which a fit found each action to act late. `Forecast` delays
            them, so the model itself is given the actions as they act.
    """

    parameters: Mapping[str, Parameter] = {}
    uses_previous = False
    history = 0
    dead_time = 0

    @abstractmethod
    def rollout(self, inputs: Inputs, count: int, window: int, rng: np.random.Generator) -> Array:
        """Predict the state after each action.

        Args:
            inputs: The starts and T actions of n samples.
            count: How many particles, L, each sample has.
            window: How many steps are open loop. Before each later one, every particle moves
                `contraction(window)` of the way to the mean. `regions.contraction` does this.
            rng: The source of any noise.

        Returns:
            The particles (T, d, L, n), for d states.
        """

    def settled(self, state: Array, previous: Array) -> Array:
        """`state` (d,), once lagging actuators have finished the `previous` action (m,)."""
        return state

    def with_arrays(self, arrays: Mapping[str, Array]) -> "ParticleModel":
        """The model with the `arrays` that were learned for it. Only a learned model has any."""
        if arrays:
            raise InputError("this calibration is of a learned model; use its predictor's `system`")
        return self

    def with_dead_time(self, periods: int) -> "ParticleModel":
        """The model with a dead time of so many `periods`, in place of any that it has."""
        if periods == self.dead_time:
            return self
        model = copy.copy(self)
        model.dead_time = periods
        model.history = periods and periods + 1  # and the action before those in flight
        return model

    def with_values(self, values: Mapping[str, float]) -> "ParticleModel":
        """A copy whose parameters have these `values`, which must name them all."""
        model = copy.copy(self)
        model.parameters = {
            name: parameter._replace(value=values[name])
            for name, parameter in self.parameters.items()
        }
        return model


class Rolled(NamedTuple):
    """The start and the particles' means (T + 1, d, n); and the particles (T, d, L, n), or None."""

    path: Array
    particles: Array | None


class RepeatableModel(ParticleModel):
    """A model whose noise is a fixed pattern, so that its particles can be made again if needed.

    Many plans need only their mean, and storing them would take longer than making them.

    Attributes:
        repeats: False for one that turns out to draw its noise, and has a `rollout` of its own.
    """

    repeats = True

    @abstractmethod
    def roll(self, inputs: Inputs, count: int, window: int, keep: bool) -> Rolled:
        """As `rollout`, with `inputs`, `count` and `window`. Particles are kept only if `keep`.

        The inputs' `starts` and `previous` may have one column, for all the samples.
        """

    def roll_each(self, inputs: Inputs, count: int, window: int, keep: bool) -> Rolled:
        """`roll` with `inputs`, `count`, `window` and `keep`, in each sample's own precision.

        Otherwise one far start in a log would have the near ones calibrated more finely than they
        are later queried.
        """
        if inputs.starts.shape[1] == 1 or fits_single(inputs.starts):
            return self.roll(inputs, count, window, keep)
        is_far = np.abs(inputs.starts).max(axis=0) > MAX_SINGLE
        parts = [
            self.roll(Inputs(*(field[..., chosen] for field in inputs)), count, window, True)
            for chosen in (~is_far, is_far)
            if chosen.any()
        ]
        places = np.argsort(is_far, kind="stable").argsort()
        path, particles = (
            np.concatenate(one, -1).take(places, -1) for one in zip(*parts, strict=True)
        )
        return Rolled(path, particles)

    def rollout(self, inputs: Inputs, count: int, window: int, rng: np.random.Generator) -> Array:
        """The `count` particles from `inputs`, contracted past `window`. `rng` is not used."""
        particles = self.roll_each(inputs, count, window, keep=True).particles
        assert particles is not None
        return particles


class SteppedModel(ParticleModel):
    """A model that moves its particles a step at a time. `is_angle` (d,) marks wrapping states."""

    def __init__(self, is_angle: ArrayLike) -> None:
        self._is_angle = np.asarray(is_angle)

    @abstractmethod
    def step(self, states: Array, actions: Array, count: int, rng: np.random.Generator) -> Array:
        """Advance n samples by one period.

        Args:
            states: (1, n, d) at the first step, and (count, n, d) after it.
            actions: (n, m).
            count: How many particles each sample has.
            rng: The source of any noise.

        Returns:
            The particles (count, n, d).
        """

    def rollout(self, inputs: Inputs, count: int, window: int, rng: np.random.Generator) -> Array:
        """Step `count` particles through `inputs` with `rng`, contracting them past `window`."""
        starts, actions, _ = inputs
        size, samples = starts.shape
        particles = np.empty((len(actions), size, count, samples))
        rows = min(_MAX_ROWS, _MAX_VALUES // size)
        for chunk in chunk_slices(samples, max(rows // count, 1)):
            cloud = starts.T[None, chunk].astype(np.float64)
            for step, action in enumerate(actions):
                cloud = contracted(cloud, step, window, self._is_angle)
                cloud = self.step(cloud, action.T[chunk].astype(np.float64), count, rng)
                particles[step, :, :, chunk] = cloud.transpose(2, 0, 1)
        return particles
