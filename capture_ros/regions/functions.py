"""Models from a user's batched step function, in NumPy or torch, or from a simulator's."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
from numpy.random import default_rng
from numpy.typing import ArrayLike

from capture_ros.arrays import Array
from capture_ros.draws import BulkGenerator
from capture_ros.errors import InputError
from capture_ros.regions.model import SteppedModel

StepFunction = Callable[[Array, Array, np.random.Generator], Array]
_TRIED_ROWS = 5


def one_at_a_time(step: StepFunction) -> StepFunction:
    """A batched step function from a simulator's `step(state (d,), action (m,), rng) -> (d,)`."""

    @wraps(step)
    def batched(states: Array, actions: Array, rng: np.random.Generator) -> Array:
        return np.array([step(*row, rng) for row in zip(states, actions, strict=True)])

    batched.goes_by_rows = True  # type: ignore[attr-defined]
    return batched


def _takes_tensors(step: StepFunction) -> bool:
    """Whether it is a torch module, or annotates an argument as a tensor."""
    torch = sys.modules.get("torch")
    hints = dict(getattr(step, "__annotations__", {}), **{"return": None}).values()
    return torch is not None and (isinstance(step, torch.nn.Module) or "Tensor" in str(hints))


class FunctionModel(SteppedModel):
    """A model from a plain function, whose result is validated at every call.

    Args:
        step: `step(states (n, d), actions (n, m), rng) -> (n, d)`. One that takes torch tensors
            gets them, and torch's own generator is seeded from `rng`.
        is_angle: (d,). Whether each state wraps at ±π.
        name: What errors call the model; by default, the function's name.
    """

    def __init__(self, step: StepFunction, is_angle: ArrayLike, name: str | None = None) -> None:
        super().__init__(is_angle)
        self._function = step
        self._step = self._call_with_tensors if _takes_tensors(step) else step
        self.name = name or getattr(step, "__name__", repr(step))
        self._takes_columns: bool | None = False if hasattr(step, "goes_by_rows") else None

    def step(self, states: Array, actions: Array, count: int, rng: np.random.Generator) -> Array:
        """Call the function once with `rng`, on `count` copies of the `states` and `actions`.

        It may write into its arguments. With the `BulkGenerator` of a plan, those are column-major
        too, if that suits it.

        Raises:
            InputError: It raised, or did not return finite numbers in the shape of its states.
        """
        _, samples, size = states.shape
        by_columns = isinstance(rng, BulkGenerator) and self._suits_columns(states[0], actions)
        rows = _stacked(states, count, by_columns)
        result = self._call(rows, _stacked(actions[None], count, by_columns), rng)
        return result.reshape(count, samples, size)

    def _suits_columns(self, states: Array, actions: Array) -> bool:
        """Whether it gives the same for column-major arrays, whose slices NumPy is far quicker on.

        One that hands its memory to other code may not.
        """
        if self._takes_columns is None:
            rows, pushes = (one[:_TRIED_ROWS].repeat(2, axis=0) for one in (states, actions))
            try:
                first = self._call(rows.copy("C"), pushes.copy("C"), default_rng(0)).copy()
                second = self._call(rows.copy("F"), pushes.copy("F"), default_rng(0))
                self._takes_columns = np.allclose(first, second, rtol=1e-6, atol=0)
            except InputError:
                self._takes_columns = False
        return self._takes_columns

    def _call(self, rows: Array, actions: Array, rng: np.random.Generator) -> Array:
        try:
            result = self._step(rows, actions, rng)
        except Exception as error:
            raise InputError(f"the model {self.name} raised {error!r}") from error
        if hasattr(result, "detach"):
            result = result.detach().cpu().numpy()
        is_array = isinstance(result, np.ndarray) and result.dtype.kind in "fiu"
        if not is_array or result.shape != rows.shape:
            returned = f"shape {result.shape}" if is_array else f"a {type(result).__name__}"
            raise InputError(
                f"the model {self.name} returned {returned}; "
                f"it must return an array or tensor of numbers with shape (n, d) = {rows.shape}"
            )
        if not np.isfinite(result).all():
            raise InputError(f"the model {self.name} returned NaN or infinity; keep it finite")
        return np.asarray(result)

    def _call_with_tensors(self, states: Array, actions: Array, rng: np.random.Generator) -> Array:
        """The tensors take the dtype and the device of a module's weights."""
        torch = sys.modules["torch"]
        weights: Any = getattr(self._function, "parameters", tuple)()
        like = next(iter(weights), torch.empty(0))
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            torch.manual_seed(int(rng.integers(2**62)))
            return self._function(
                torch.as_tensor(states).to(like), torch.as_tensor(actions).to(like), rng
            )


def _stacked(values: Array, count: int, by_columns: bool) -> Array:
    """A new array (`count` × n, k) of `values` (1 or `count`, n, k)."""
    _, samples, size = values.shape
    rows = np.empty((count * samples, size), order="F" if by_columns else "C")
    rows.reshape(count, samples, size)[:] = values
    return rows
