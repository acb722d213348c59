"""SIMD vectors of WIDTH single-precision numbers, for kernels that treat many samples alike.

LLVM vectorises a plain loop one register at a time, and then waits on each long chain of
operations. A wide vector keeps several chains going, and lets a kernel skip work that no lane
needs. Inside a kernel, lanes take arithmetic, comparisons, `min`, `max`, `abs` and the functions of
`math` that are listed below, and mix with numbers. Only a sum across lanes depends on the width.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils, codegen
from numba.extending import intrinsic, models, overload, register_model

from capture_ros.arrays import Array, borrowing, inlined, kernel
from capture_ros.compiling import elementary, vectors

_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
REGISTER = 16 if "+avx512f" in _FEATURES else 8  # lanes
WIDTH = 64 if REGISTER == 16 else 16  # wider ones spill
Lanes = Any  # in annotations: a vector, or the mask that a comparison gives
_INDEX = vectors.INDEX
_FLOAT = ir.FloatType()
_FLOATS = ir.VectorType(_FLOAT, WIDTH)
_BITS = ir.VectorType(ir.IntType(1), WIDTH)
_INDICES = ir.VectorType(_INDEX, WIDTH)


class _Vector(types.Type):
    """Numba's type for lanes, and for masks."""


_LANES = _Vector("lanes")
_MASK = _Vector("mask")


@register_model(_Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: _Vector) -> None:
        super().__init__(manager, vector_type, _FLOATS if vector_type == _LANES else _BITS)


def _repeat(builder: Any, value: Any) -> Any:
    return vectors.repeated(builder, value, WIDTH)


def _operation(result: Any, emit: Callable[..., Any], arity: int) -> Any:
    """An intrinsic that broadcasts its scalar arguments, and passes the vectors to `emit`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = [
            value
            if isinstance(value_type, _Vector)
            else _repeat(builder, context.cast(builder, value, value_type, types.float32))
            for value, value_type in zip(values, signature.args, strict=True)
        ]
        return emit(builder, *operands)

    typers = [
        lambda _, a: (result(a), generate),
        lambda _, a, b: (result(a, b), generate),
        lambda _, a, b, c: (result(a, b, c), generate),
    ]
    return intrinsic(typers[arity - 1])


def _define(functions: list[Any], result: Any, emit: Callable[..., Any], arity: int = 2) -> None:
    """Overload Python's `functions` for lanes."""
    apply = _operation(result, emit, arity)

    def unary(a: Any) -> Any:
        return (lambda a: apply(a)) if isinstance(a, _Vector) else None

    def binary(a: Any, b: Any) -> Any:
        has_lanes = isinstance(a, _Vector) or isinstance(b, _Vector)
        return (lambda a, b: apply(a, b)) if has_lanes else None

    for function in functions:
        overload(function, strict=False)(binary if arity == 2 else unary)


def _on_floats(name: str) -> Callable[..., Any]:
    return lambda builder, a: vectors.call(builder, f"llvm.{name}.v{WIDTH}f32", _FLOATS, a)


def _computed(function: Callable[..., vectors.Vector]) -> Callable[..., Any]:
    def emit(builder: Any, *values: Any) -> Any:
        return function(*(vectors.Vector(builder, _FLOATS, value) for value in values)).value

    return emit


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


def _reduction(name: str) -> Any:
    name = f"llvm.vector.reduce.{name}.v{WIDTH}f32"
    return _operation(types.float32, lambda builder, a: vectors.call(builder, name, _FLOAT, a), 1)


