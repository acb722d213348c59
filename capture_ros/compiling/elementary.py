"""Elementary functions of vectors, as polynomials. The C library's take one lane at a time.

Each is within a few roundings of single precision, and gives NaN where Python's would raise.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir

from capture_ros.compiling.vectors import Vector, fma, is_simple_exponent, larger, smaller, where

_LOG_2 = math.log(2)
_ERF_LIMIT = 4.0  # beyond which it rounds to 1


@cache
def _coefficients(
    function: Callable[[float], float], lower: float, upper: float, terms: int
) -> list[float]:
    series = np.polynomial.Chebyshev.interpolate(np.vectorize(function), terms - 1, [lower, upper])
    return [*map(float, series.convert(kind=np.polynomial.Polynomial).coef)]


def _polynomial(
    function: Callable[[float], float], x: Vector, lower: float, upper: float, terms: int
) -> Vector:
    """A `function` of `x` from `lower` to `upper`, by interpolation at Chebyshev's points."""
    *rest, highest = _coefficients(function, lower, upper, terms)
    total = x.like(highest)
    for coefficient in reversed(rest):
        total = fma(total, x, coefficient)
    return total


def _integers(x: Vector) -> Any:
    """The same bits as `x`, as integers."""
    integers = ir.VectorType(ir.IntType(x.precision.bits), x.floats.count)
    return x.builder.bitcast(x.value, integers)


def _shifted_up(x: Vector, bits: int) -> Any:
    integers = _integers(x)
    return x.builder.shl(integers, integers.type(bits))


def _reduced(x: Vector, period: float, bias: int = 0) -> tuple[Vector, Vector]:
    """`x` less the nearest multiple of a `period`; and a number whose low bits count those.

    The count is raised by `bias`.
    """
    offset = 1.5 * 2.0**x.precision.nmant + bias  # a sum of this size is a whole number
    marked = fma(x, 1 / period, offset)
    count = marked - offset
    leading = float(np.float32(period))
    return fma(count, leading - period, fma(count, -leading, x)), marked


def _flipped(x: Vector, marked: Vector) -> Vector:
    """`x`, negated where the count that `_reduced` has `marked` is odd."""
    signs = _shifted_up(marked, x.precision.bits - 1)
    return x.of(x.builder.bitcast(x.builder.xor(_integers(x), signs), x.floats))


def _sine_tail(square: float) -> float:
    return (math.sin(square**0.5) / square**0.5 - 1) / square


def _cosine_tail(square: float) -> float:
    return (math.cos(square**0.5) - 1) / square


def sin(x: Vector) -> Vector:
    """The sine of `x`, in radians."""
    rest, marked = _reduced(x, math.pi)
    square = rest * rest
    tail = _polynomial(_sine_tail, square, 0, math.pi**2 / 4, 4)
    return _flipped(fma(tail, square * rest, rest), marked)


def cos(x: Vector) -> Vector:
    """The cosine of `x`, in radians."""
    rest, marked = _reduced(x, math.pi)
    square = rest * rest
    tail = _polynomial(_cosine_tail, square, 0, math.pi**2 / 4, 5)
    return _flipped(fma(tail, square, 1), marked)


def _exponential_tail(x: float) -> float:
    return (math.expm1(x) / x - 1) / x if abs(x) > 1e-6 else 0.5


def _exponential_parts(x: Vector) -> tuple[Vector, Vector]:
    """A power of two, which may be zero or infinite, and exp(`x`) over that, less 1."""
    bias = x.precision.maxexp - 1
    x = smaller(larger(x, -bias * _LOG_2), (bias + 1) * _LOG_2)
    rest, marked = _reduced(x, _LOG_2, bias)
    power_of_two = x.of(x.builder.bitcast(_shifted_up(marked, x.precision.nmant), x.floats))
    tail = _polynomial(_exponential_tail, rest, -_LOG_2 / 2, _LOG_2 / 2, 5)
    return power_of_two, fma(tail, rest * rest, rest)


def exp(x: Vector) -> Vector:
    """The exponential of `x`."""
    power_of_two, excess = _exponential_parts(x)
    return power_of_two * (excess + 1)


def expm1(x: Vector) -> Vector:
    """exp(`x`) - 1, which stays precise near zero."""
    power_of_two, excess = _exponential_parts(x)
    return fma(power_of_two, excess, power_of_two - 1)


def tanh(x: Vector) -> Vector:
    """The hyperbolic tangent of `x`."""
    falling = expm1(-2 * abs(x))
    return (falling / (falling + 2)).intrinsic("copysign", x)


def _logarithm_ratio(square: float) -> float:
    return 2 * math.atanh(square**0.5) / square**0.5


def log(x: Vector) -> Vector:
    """The natural logarithm of `x`."""
    builder = x.builder
    integers = _integers(x)
    shift = integers.type(x.precision.nmant)
    exponent = builder.ashr(builder.sub(integers, _integers(x.like(0.5**0.5))), shift)
    mantissa = x.of(builder.bitcast(builder.sub(integers, builder.shl(exponent, shift)), x.floats))
    ratio = (mantissa - 1) / (mantissa + 1)
    fraction = ratio * _polynomial(_logarithm_ratio, ratio * ratio, 0, 0.03, 4)
    total = fma(x.of(builder.sitofp(exponent, x.floats)), _LOG_2, fraction)
    return where(x > 0, where(x < math.inf, total, x), where(x == 0, -math.inf, math.nan))


def power(base: Vector, exponent: Any) -> Vector:
    """`base` to the `exponent`. A negative base needs a whole one."""
    if is_simple_exponent(exponent):
        return base.like(base**exponent)
    exponent = base.like(exponent)
    size = where(exponent == 0, 1.0, exp(exponent * log(abs(base))))
    parity = exponent % 2
    return where(base < 0, where(parity == 0, size, where(parity == 1, -size, math.nan)), size)


def _arctangent_tail(square: float) -> float:
    return (math.atan(square**0.5) / square**0.5 - 1) / square


def atan2(y: Vector, x: Any) -> Vector:
    """The angle of the point (`x`, `y`), in radians within ±π."""
    x = y.like(x)
    is_steep = abs(y) > abs(x)
    longer = where(is_steep, abs(y), abs(x))
    slope = where(is_steep, abs(x), abs(y)) / where(longer == 0, 1.0, longer)
    square = slope * slope
    angle = fma(_polynomial(_arctangent_tail, square, 0, 1, 8), square * slope, slope)
    angle = where(is_steep, math.pi / 2 - angle, angle)
    return where(x < 0, math.pi - angle, angle).intrinsic("copysign", y)


def _error_ratio(square: float) -> float:
    complement = math.erfc(square**0.5)
    return math.log(2 / complement - 1) / 2 / square**0.5


def erf(x: Vector) -> Vector:
    """The error function of `x`."""
    x = smaller(larger(x, -_ERF_LIMIT), _ERF_LIMIT)
    return tanh(x * _polynomial(_error_ratio, x * x, 0, _ERF_LIMIT**2, 14))


def wrapped(x: Vector) -> Vector:
    """The angle `x`, in radians, brought within ±π."""
    return fma((x * (1 / math.tau)).intrinsic("rint"), -math.tau, x)
