"""Particle models: approximate dynamics that return a cloud of outcomes.

Batches keep the sample axis last, so that compiled loops run along it. With n samples, T steps,
d states, m actions and L particles, particles are (T, d, L, n).
"""

import copy
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import wraps
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import Array, wrap
from capture_ros.errors import InputError

StepFunction = Callable[[Array, Array, np.random.Generator], Array]
_MOST_ROWS, _MOST_NUMBERS = 2**16, 2**21  # for one call of a step, which makes copies of its own


def contraction(window: int) -> float:
    """The pull to the mean at each step past the window. After a single step, the cloud restarts.

    It stands for the feedback of later plans. A cloud that kept growing would stall the planner,
    and one that restarted every few steps would let it time each hazard for just after a restart.
    """
    return 1.0 if window == 1 else 0.6


class Parameter(NamedTuple):
    """A model parameter, and the range within which a log may move it; none, if that is a point."""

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
        return cls(starts, actions, np.zeros(actions.shape[1:]) if previous is None else previous)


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

    def with_arrays(self, arrays: Mapping[str, Array]) -> "ParticleModel":
        """The model with what was learned for it. Only a learned model takes anything."""
        return self

    def with_values(self, values: Mapping[str, float]) -> "ParticleModel":
        """A copy with other values for its parameters."""
        model = copy.copy(self)
        model.parameters = {
            name: known._replace(value=values[name]) for name, known in self.parameters.items()
        }
        return model


class SteppedModel(ParticleModel):
    """A model that moves its particles one step at a time. `is_angle` is (d,)."""

    def __init__(self, is_angle: ArrayLike) -> None:
        self._is_angle = np.asarray(is_angle)

    @abstractmethod
    def step(self, states: Array, actions: Array, count: int, rng: np.random.Generator) -> Array:
        """`count` particles (count, n, d) from states (1 or count, n, d) under `actions` (n, m)."""

    def rollout(self, inputs: Inputs, count: int, window: int, rng: np.random.Generator) -> Array:
        """Step all the particles of many samples together."""
        starts, actions, _ = inputs
        particles = np.empty((len(actions), len(starts), count, starts.shape[1]))
        size = max(min(_MOST_ROWS, _MOST_NUMBERS // len(starts)) // count, 1)
        for first in range(0, starts.shape[1], size):
            some = slice(first, first + size)
            cloud = starts.T[None, some].astype(np.float64)
            for step, action in enumerate(actions):
                if step >= window:
                    offsets = wrap(cloud - cloud[:1], self._is_angle)
                    cloud = cloud + (offsets.mean(axis=0) - offsets) * contraction(window)
                cloud = self.step(cloud, action.T[some].astype(np.float64), count, rng)
                particles[step, :, :, some] = cloud.transpose(2, 0, 1)
        return particles


def one_at_a_time(step: StepFunction) -> StepFunction:
    """A model from a simulator's `step(state (d,), action (m,), rng) -> (d,)`."""

    @wraps(step)
    def batched(states: Array, actions: Array, rng: np.random.Generator) -> Array:
        return np.array([step(*row, rng) for row in zip(states, actions, strict=True)])

    return batched


def _takes_tensors(step: StepFunction) -> bool:
    """Whether it is a torch module, or annotates an argument as a tensor."""
    torch = sys.modules.get("torch")
    notes = dict(getattr(step, "__annotations__", {}), **{"return": None}).values()
    return torch is not None and (isinstance(step, torch.nn.Module) or "Tensor" in str(notes))


class FunctionModel(SteppedModel):
    """Any `step(states (n, d), actions (n, m), rng) -> (n, d)`, checked at every call.

    One that takes torch tensors gets them, and torch's own generator is seeded from `rng`.
    """

    def __init__(self, step: StepFunction, is_angle: ArrayLike, name: str | None = None) -> None:
        super().__init__(is_angle)
        self._step = self._through_torch if _takes_tensors(step) else step
        self._function, self.name = step, name or getattr(step, "__name__", repr(step))

    def step(self, states: Array, actions: Array, count: int, rng: np.random.Generator) -> Array:
        """Call the function once, on copies, because a model may write into its arguments."""
        rows = np.tile(states, (count // len(states), 1, 1))
        return self._call(
            rows.reshape(-1, rows.shape[2]), np.tile(actions, (count, 1)), rng
        ).reshape(rows.shape)

    def _through_torch(self, states: Array, actions: Array, rng: np.random.Generator) -> Array:
        torch, function = sys.modules["torch"], self._function
        like = next(getattr(function, "parameters", lambda: iter(()))(), torch.empty(0))
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            torch.manual_seed(int(rng.integers(2**62)))
            return function(
                torch.as_tensor(states).to(like), torch.as_tensor(actions).to(like), rng
            )

    def _call(self, states: Array, actions: Array, rng: np.random.Generator) -> Array:
        try:
            result = self._step(states, actions, rng)
        except Exception as error:
            raise InputError(f"the model {self.name} raised {error!r}") from error
        if hasattr(result, "detach"):
            result = result.detach().cpu().numpy()
        is_array = isinstance(result, np.ndarray) and result.dtype.kind in "fiu"
        if not is_array or result.shape != states.shape:
            found = f"shape {result.shape}" if is_array else f"a {type(result).__name__}"
            raise InputError(
                f"the model {self.name} returned {found}; "
                f"it must return an array or tensor of numbers with shape (n, d) = {states.shape}"
            )
        if not np.isfinite(result).all():
            raise InputError(f"the model {self.name} returned NaN or infinity; keep it finite")
        return result