def _sum(builder: Any, value: Any) -> Any:
    """Add the two halves until one lane is left."""
    while (half := value.type.count // 2) > 0:
        picks = (ir.VectorType(_INDEX, half)([*range(first, first + half)]) for first in (0, half))
        value = builder.fadd(*(builder.shuffle_vector(value, value, pick) for pick in picks))
    return builder.extract_element(value, _INDEX(0))


_define([operator.add, operator.iadd], _LANES, ir.IRBuilder.fadd)
_define([operator.sub, operator.isub], _LANES, ir.IRBuilder.fsub)
_define([operator.mul, operator.imul], _LANES, ir.IRBuilder.fmul)
_define([operator.truediv], _LANES, ir.IRBuilder.fdiv)
_define([operator.neg], _LANES, ir.IRBuilder.fneg, 1)
_define([abs], _LANES, _on_floats("fabs"), 1)
_define([math.sqrt], _LANES, _on_floats("sqrt"), 1)
_define([math.floor], _LANES, _on_floats("floor"), 1)
_define([math.atan2], _LANES, _computed(elementary.atan2))
for _name in ("sin", "cos", "exp", "log", "tanh"):
    _define([getattr(math, _name)], _LANES, _computed(getattr(elementary, _name)), 1)
_define([min], _LANES, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
_define([max], _LANES, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_define([operator.lt], _MASK, _comparison("<"))
_define([operator.gt], _MASK, _comparison(">"))
_define([operator.eq], _MASK, _comparison("=="))

broadcast = _operation(_LANES, lambda builder, a: a, 1)
"""The same number in every lane."""
where = _operation(_LANES, ir.IRBuilder.select, 3)
"""As `np.where`."""
fma = _operation(_LANES, _computed(vectors.fma), 3)
"""a * b + c, rounded once where the processor can."""
wrapped_lanes = _operation(_LANES, _computed(elementary.wrapped), 1)
"""Angles in radians, brought within ±π."""
any_lane = _operation(
    types.boolean,
    lambda builder, a: vectors.call(builder, f"llvm.vector.reduce.or.v{WIDTH}i1", ir.IntType(1), a),
    1,
)
"""Whether a mask holds in any lane."""
reduce_sum = _operation(types.float32, _sum, 1)
"""The sum of the lanes."""
reduce_min = _reduction("fmin")
"""The smallest value in any lane."""
reduce_max = _reduction("fmax")
"""The largest value in any lane."""


def _address(context: Any, builder: Any, kinds: Any, values: Any) -> tuple[Any, Any]:
    """The first lane's address, and the mask of the lanes in the row; None for a whole row.

    `values` are an array and an index, of these `kinds`.
    """
    array_type, index_types = kinds[:2]
    if not isinstance(array_type.dtype, types.Float) or array_type.layout != "C":
        raise TypeError(f"lanes need a contiguous array of floats, not {array_type}")
    vectors.align_stack(builder)
    array = context.make_array(array_type)(context, builder, values[0])
    typed_index = zip(cgutils.unpack_tuple(builder, values[1]), index_types, strict=True)
    index = [context.cast(builder, *entry, types.intp) for entry in typed_index]
    inside = None
    if len(index) == array_type.ndim:
        remaining = builder.sub(cgutils.unpack_tuple(builder, array.shape)[-1], index[-1])
        limit = _repeat(builder, builder.trunc(remaining, _INDEX))
        inside = builder.icmp_signed("<", _INDICES([*range(WIDTH)]), limit)
    else:
        index.append(context.get_constant(types.intp, 0))
    address = cgutils.get_item_pointer(context, builder, array_type, array, index)
    numbers = ir.VectorType(context.get_value_type(array_type.dtype), WIDTH)
    return builder.bitcast(address, numbers.as_pointer()), inside


def _loaded(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    """The lanes of an array at an index, in its own precision; or a number in each."""
    if isinstance(kinds[0], types.Float):
        return _repeat(builder, values[0])
    address, inside = _address(context, builder, kinds, values)
    if inside is None:
        return builder.load(address, align=4)
    numbers = address.type.pointee
    first = _repeat(builder, builder.load(builder.bitcast(address, numbers.element.as_pointer())))
    name = f"llvm.masked.load.v{WIDTH}f{kinds[0].dtype.bitwidth}.p0"
    return vectors.call(builder, name, numbers, address, _INDEX(4), inside, first)


def _single(builder: Any, value: Any) -> Any:
    return value if value.type == _FLOATS else builder.fptrunc(value, _FLOATS)


@intrinsic  # type: ignore[untyped-decorator]
def load(_: Any, array: Any, index: Any) -> Any:
    """The lanes from `array[index]` on; those past the row's end repeat the first.

    The array is contiguous. For one from `lane_table`, the index leaves out the last axis.
    Callers omit `_`, which is numba's typing context.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _single(builder, _loaded(context, builder, signature.args, values))

    return _LANES(array, index), generate


@intrinsic  # type: ignore[untyped-decorator]
def difference(_: Any, array: Any, index: Any, other: Any, other_index: Any) -> Any:
    """The lanes of an `array` at an `index`, less those of an `other` at the `other_index`.

    Both have one precision, in which they are subtracted. The other may be a number, with an empty
    index. `_` and the rest are as for `load`.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sides = (_loaded(context, builder, signature.args[at:], values[at:]) for at in (0, 2))
        return _single(builder, builder.fsub(*sides))

    return _LANES(array, index, other, other_index), generate


@borrowing
def offset(array: Array, index: Any, other: Array, other_index: Any, is_angle: bool) -> Lanes:
    """The `difference` of `array`, `index`, `other` and `other_index`; wrapped, if `is_angle`."""
    apart = difference(array, index, other, other_index)
    return wrapped_lanes(apart) if is_angle else apart


@intrinsic  # type: ignore[untyped-decorator]
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Write `lanes` from `array[index]` on, but nothing past the row's end.

    `_`, the array and the index are as for `load`, but the array is float32.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, inside = _address(context, builder, signature.args, values)
        if inside is None:
            builder.store(values[2], address, align=4)
            return context.get_dummy_value()
        # Without AVX-512, a masked store is slow.
        all_inside = builder.extract_element(inside, _INDEX(WIDTH - 1))
        with builder.if_else(all_inside) as (unmasked, masked):
            with unmasked:
                builder.store(values[2], address, align=4)
            with masked:
                name = f"llvm.masked.store.v{WIDTH}f32.p0"
                vectors.call(builder, name, ir.VoidType(), values[2], address, _INDEX(4), inside)
        return context.get_dummy_value()

    return types.none(array, index, _LANES), generate


@kernel
def aligned(shape: tuple[int, ...], dtype: Any = np.float32) -> Array:
    """An uninitialised array of `shape` and a floating `dtype`, aligned to a 64-byte cache line."""
    size = 1
    for side in shape:
        size *= side
    buffer = np.empty(size + 16, dtype)
    first = -np.int64(buffer.ctypes.data) % 64 // buffer.itemsize
    return buffer[first : first + size].reshape(shape)


@kernel
def lane_table(rows: int, columns: int) -> Array:
    """Uninitialised scratch space for `rows` × `columns` vectors."""
    return aligned((rows, columns, WIDTH))


@inlined
def resize(rows: Array, out: Array) -> None:
    """Fill each row of `out` from that of `rows`. If it is longer, the last value repeats."""
    known = min(rows.shape[1], out.shape[1])
    for row in range(len(rows)):
        for i in range(out.shape[1] if known < out.shape[1] else 0):
            out[row, i] = rows[row, known - 1]
        for i in range(known):
            out[row, i] = rows[row, i]


@kernel
def resized(values: Array, samples: int) -> Array:
    """Contiguous `values` (…, n) with so many `samples`, as `resize` gives them. n is not 0."""
    rows = values.reshape(-1, values.shape[-1])
    out = aligned((len(rows), samples), values.dtype)
    resize(rows, out)
    return out.reshape(values.shape[:-1] + (samples,))  # noqa: RUF005


@borrowing
def fill(table: Array, batch: Array, first: int) -> None:
    """Copy the samples from `first` on of a `batch` (rows, n) into the top of a `table`."""
    for row in range(len(batch)):
        store(table, (row,), load(batch, (row, first)))


@borrowing
def spill(table: Array, batch: Array, first: int) -> None:
    """The inverse of `fill`: copy the top of a `table` into a `batch`, from the sample `first`."""
    for row in range(len(batch)):
        store(batch, (row, first), load(table, (row,)))
