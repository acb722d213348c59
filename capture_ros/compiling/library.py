"""Python's operators, `math` and NumPy's elementwise functions, for numbers that are vectors."""

import builtins
import math
import operator
from collections.abc import Callable, Iterable
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
from llvmlite import ir

from capture_ros.compiling import elementary
from capture_ros.compiling.elementary import atan2, exp, expm1, log
from capture_ros.compiling.paths import chosen
from capture_ros.compiling.vectors import INDEX, Vector, larger, smaller, where

_Function = Callable[..., Any]


def vector_in(*values: Any) -> Vector | None:
    """One vector from among `values`, or from what they hold; None if they are all known."""
    for value in values:
        if isinstance(value, np.ndarray):
            value = value.ravel().tolist() if value.dtype == object else ()
        found = vector_in(*value) if isinstance(value, tuple | list) else value
        if isinstance(found, Vector):
            return found
    return None


def _sqrt(x: Vector) -> Vector:
    return x.intrinsic("sqrt")


def _copysign(size: Vector, sign: Any) -> Vector:
    return size.intrinsic("copysign", sign)


def _truth(x: Any) -> Any:
    return x.of(x.bits) if isinstance(x, Vector) else bool(x)


def _log1p(x: Vector) -> Vector:
    return where(abs(x) < 1e-2, x * (1 - x * (1 / 2 - x * (1 / 3 - x / 4))), log(1 + x))


def _keeping_nan(choose: _Function) -> _Function:
    return lambda a, b: where(b != b, b, choose(a, b))


# By their names in `math`, NumPy or the builtins. The first argument is always a vector.
_ELEMENTWISE: dict[str, _Function] = {
    "sin": elementary.sin,
    "cos": elementary.cos,
    "tan": lambda x: elementary.sin(x) / elementary.cos(x),
    "asin arcsin": lambda x: atan2(x, _sqrt((1 - x) * (1 + x))),
    "acos arccos": lambda x: atan2(_sqrt((1 - x) * (1 + x)), x),
    "atan arctan": lambda x: atan2(x, 1.0),
    "atan2 arctan2": atan2,
    "sinh": lambda x: (expm1(x) - expm1(-x)) / 2,
    "cosh": lambda x: (exp(x) + exp(-x)) / 2,
    "tanh": elementary.tanh,
    "asinh arcsinh": lambda x: _copysign(_log1p(abs(x) + x * x / (1 + _sqrt(1 + x * x))), x),
    "atanh arctanh": lambda x: (_log1p(x) - _log1p(-x)) / 2,
    "exp": exp,
    "exp2": lambda x: exp(x * math.log(2)),
    "expm1": expm1,
    "log": lambda x, base=math.e: log(x) / (math.log(base) if base != math.e else 1),
    "log2": lambda x: log(x) / math.log(2),
    "log10": lambda x: log(x) / math.log(10),
    "log1p": _log1p,
    "erf": elementary.erf,
    "erfc": lambda x: 1 - elementary.erf(x),
    "pow power": elementary.power,
    "sqrt": _sqrt,
    "cbrt": lambda x: _copysign(elementary.power(abs(x), 1 / 3), x),
    "square": lambda x: x * x,
    "hypot": lambda *sides: _sqrt(reduce(operator.add, (side * side for side in sides))),
    "abs fabs": abs,
    "sign": lambda x: where(x > 0, 1.0, where(x < 0, -1.0, x)),
    "copysign": _copysign,
    "floor": lambda x: x.intrinsic("floor"),
    "ceil": lambda x: x.intrinsic("ceil"),
    "trunc": lambda x: x.intrinsic("trunc"),
    "round rint": lambda x, digits=0: (x * 10**digits).intrinsic("rint") / 10**digits,
    "fmod": lambda a, b: _copysign(abs(a) % abs(b), a),
    "mod": operator.mod,
    "radians deg2rad": lambda x: x * (math.pi / 180),
    "degrees rad2deg": lambda x: x * (180 / math.pi),
    "isnan": lambda x: x != x,
    "isinf": lambda x: abs(x) == math.inf,
    "isfinite": lambda x: abs(x) < math.inf,
    "minimum": _keeping_nan(smaller),
    "maximum": _keeping_nan(larger),
    "logical_and": lambda a, b: _truth(a) & _truth(b),
    "logical_or": lambda a, b: _truth(a) | _truth(b),
    "logical_not": lambda x: ~_truth(x),
    "heaviside": lambda x, at_zero: where(x == 0, at_zero, x > 0),
    "where": where,
}


def _elementwise(plain: _Function, for_vectors: _Function) -> _Function:
    """A function of numbers, or of arrays of them, any of which may be vectors."""

    def of_numbers(first: Any, *rest: Any) -> Any:
        vector = vector_in(first, *rest)
        return plain(first, *rest) if vector is None else for_vectors(vector.like(first), *rest)

    def apply(*values: Any) -> Any:
        if any(isinstance(value, tuple | list | np.ndarray) for value in values):
            return np.frompyfunc(of_numbers, len(values), 1)(*values)
        return of_numbers(*values)

    return apply


def _of_arrays(plain: _Function, for_vectors: _Function) -> _Function:
    """An operator that is elementwise, but leaves tuples and lists to Python."""
    apply = _elementwise(plain, for_vectors)
    return lambda a, b: plain(a, b) if isinstance(a, tuple | list) else apply(a, b)


def _folding(step: _Function) -> _Function:
    return lambda *values: reduce(step, values if len(values) > 1 else values[0])


def _reducing(step: _Function) -> _Function:
    return lambda values, axis=None: np.frompyfunc(step, 2, 1).reduce(
        np.array(values, object), axis
    )


