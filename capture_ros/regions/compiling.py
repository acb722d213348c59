"""`@compiled`: a model from one robot's step in plain Python, at the speed of a kernel."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial, update_wrapper
from numbers import Integral
from typing import Any

import numpy as np
from numba import prange
from numpy.typing import ArrayLike

from capture_ros.arrays import Array, kernel, threaded_kernel
from capture_ros.compiling.programs import refusal
from capture_ros.compiling.rollout import BLOCK, Rollout, Sizes, compile_rollout, run_block
from capture_ros.compiling.tracing import traced
from capture_ros.compiling.vectors import Vector, is_number
from capture_ros.errors import InputError
from capture_ros.lanes import aligned
from capture_ros.regions.contraction import contraction
from capture_ros.regions.model import Inputs, Parameter, RepeatableModel, Rolled
from capture_ros.regions.noise import noise_draws

_MAX_NOISE = 256
_MAX_SINGLE = 1024.0  # beyond which single precision rounds a state by over 6e-5
_THREADED_WORK = 3_000_000  # instructions; with fewer, waking a thread takes as long as it saves


class CompiledStep:
    """What `compiled` makes of a function. Calling it runs that function, as plain Python.

    Attributes:
        py_func: The function.
        noise: How many standard normal draws it takes.
        parameters: Its other arguments, by name.
    """

    def __init__(
        self, function: Callable[..., Any], noise: int, parameters: Mapping[str, Parameter]
    ) -> None:
        update_wrapper(self, function)
        self.py_func = function = getattr(function, "py_func", function)
        where = f"@compiled {getattr(function, '__name__', function)}"
        if not inspect.isfunction(function):
            raise InputError(f"{where}: give it a function, and its settings by name")
        if not (isinstance(noise, Integral) and 0 <= noise <= _MAX_NOISE):
            raise InputError(f"{where}: noise is {noise!r}; give a count of draws, to {_MAX_NOISE}")
        for name, one in parameters.items():
            if not (
                isinstance(one, Parameter)
                and np.isfinite(one).all()
                and one.lower <= one.value <= one.upper
            ):
                raise InputError(
                    f"{where}: {name} is {one!r}; give Parameter(value, lower, upper), all finite, "
                    "with the value in that range"
                )
        try:
            inspect.signature(function).bind("state", "action", "noise", **parameters)
        except TypeError as error:
            names = ", ".join(["state", "action", "noise", *parameters])
            raise InputError(f"{where}: must take ({names}); {error}") from error
        self.noise: int = int(noise)
        self.parameters: dict[str, Parameter] = dict(parameters)

    def __call__(self, state: Any, action: Any, noise: Any, *values: Any, **named: Any) -> Any:
        """The next state after `state`, `action` and `noise`.

        The parameters may follow as `values`, or be `named`. The rest take their declared values.
        """
        given = [*inspect.signature(self.py_func).parameters][3 : 3 + len(values)]
        declared = {name: one.value for name, one in self.parameters.items() if name not in given}
        return self.py_func(state, action, noise, *values, **declared | named)


def compiled(
    function: Callable[..., Any] | None = None,
    *,
    noise: int = 0,
    parameters: Mapping[str, Parameter] | None = None,
) -> Any:
    """Mark `step(state, action, noise, **parameters)`, of one robot and one period, as a model.

    It returns the next state. It is compiled when it is first rolled out, which raises InputError
    with the line, if that cannot be done.

    Args:
        function: The step. Leave it out, to get a decorator.
        noise: How many standard normal draws the step takes.
        parameters: Its further arguments, by name. They are fitted to the log.

    Raises:
        InputError: The step's arguments are not those, or a setting is out of range.
    """
    decorate = partial(CompiledStep, noise=noise, parameters=parameters or {})
    return decorate if function is None else decorate(function)


class CompiledModel(RepeatableModel):
    """The model of a compiled `step`, where `is_angle` (d,) marks the states that wrap at ±π."""

    def __init__(self, step: CompiledStep, is_angle: ArrayLike) -> None:
        self.parameters = step.parameters
        self.name = step.py_func.__name__
        self._step = step
        self._is_angle = tuple(np.asarray(is_angle, bool).tolist())
        self._rollouts = _Rollouts()

    def draws(self, count: int, steps: int) -> Array:
        """The noise (`steps`, draws, `count`) of each step and particle."""
        return noise_draws(count, steps, self._step.noise)

    def roll(self, inputs: Inputs, count: int, window: int, keep: bool) -> Rolled:
        """Roll out `count` particles from `inputs`, contracting them past `window`.

        They are in single precision, unless a start is too large for that. See the base for `keep`.
        """
        starts, actions, _ = inputs
        steps, controls, samples = actions.shape
        if len(starts) != len(self._is_angle) or starts.shape[1] != samples:
            raise InputError(f"the model {self.name} got starts of the shape {starts.shape}")
        dtype = np.float32 if _largest(starts) <= _MAX_SINGLE else np.float64
        rollout = self._rollouts.get((controls, dtype)) or self._compile(controls, dtype)
        is_small = rollout.instructions * steps * count * samples < _THREADED_WORK * BLOCK
        path, particles = (_roll_alone if is_small else _roll_threaded)(
            rollout.address,
            np.ascontiguousarray(starts, dtype),
            np.ascontiguousarray(actions, dtype),
            self.draws(count, steps).astype(dtype, copy=False),
            np.array([one.value for one in self.parameters.values()], dtype),
            _pulls(steps, window, dtype),
            keep,
        )
        return Rolled(path, particles if keep else None)

    def _compile(self, controls: int, dtype: type[np.floating[Any]]) -> Rollout:
        sizes = Sizes(self._is_angle, controls, self._step.noise, len(self.parameters))
        self._rollouts[controls, dtype] = compile_rollout(self._trace, sizes, dtype)
        return self._rollouts[controls, dtype]

    def _trace(self, *vectors: list[Vector]) -> Sequence[Any]:
        function = self._step.py_func
        *arguments, values = vectors
        named = dict(zip(self.parameters, values, strict=True))
        after = traced(function, *(np.array(one, object) for one in arguments), **named)
        size = len(self._is_angle)
        after = [*after] if isinstance(after, tuple | list | np.ndarray) else [after]
        if len(after) != size or not all(map(is_number, after)):
            code = function.__code__
            last_line = max(line or 0 for *_, line in code.co_lines())
            reason = f"the step must return the next state, as {size} numbers"
            raise refusal(code.co_filename, last_line, reason)
        return after


class _Rollouts(dict[tuple[int, Any], Rollout]):
    """A model's machine code, which its copies share. Another process compiles its own."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _Rollouts, ()


