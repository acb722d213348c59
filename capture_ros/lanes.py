"""Vectors of WIDTH single-precision numbers, for kernels that treat many samples alike.

LLVM vectorises a plain loop one register at a time, and then waits on each long chain of
operations. A wide vector keeps several chains going, and lets a kernel skip work that no lane
needs. Inside a kernel, lanes take arithmetic, comparisons, `min`, `max`, `abs` and `math.sqrt`, and
mix with numbers. Every operation rounds as its scalar form does, whatever the width.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen
from numba.extending import intrinsic, models, overload, register_model

from capture_ros.arrays import Array, kernel

WIDTH = 64 if "+avx512f" in codegen.get_host_cpu_features() else 16  # wider ones spill
Lanes = Any  # in annotations: a vector, or the mask that a comparison gives
_INDEX = ir.IntType(32)
_FLOATS, _BITS, _INDICES = (
    ir.VectorType(one, WIDTH) for one in (ir.FloatType(), ir.IntType(1), _INDEX)
)


class _Vector(types.Type):
    """Numba's type for lanes, and for masks."""


_LANES, _MASK = _Vector("lanes"), _Vector("mask")


@register_model(_Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, form: _Vector) -> None:
        super().__init__(manager, form, _FLOATS if form == _LANES else _BITS)


def _repeat(builder: Any, value: Any) -> Any:
    empty = ir.VectorType(value.type, WIDTH)(None)
    return builder.shuffle_vector(
        builder.insert_element(empty, value, _INDEX(0)), empty, _INDICES(None)
    )


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    form = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, form, name), values)


def _operation(result: Any, emit: Callable[..., Any], arity: int) -> Any:
    """An intrinsic that spreads its numbers over the lanes, and gives `emit` the vectors."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vectors = [
            value
            if isinstance(form, _Vector)
            else _repeat(builder, context.cast(builder, value, form, types.float32))
            for value, form in zip(values, signature.args, strict=True)
        ]
        return emit(builder, *vectors)

    forms = [
        lambda _, a: (result(a), generate),
        lambda _, a, b: (result(a, b), generate),
        lambda _, a, b, c: (result(a, b, c), generate),
    ]
    return intrinsic(forms[arity - 1])


def _define(functions: list[Any], result: Any, emit: Callable[..., Any], arity: int = 2) -> None:
    """Let Python's own `functions` take lanes."""
    apply = _operation(result, emit, arity)

    def unary(a: Any) -> Any:
        return (lambda a: apply(a)) if isinstance(a, _Vector) else None

    def binary(a: Any, b: Any) -> Any:
        takes = isinstance(a, _Vector) or isinstance(b, _Vector)
        return (lambda a, b: apply(a, b)) if takes else None

    for function in functions:
        overload(function, strict=False)(binary if arity == 2 else unary)


def _on_floats(name: str) -> Callable[..., Any]:
    return lambda builder, a: _call(builder, f"llvm.{name}.v{WIDTH}f32", _FLOATS, a)


def _reduced(name: str) -> Any:
    name = f"llvm.vector.reduce.{name}.v{WIDTH}f32"
    return _operation(types.float32, lambda builder, a: _call(builder, name, ir.FloatType(), a), 1)


_define([operator.add, operator.iadd], _LANES, ir.IRBuilder.fadd)
_define([operator.sub, operator.isub], _LANES, ir.IRBuilder.fsub)
_define([operator.mul], _LANES, ir.IRBuilder.fmul)
_define([operator.truediv], _LANES, ir.IRBuilder.fdiv)
_define([operator.neg], _LANES, ir.IRBuilder.fneg, 1)
_define([abs], _LANES, _on_floats("fabs"), 1)
_define([math.sqrt], _LANES, _on_floats("sqrt"), 1)
_define([min], _LANES, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
_define([max], _LANES, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_define([operator.lt], _MASK, lambda builder, a, b: builder.fcmp_ordered("<", a, b))
_define([operator.gt], _MASK, lambda builder, a, b: builder.fcmp_ordered(">", a, b))
_define([operator.eq], _MASK, lambda builder, a, b: builder.fcmp_ordered("==", a, b))

broadcast = _operation(_LANES, lambda builder, a: a, 1)
"""The same number in every lane."""
where = _operation(_LANES, ir.IRBuilder.select, 3)
"""As `np.where`."""
any_lane = _operation(
    types.boolean,
    lambda builder, a: _call(builder, f"llvm.vector.reduce.or.v{WIDTH}i1", ir.IntType(1), a),
    1,
)
"""Whether a mask holds in any lane."""
reduce_min, reduce_max = _reduced("fmin"), _reduced("fmax")


def _locate(context: Any, builder: Any, signature: Any, values: Any) -> tuple[Any, Any]:
    """The first lane's address, and the mask of the lanes in the row; None for a whole row."""
    form, index_form = signature.args[:2]
    if form.dtype != types.float32 or form.layout != "C":
        raise TypeError(f"lanes need a contiguous array of float32, not {form}")
    array = context.make_array(form)(context, builder, values[0])
    parts = zip(cgutils.unpack_tuple(builder, values[1]), index_form, strict=True)
    index = [context.cast(builder, value, own, types.intp) for value, own in parts]
    inside = None
    if len(index) == form.ndim:
        left = builder.sub(cgutils.unpack_tuple(builder, array.shape)[-1], index[-1])
        limit = _repeat(builder, builder.trunc(left, _INDEX))
        inside = builder.icmp_signed("<", _INDICES([*range(WIDTH)]), limit)
    else:
        index.append(context.get_constant(types.intp, 0))
    address = cgutils.get_item_pointer(context, builder, form, array, index)
    return builder.bitcast(address, _FLOATS.as_pointer()), inside


@intrinsic  # type: ignore[untyped-decorator]
def load(_: Any, array: Any, index: Any) -> Any:
    """The lanes from `array[index]` on; those past the row's end repeat the first.

    An index that leaves out the last axis is for an array from `rows`.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, inside = _locate(context, builder, signature, values)
        if inside is None:
            return builder.load(address, align=4)
        first = _repeat(
            builder, builder.load(builder.bitcast(address, ir.FloatType().as_pointer()))
        )
        name = f"llvm.masked.load.v{WIDTH}f32.p0"
        return _call(builder, name, _FLOATS, address, _INDEX(4), inside, first)

    return _LANES(array, index), generate


@intrinsic  # type: ignore[untyped-decorator]
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """The inverse of `load`. It writes nothing past the row's end."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, inside = _locate(context, builder, signature, values)
        if inside is None:
            builder.store(values[2], address, align=4)
            return context.get_dummy_value()
        # Without AVX-512, a masked store is slow.
        with builder.if_else(builder.extract_element(inside, _INDEX(WIDTH - 1))) as (whole, part):
            with whole:
                builder.store(values[2], address, align=4)
            with part:
                name = f"llvm.masked.store.v{WIDTH}f32.p0"
                _call(builder, name, ir.VoidType(), values[2], address, _INDEX(4), inside)
        return context.get_dummy_value()

    return types.none(array, index, _LANES), generate


@kernel
def aligned(shape: tuple[int, ...]) -> Array:
    """An empty array of float32 that starts on a cache line, so that no vector straddles two."""
    size = 1
    for side in shape:
        size *= side
    spare = np.empty(size + 16, np.float32)
    first = -np.int64(spare.ctypes.data) % 64 // 4
    return spare[first : first + size].reshape(shape)


@kernel
def lane_table(first: int, second: int) -> Array:
    """A table (first, second) of lanes to work in."""
    return aligned((first, second, WIDTH))