def _clip(values: Any, a_min: Any = None, a_max: Any = None) -> Any:
    values = values if a_min is None else _elementwise(max, larger)(values, a_min)
    return values if a_max is None else _elementwise(min, smaller)(values, a_max)


def _cross(a: Any, b: Any) -> Any:
    (x, y, z), (u, v, w) = a, b
    return np.array([y * w - z * v, z * u - x * w, x * v - y * u], object)


def _interp(x: Any, knots: Iterable[Any], values: Iterable[Any]) -> Any:
    points = [*zip(knots, values, strict=True)]
    total = points[0][1]
    for (left, low), (right, high) in pairwise(points):
        total = total + (high - low) * smaller(larger((x - left) / (right - left), 0.0), 1.0)
    return total


def _solve(matrix: Any, right: Any) -> Any:
    """Gauss-Jordan elimination, in which each lane picks its own pivots."""
    size = len(matrix)
    rows = [*np.column_stack([np.asarray(matrix, object), np.asarray(right, object)])]
    for pivot in range(size):
        for other in range(pivot + 1, size):
            swaps = abs(rows[other][pivot]) > abs(rows[pivot][pivot])
            pair = rows[pivot], rows[other]
            rows[pivot], rows[other] = chosen(swaps, pair[::-1], pair)
        unit = rows[pivot] * (1 / rows[pivot][pivot])
        rows = [unit if i == pivot else row - unit * row[pivot] for i, row in enumerate(rows)]
    return np.array(rows)[:, size:].reshape(np.shape(right))


def item(container: Any, index: Any) -> Any:
    """`container[index]`. An index that differs among the lanes gives NaN where it is too large."""
    if isinstance(index, tuple) and (vector := vector_in(index)) is not None:
        table = np.asarray(container)
        if len(index) != table.ndim:
            raise TypeError("an index that depends on the state must give one number of a table")
        flat = vector.like(0)
        for one, size in zip(index, table.shape, strict=True):
            flat = flat * size + _position(vector.like(one), size)
        return item(table.ravel(), flat)
    if not isinstance(index, Vector):
        return container[index]
    position = _position(index, len(container))
    if vector_in(container) is None and np.ndim(container) == 1:
        return _look_up(np.asarray(container, float), position)
    found = container[0]
    for slot in range(1, len(container)):
        found = chosen(position == slot, container[slot], found)
    return chosen(position == position, found, np.full(np.shape(found), math.nan).tolist())


def _position(index: Vector, size: int) -> Vector:
    return where((index >= -size) & (index < size), where(index < 0, index + size, index), math.nan)


def _look_up(table: Any, position: Vector) -> Vector:
    """Lane by lane, from a constant copy of the `table`, with a NaN after its end."""
    builder = position.builder
    numbers = ir.ArrayType(position.floats.element, len(table) + 1)
    constant = ir.GlobalVariable(builder.module, numbers, builder.module.get_unique_name("table"))
    constant.initializer = numbers([*table.tolist(), math.nan])
    constant.global_constant = True
    constant.linkage = "private"
    position = where(position == position, position, len(table))
    slots = builder.fptosi(position.value, ir.VectorType(INDEX, position.floats.count))
    found = position.value
    for lane in map(INDEX, range(position.floats.count)):
        address = builder.gep(constant, [INDEX(0), builder.extract_element(slots, lane)])
        found = builder.insert_element(found, builder.load(address), lane)
    return position.of(found)


_COMPARISONS = operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne
FUNCTIONS: dict[Any, _Function] = {
    **{
        plain: _elementwise(plain, for_vectors)
        for names, for_vectors in _ELEMENTWISE.items()
        for name in names.split()
        for module in (math, np, builtins)
        if (plain := getattr(module, name, None))
    },
    **{compare: _of_arrays(compare, compare) for compare in _COMPARISONS},
    **{kind: _elementwise(kind, lambda x: x * 1) for kind in (float, np.float32, np.float64)},
    math.remainder: _elementwise(math.remainder, lambda a, b: a - b * (a / b).intrinsic("rint")),
    math.dist: lambda a, b: FUNCTIONS[math.hypot](*map(operator.sub, a, b)),
    operator.pow: _of_arrays(operator.pow, elementary.power),
    operator.contains: lambda values, x: FUNCTIONS[any](one == x for one in values),
    operator.not_: lambda x: _truth(x) ^ True,
    bool: _truth,
    int: _elementwise(int, _ELEMENTWISE["trunc"]),
    min: _folding(smaller),
    max: _folding(larger),
    any: lambda values: reduce(operator.or_, map(_truth, values), False),
    all: lambda values: reduce(operator.and_, map(_truth, values), True),
    divmod: lambda a, b: (a // b, a % b),
    math.fsum: sum,
    **dict.fromkeys([np.max, np.amax], _reducing(_keeping_nan(larger))),
    **dict.fromkeys([np.min, np.amin], _reducing(_keeping_nan(smaller))),
    np.any: lambda values: FUNCTIONS[any](np.ravel(values)),
    np.all: lambda values: FUNCTIONS[all](np.ravel(values)),
    np.clip: _clip,
    np.cross: _cross,
    np.polyval: lambda terms, x: reduce(lambda total, term: total * x + term, terms, 0.0),
    np.interp: _interp,
    np.linalg.norm: lambda values: FUNCTIONS[math.hypot](*np.ravel(values)),
    np.linalg.solve: _solve,
    np.linalg.inv: lambda matrix: _solve(matrix, np.eye(len(matrix))),
    np.array: lambda values, dtype=None: np.array(values, object),
    np.asarray: lambda values, dtype=None: np.asarray(values, object),
}
"""What stands in for each function of Python or NumPy that cannot take vectors itself."""
