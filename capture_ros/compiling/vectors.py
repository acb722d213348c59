"""Numbers whose arithmetic writes LLVM instructions, for a vector of many robots at once."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any, NoReturn

import numpy as np
from llvmlite import ir
from numba.core import cgutils

INDEX = ir.IntType(32)
_LOOSE = ("contract", "arcp", "nsz")  # fused multiply-adds, and reciprocals outside loops
_MAX_UNROLLED_POWER = 64


def repeated(builder: Any, value: Any, width: int) -> Any:
    """The instruction of `builder` that puts one `value` in each of `width` lanes."""
    empty = ir.VectorType(value.type, width)(ir.Undefined)
    in_first_lane = builder.insert_element(empty, value, INDEX(0))
    return builder.shuffle_vector(in_first_lane, empty, ir.VectorType(INDEX, width)(None))


def align_stack(builder: Any) -> None:
    """Have the `builder`'s function keep its stack on a cache line.

    LLVM would spill each register across two lines, or not, as the caller's stack happened to lie.
    """
    slot = cgutils.alloca_once(builder, INDEX)
    slot.align = 64
    builder.asm(ir.FunctionType(ir.VoidType(), [slot.type]), "", "r", [slot], side_effect=True)


def call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    """The instruction of `builder` that passes `values` to the intrinsic `name`, for a `result`."""
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def _operator(emit: Callable[["Vector", "Vector"], Any], reflected: bool = False) -> Any:
    def apply(self: "Vector", other: Any) -> Any:
        if not is_number(other):
            return NotImplemented
        return emit(self.like(other), self) if reflected else emit(self, self.like(other))

    return apply


def _both_ways(emit: Callable[["Vector", "Vector"], Any]) -> tuple[Any, Any]:
    return _operator(emit), _operator(emit, reflected=True)


def _arithmetic(name: str) -> tuple[Any, Any]:
    return _both_ways(lambda a, b: a.of(getattr(a.builder, name)(a.value, b.value, flags=_LOOSE)))


def _comparison(symbol: str) -> Any:
    name = "fcmp_unordered" if symbol == "!=" else "fcmp_ordered"
    return _operator(lambda a, b: a.of(getattr(a.builder, name)(symbol, a.value, b.value)))


def _logic(name: str) -> tuple[Any, Any]:
    def emit(a: "Vector", b: Any) -> "Vector":
        if not (a.is_mask and (b.is_mask if isinstance(b, Vector) else b in (False, True))):
            raise TypeError("&, | and ^ take only comparisons")
        return a.of(getattr(a.builder, name)(a.bits, a.like(b).bits))

    return _both_ways(emit)


@dataclass(frozen=True, eq=False)
class Vector:
    """A number in each lane. It mixes with Python's numbers, and a comparison gives a mask.

    Attributes:
        builder: Takes the instructions.
        floats: LLVM's type for the lanes' numbers, in single or double precision.
        held: LLVM's value: of that type, or of bits for a mask.
    """

    builder: Any
    floats: Any
    held: Any

    def of(self, held: Any) -> "Vector":
        """The vector beside this one that has the `held` value."""
        return Vector(self.builder, self.floats, held)

    def like(self, number: Any) -> "Vector":
        """`number` as a vector beside this one, if it is not one already."""
        if isinstance(number, Vector):
            return number
        if isinstance(number, bool | np.bool_):
            return self.of(ir.VectorType(ir.IntType(1), self.floats.count)(bool(number)))
        return self.of(
            repeated(self.builder, self.floats.element(float(number)), self.floats.count)
        )

    @property
    def precision(self) -> "np.finfo[Any]":
        """The format of its numbers."""
        return np.finfo(np.float32 if self.floats.element == ir.FloatType() else np.float64)

    @property
    def is_mask(self) -> bool:
        """Whether it holds truth values."""
        return bool(self.held.type != self.floats)

    @property
    def value(self) -> Any:
        """LLVM's value of its numbers. A mask's are 0 and 1."""
        return self.builder.uitofp(self.held, self.floats) if self.is_mask else self.held

    @property
    def bits(self) -> Any:
        """LLVM's value of whether each lane is true, as Python would have it."""
        return self.held if self.is_mask else (self != 0).held

    @property
    def in_any_lane(self) -> Any:
        """LLVM's value of whether it is true in any lane."""
        name = f"llvm.vector.reduce.or.v{self.floats.count}i1"
        return call(self.builder, name, ir.IntType(1), self.bits)

    def intrinsic(self, name: str, *others: Any) -> "Vector":
        """LLVM's function of this `name`, of this vector and any `others`."""
        values = (self.like(one).value for one in (self, *others))
        name = f"llvm.{name}.v{self.floats.count}f{self.precision.bits}"
        return self.of(call(self.builder, name, self.floats, *values))

    __add__, __radd__ = _arithmetic("fadd")
    __sub__, __rsub__ = _arithmetic("fsub")
    __mul__, __rmul__ = _arithmetic("fmul")
    __truediv__, __rtruediv__ = _arithmetic("fdiv")
    __floordiv__, __rfloordiv__ = _both_ways(lambda a, b: _whole_quotient(a, b))
    __mod__, __rmod__ = _both_ways(lambda a, b: fma(-(a // b), b, a))
    __and__, __rand__ = _logic("and_")
    __or__, __ror__ = _logic("or_")
    __xor__, __rxor__ = _logic("xor")
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("<", "<=", ">", ">="))
    __eq__ = _comparison("==")
    __ne__ = _comparison("!=")
    __hash__ = None  # type: ignore[assignment]

    def __neg__(self) -> "Vector":
        return self.of(self.builder.fneg(self.value))

    def __pos__(self) -> "Vector":
        return self

    def __abs__(self) -> "Vector":
        return self.intrinsic("fabs")

    def __invert__(self) -> "Vector":
        return self ^ True

    def __pow__(self, exponent: Any) -> Any:
        """Whole and half powers. `elementary.power` has the rest."""
        if not is_simple_exponent(exponent):
            return NotImplemented
        if exponent < 0:
            return 1 / self**-exponent
        if exponent <= 1:
            return {0: 1.0, 1: self}[exponent] if exponent != 0.5 else self.intrinsic("sqrt")
        if exponent % 2:
            return self ** (exponent - 1) * self
        root = self ** (exponent / 2)
        return root * root

    def __bool__(self) -> NoReturn:
        raise TypeError("it needs a value that is not known until the robot moves")

    __float__ = __int__ = __index__ = __bool__


def is_number(value: Any) -> bool:
    """Whether `value` is a vector, or a real number that can be one."""
    return isinstance(value, Vector | Real | np.bool_)


def is_simple_exponent(exponent: Any) -> bool:
    """Whether a power with this `exponent` takes only a few products and a square root."""
    return (
        isinstance(exponent, int | float | np.number)
        and math.fabs(exponent) <= _MAX_UNROLLED_POWER
        and not 2 * float(exponent) % 1
    )


def _whole_quotient(a: Vector, b: Vector) -> Vector:
    """A true division, as a reciprocal would put a whole multiple on the wrong side."""
    return a.of(a.builder.fdiv(a.value, b.value)).intrinsic("floor")


def fma(a: Vector, b: Any, c: Any) -> Vector:
    """`a` * `b` + `c`, rounded once where the processor can."""
    return a.intrinsic("fmuladd", b, c)


def where(condition: Any, a: Any, b: Any) -> Any:
    """`a` in the lanes where the `condition` holds, and `b` in the rest."""
    if not isinstance(condition, Vector):
        return a if condition else b
    a = condition.like(a)
    b = condition.like(b)
    sides = (a.held, b.held) if a.is_mask and b.is_mask else (a.value, b.value)
    return condition.of(condition.builder.select(condition.bits, *sides))


def smaller(a: Any, b: Any) -> Any:
    """Python's `min` of `a` and `b`, which keeps a NaN in `a`."""
    return where(b < a, b, a)


def larger(a: Any, b: Any) -> Any:
    """Python's `max` of `a` and `b`, which keeps a NaN in `a`."""
    return where(b > a, b, a)
