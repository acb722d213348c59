"""`@compiled`: a model from one robot's step in plain Python, at the speed of a kernel."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import partial, update_wrapper
from numbers import Integral
from typing import Any

import numpy as np
from numba import prange
from numpy.typing import ArrayLike

from capture_ros.arrays import Array, fits_single, kernel, threaded_kernel
from capture_ros.compiling.machine_code import MachineCode
from capture_ros.compiling.programs import refusal
from capture_ros.compiling.rollout import Sizes, compile_rollout, run_block
from capture_ros.compiling.tracing import traced
from capture_ros.compiling.vectors import Vector, is_number
from capture_ros.errors import InputError
from capture_ros.lanes import REGISTER, WIDTH, aligned, resize, resized
from capture_ros.regions.contraction import contraction
from capture_ros.regions.model import Inputs, Parameter, RepeatableModel, Rolled
from capture_ros.regions.noise import noise_draws

_MAX_NOISE = 256
_MAX_WIDE_STATES = 8  # several registers to a state hide the waits, until they spill
_Code = tuple[int, int]  # its address, and the samples in its block
_Constants = tuple[Array, Array, Array]  # the draws, the parameters and the contractions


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
        self._compiled = _Compiled()

    def draws(self, count: int, steps: int) -> Array:
        """The noise (`steps`, draws, `count`) of each step and particle."""
        return noise_draws(count, steps, self._step.noise)

    def roll(self, inputs: Inputs, count: int, window: int, keep: bool) -> Rolled:
        """Roll out `count` particles from `inputs`, contracting them past `window`.

        They are in single precision, unless a start is too large for that. See the base for `keep`.
        """
        starts, actions, _ = inputs
        steps, controls, samples = actions.shape
        if len(starts) != len(self._is_angle) or starts.shape[1] not in (1, samples):
            raise InputError(f"the model {self.name} got starts of the shape {starts.shape}")
        starts = np.ascontiguousarray(starts, np.float64)
        dtype = np.float32 if fits_single(starts) else np.float64
        is_wide = samples >= WIDTH and len(starts) <= _MAX_WIDE_STATES
        block = WIDTH if is_wide else REGISTER
        code, constants = self._prepared(controls, steps, count, window, block, dtype)
        roll = _roll_padded if 0 < samples <= block else _roll_threaded
        path, particles = roll(code, starts, np.ascontiguousarray(actions, dtype), constants, keep)
        return Rolled(path, particles if keep else None)

    def _prepared(
        self, controls: int, steps: int, count: int, window: int, block: int, dtype: Any
    ) -> tuple[_Code, _Constants]:
        """The machine code for a `block` of samples, and its constants. The latest are kept."""
        key = controls, steps, count, window, dtype, self.parameters
        latest = self._compiled.latest.get(block)
        if latest is None or latest[0] != key:
            rollouts = self._compiled.rollouts
            sizes = Sizes(self._is_angle, controls, self._step.noise, len(self.parameters), block)
            if (sizes, dtype) not in rollouts:
                rollouts[sizes, dtype] = compile_rollout(self._trace, sizes, dtype)
            draws = self.draws(count, steps).astype(dtype)
            values = np.array([one.value for one in self.parameters.values()], dtype)
            pulls = (contraction(window) * (np.arange(steps) >= window)).astype(dtype)
            code = rollouts[sizes, dtype].address, block
            latest = self._compiled.latest[block] = key, (code, (draws, values, pulls))
        return latest[1]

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


class _Compiled:
    """A model's machine code, which its copies share. Another process compiles its own."""

    def __init__(self) -> None:
        self.rollouts: dict[tuple[Sizes, Any], MachineCode] = {}
        self.latest: dict[int, tuple[Any, tuple[_Code, _Constants]]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _Compiled, ()


@kernel
def _outputs(starts: Array, actions: Array, count: int, keep: bool) -> tuple[Array, Array]:
    """The path, which has the starts so far, and the particles."""
    steps, _, samples = actions.shape
    path = aligned((steps + 1, len(starts), samples), actions.dtype)
    resize(starts, path[0])
    return path, aligned((steps * keep, len(starts), count, samples), actions.dtype)


@kernel
def _roll_block(
    code: _Code, actions: Array, constants: _Constants, path: Array, particles: Array, index: int
) -> None:
    """The last block ends at the last sample, so it may repeat some of the one before."""
    address, block = code
    draws, values, pulls = constants
    _, size, count, samples = particles.shape
    cloud = aligned((count, size, block), actions.dtype)
    first = min(index * block, samples - block)
    counts = (first, samples, len(actions), count, len(particles))
    run_block(address, (actions, draws, values, pulls, cloud, path, particles), counts)


@kernel
def _roll_padded(
    code: _Code, starts: Array, actions: Array, constants: _Constants, keep: bool
) -> tuple[Array, Array]:
    samples = actions.shape[2]
    actions = resized(actions, code[1])
    path, particles = _outputs(starts, actions, constants[0].shape[2], keep)
    _roll_block(code, actions, constants, path, particles, 0)
    return resized(path, samples), resized(particles, samples)


@threaded_kernel
def _roll_threaded(
    code: _Code, starts: Array, actions: Array, constants: _Constants, keep: bool
) -> tuple[Array, Array]:
    path, particles = _outputs(starts, actions, constants[0].shape[2], keep)
    for block in prange(-(-actions.shape[2] // code[1])):
        _roll_block(code, actions, constants, path, particles, int(np.int64(block)))
    return path, particles
