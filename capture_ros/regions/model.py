"""Particle models: approximate dynamics that return a cloud of outcomes.

Batches keep the sample axis last, so that compiled loops run along it. With n samples, T steps,
d states, m actions and L particles, particles are (T, d, L, n).
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.errors import InputError

StepFunction = Callable[[Array, Array, np.random.Generator], Array]


def contraction(window: int) -> float:
    """The pull to the mean that holds a cloud near the size that it has late in its window.

    It stands for the feedback of later plans. A cloud that kept growing would stall the planner,
    and one that restarted from a point would let it time each hazard for just after a restart.
    """
    return 1.5 / (window + 0.5)


class Parameter(NamedTuple):
    """A model parameter, and the range within which a log may move it."""

    value: float
    lower: float
    upper: float


class Inputs(NamedTuple):
    """`starts` (d, n), the `actions` (T, m, n) from there, and the `previous` action (m, n).

    The previous action is zero where it is not known.
    """

    starts: Array
    actions: Array
    previous: Array

    @classmethod
    def of(cls, starts: Array, actions: Array, previous: Array | None = None) -> "Inputs":
        """Inputs whose previous action may be unknown."""
        return cls(starts, actions, np.zeros_like(actions[0]) if previous is None else previous)


class ParticleModel(ABC):
    """Rolls out clouds of particles. Any `parameters` are fitted to the log before calibration.

    A model of lagging actuators sets `uses_previous`. It is then calibrated twice: for queries
    that give the previous action, and for those that do not.
    """

    parameters: Mapping[str, Parameter] = {}
    uses_previous = False

    @abstractmethod
    def rollout(self, inputs: Inputs, count: int, window: int, rng: np.random.Generator) -> Array:
        """`count` particles after each step.

        The first `window` steps are open loop. Before each later one, every particle moves
        `contraction(window)` of the way to the mean.
        """

    def settled(self, state: Array, previous: Array) -> Array:
        """`state` (d,), with what lagging actuators have yet to do of the previous action."""
        return state

    def with_values(self, values: Mapping[str, float]) -> "ParticleModel":
        """A copy with other values for its parameters."""
        model = copy.copy(self)
        model.parameters = {
            name: known._replace(value=values[name]) for name, known in self.parameters.items()
        }
        return model


class FunctionModel(ParticleModel):
    """Any `step(states (n, d), actions (n, m), rng) -> (n, d)`, checked at every call."""

    def __init__(self, step: StepFunction, is_angle: Array, name: str | None = None) -> None:
        self._step, self._is_angle = step, np.asarray(is_angle)
        self.name = name or getattr(step, "__name__", repr(step))

    def rollout(self, inputs: Inputs, count: int, window: int, rng: np.random.Generator) -> Array:
        """Call the function once a step, on all the particles of all the samples."""
        starts, actions, _ = inputs
        size, samples = starts.shape
        particles = np.empty((len(actions), size, count, samples))
        cloud = starts[:, None, :].astype(np.float64)
        for step, action in enumerate(actions):
            if step >= window:
                first = cloud[:, :1]
                offsets = wrap(cloud - first, self._is_angle[:, None, None])
                cloud = cloud + (offsets.mean(axis=1, keepdims=True) - offsets) * contraction(
                    window
                )
            # Copies, because a model may write into its arguments.
            states = np.broadcast_to(cloud, particles.shape[1:]).reshape(size, -1).T.copy()
            repeated = np.tile(action.T.astype(np.float64), (count, 1))
            particles[step] = self._call(states, repeated, rng).T.reshape(size, count, samples)
            cloud = particles[step]
        return particles

    def _call(self, states: Array, actions: Array, rng: np.random.Generator) -> Array:
        try:
            result = self._step(states, actions, rng)
        except Exception as error:
            raise InputError(f"the model {self.name} raised {error!r}") from error
        is_array = isinstance(result, np.ndarray) and result.dtype.kind in "fiu"
        if not is_array or result.shape != states.shape:
            found = f"shape {result.shape}" if is_array else f"a {type(result).__name__}"
            raise InputError(
                f"the model {self.name} returned {found}; "
                f"it must return a NumPy array of numbers with shape (n, d) = {states.shape}"
            )
        if not np.isfinite(result).all():
            raise InputError(f"the model {self.name} returned NaN or infinity; keep it finite")
        return result
