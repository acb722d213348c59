"""Machine code that rolls out a traced step: every particle and period of a block of samples."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from capture_ros.compiling.machine_code import ENTRY, MachineCode, machine_code
from capture_ros.compiling.vectors import Vector, align_stack, fma, larger, repeated, smaller

_SIZE = ir.IntType(64)
_ARRAYS = ("actions", "draws", "values", "pulls", "cloud", "path", "particles")
_COUNTS = ("first", "samples", "steps", "count", "keep")

_Fold = Callable[..., Vector]
Step = Callable[[list[Vector], list[Vector], list[Vector], list[Vector]], Sequence[Any]]
"""From the states, the actions, the draws and the parameters to the next states."""


class Sizes(NamedTuple):
    """Which of a step's states are angles, and how many of everything else it takes.

    Those are its `actions`, `draws` and parameters' `values`, and the samples in a `block`.
    """

    is_angle: tuple[bool, ...]
    actions: int
    draws: int
    values: int
    block: int


def compile_rollout(step: Step, sizes: Sizes, dtype: type[np.floating[Any]]) -> MachineCode:
    """What `run_block` calls, for a `step` of these `sizes` whose numbers have this `dtype`."""
    return machine_code(_Writer(sizes, dtype).write(step))


class _Writer:
    """Writes the function that `run_block` calls."""

    def __init__(self, sizes: Sizes, dtype: type[np.floating[Any]]) -> None:
        number = ir.FloatType() if dtype is np.float32 else ir.DoubleType()
        signature = ir.FunctionType(
            ir.VoidType(), [number.as_pointer()] * len(_ARRAYS) + [_SIZE] * len(_COUNTS)
        )
        self._function = ir.Function(ir.Module(), signature, ENTRY)
        self._arguments = dict(zip(_ARRAYS + _COUNTS, self._function.args, strict=True))
        for name in _ARRAYS:
            self._arguments[name].add_attribute("noalias")
        self._builder = ir.IRBuilder(self._function.append_basic_block())
        align_stack(self._builder)
        floats = ir.VectorType(number, sizes.block)
        self._zero = Vector(self._builder, floats, floats(0))
        self._sizes = sizes

    def write(self, step: Step) -> str:
        """The text of its module."""
        self._write_rollout(step)
        self._builder.ret_void()
        return str(self._function.module)

    def _write_rollout(self, step: Step) -> None:
        builder = self._builder
        sizes = self._sizes
        size = len(sizes.is_angle)
        count = self._arguments["count"]
        values = [self._number("values", index) for index in range(sizes.values)]
        for state in range(size):
            start = self._load(self._lanes("path", state))
            with cgutils.for_range(builder, count) as particle:
                self._store(self._in_cloud(particle.index, state), start)
        with cgutils.for_range(builder, self._arguments["steps"]) as period:
            now = period.index
            rows = [self._index(now, size, state) for state in range(size)]
            sums = [self._fold(operator.add, 0) for _ in range(size)]
            ranges = {
                state: (self._fold(smaller, math.inf), self._fold(larger, -math.inf))
                for state in range(size)
                if sizes.is_angle[state]
            }
            with cgutils.for_range(builder, count) as particle:
                after = step(*self._inputs(now, rows, particle.index), values)
                for state, value in enumerate(map(self._zero.like, after)):
                    self._store(self._in_cloud(particle.index, state), value)
                    for fold in (sums[state], *ranges.get(state, ())):
                        fold(value)
            self._keep_particles(rows)
            for state, (lowest, highest) in ranges.items():
                with builder.if_then((highest() - lowest() > math.pi).in_any_lane, likely=False):
                    self._unwrap(state, sums[state])
            share = 1 / self._everywhere(builder.sitofp(count, self._zero.floats.element))
            for row, total in zip(rows, sums, strict=True):
                self._store(self._lanes("path", self._index(row, 1, size)), total() * share)

    def _fold(self, combine: Callable[[Vector, Vector], Vector], first: float) -> _Fold:
        """A variable that starts at `first`, and is `combine`d with each value that it is given."""
        address = cgutils.alloca_once(self._builder, self._zero.floats)
        self._store(address, self._zero.like(first))

        def fold(value: Vector | None = None, restart: bool = False) -> Vector:
            if value is not None:
                self._store(address, value if restart else combine(self._load(address), value))
            return self._load(address)

        return fold

    def _inputs(
        self, now: Any, rows: list[Any], particle: Any
    ) -> tuple[list[Vector], list[Vector], list[Vector]]:
        """A particle's states, once they have contracted; and its actions and its draws."""
        sizes = self._sizes
        pull = self._number("pulls", now)
        states = []
        for state, row in enumerate(rows):
            value = self._load(self._in_cloud(particle, state))
            mean = self._load(self._lanes("path", row))
            states.append(fma(value, 1 - pull, pull * mean))
        actions = [
            self._load(self._lanes("actions", self._index(now, sizes.actions, action)))
            for action in range(sizes.actions)
        ]
        rows = [self._index(now, sizes.draws, draw) for draw in range(sizes.draws)]
        count = self._arguments["count"]
        draws = [self._number("draws", self._index(row, count, particle)) for row in rows]
        return states, actions, draws

    def _unwrap(self, state: int, total: _Fold) -> None:
        """Bring an angle of every particle within π of the first one's, and `total` them anew."""
        total(self._zero, restart=True)
        with cgutils.for_range(self._builder, self._arguments["count"]) as particle:
            address = self._in_cloud(particle.index, state)
            angle = self._load(address)
            turns = ((angle - self._load(self._in_cloud(0, state))) / math.tau).intrinsic("rint")
            self._store(address, fma(turns, -math.tau, angle))
            total(self._load(address))

    def _keep_particles(self, rows: list[Any]) -> None:
        builder = self._builder
        count = self._arguments["count"]
        keeps = builder.icmp_signed("!=", self._arguments["keep"], _SIZE(0))
        with builder.if_then(keeps), cgutils.for_range(builder, count) as particle:
            for state, row in enumerate(rows):
                value = self._load(self._in_cloud(particle.index, state))
                self._store(
                    self._lanes("particles", self._index(row, count, particle.index)), value
                )

    def _index(self, *numbers: Any) -> Any:
        """The first of three `numbers`, times the second, plus the third."""
        row, length, column = (_SIZE(one) if isinstance(one, int) else one for one in numbers)
        return self._builder.add(self._builder.mul(row, length), column)

    def _address(self, array: str, index: Any) -> Any:
        address = self._builder.gep(self._arguments[array], [index])
        return self._builder.bitcast(address, self._zero.floats.as_pointer())

    def _lanes(self, array: str, row: Any) -> Any:
        arguments = self._arguments
        return self._address(array, self._index(row, arguments["samples"], arguments["first"]))

    def _in_cloud(self, particle: Any, state: int) -> Any:
        row = self._index(particle, len(self._sizes.is_angle), state)
        return self._address("cloud", self._index(row, self._sizes.block, 0))

    def _number(self, array: str, index: Any) -> Vector:
        builder = self._builder
        address = builder.gep(self._arguments[array], [self._index(index, 1, 0)])
        return self._everywhere(builder.load(address))

    def _everywhere(self, number: Any) -> Vector:
        return self._zero.of(repeated(self._builder, number, self._sizes.block))

    def _load(self, address: Any) -> Vector:
        return self._zero.of(self._builder.load(address, align=4))

    def _store(self, address: Any, vector: Vector) -> None:
        self._builder.store(vector.value, address, align=4)


@intrinsic  # type: ignore[untyped-decorator]
def run_block(_: Any, address: Any, arrays: Any, counts: Any) -> Any:
    """In a kernel, roll out a block of samples with the code at `address`. `_` is numba's own.

    `arrays` are contiguous and of the code's dtype: the actions (T, m, n), the draws (T, k, L), the
    parameters, the contraction (T,) before each step, and scratch space (L, d, block). Then, to be
    filled, come the mean path (T + 1, d, n), which has the starts, and the particles (T, d, L, n).
    `counts` are the block's first sample, n, T, L, and whether to fill the particles.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        typed = zip(signature.args[1], cgutils.unpack_tuple(builder, values[1]), strict=True)
        arguments = [context.make_array(kind)(context, builder, one).data for kind, one in typed]
        arguments += cgutils.unpack_tuple(builder, values[2])
        function = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(builder.inttoptr(values[0], function.as_pointer()), arguments)
        return context.get_dummy_value()

    return types.none(types.int64, arrays, types.UniTuple(types.int64, len(_COUNTS))), generate