@lru_cache
def _pulls(steps: int, window: int, dtype: Any) -> Array:
    return (contraction(window) * (np.arange(steps) >= window)).astype(dtype)


@kernel
def _largest(values: Array) -> float:
    largest = 0.0
    for value in values.flat:
        largest = max(largest, abs(value))
    return largest


_Constants = tuple[Array, Array, Array]  # the draws, the parameters and the pulls


@kernel
def _outputs(starts: Array, actions: Array, count: int, keep: bool) -> tuple[Array, Array]:
    size, samples = starts.shape
    steps = len(actions)
    path = aligned((steps + 1, size, samples), starts.dtype)
    return path, aligned((steps * keep, size, count, samples), starts.dtype)


@kernel
def _roll_block(
    address: int,
    starts: Array,
    actions: Array,
    constants: _Constants,
    outputs: tuple[Array, Array],
    block: int,
) -> None:
    """The last block ends at the last sample, so it may repeat some of the one before."""
    size, samples = starts.shape
    count = constants[0].shape[2]
    cloud = aligned((count, size, BLOCK), starts.dtype)
    first = min(block * BLOCK, samples - BLOCK)
    counts = (first, samples, len(actions), count, len(outputs[1]))
    run_block(address, (starts, actions) + constants + (cloud,) + outputs, counts)  # noqa: RUF005


@kernel
def _resized(values: Array, samples: int) -> Array:
    """`values` (…, n) with so many samples: its first ones, and then its last again."""
    rows = values.reshape(-1, values.shape[-1])
    out = np.empty((len(rows), samples), values.dtype)
    for row in range(len(rows)):
        for i in range(samples):
            out[row, i] = rows[row, min(i, rows.shape[1] - 1)]
    return out.reshape(values.shape[:-1] + (samples,))  # noqa: RUF005


@kernel
def _roll_alone(
    address: int,
    starts: Array,
    actions: Array,
    draws: Array,
    values: Array,
    pulls: Array,
    keep: bool,
) -> tuple[Array, Array]:
    samples = starts.shape[1]
    is_padded = 0 < samples < BLOCK
    if is_padded:
        starts = _resized(starts, BLOCK)
        actions = _resized(actions, BLOCK)
    outputs = _outputs(starts, actions, draws.shape[2], keep)
    for block in range(-(-samples // BLOCK)):
        _roll_block(address, starts, actions, (draws, values, pulls), outputs, block)
    return (_resized(outputs[0], samples), _resized(outputs[1], samples)) if is_padded else outputs


@threaded_kernel
def _roll_threaded(
    address: int,
    starts: Array,
    actions: Array,
    draws: Array,
    values: Array,
    pulls: Array,
    keep: bool,
) -> tuple[Array, Array]:
    path, particles = _outputs(starts, actions, draws.shape[2], keep)
    for block in prange(-(-starts.shape[1] // BLOCK)):
        constants = draws, values, pulls
        _roll_block(address, starts, actions, constants, (path, particles), int(np.int64(block)))
    return path, particles
