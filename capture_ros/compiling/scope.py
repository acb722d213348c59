"""The statements of one call that do not branch."""

from collections.abc import Callable
from dataclasses import dataclass
from types import CellType, FunctionType
from typing import Any

import numpy as np
from numba.core import ir

from capture_ros.compiling.calls import with_room_for_vectors
from capture_ros.compiling.containers import Containers
from capture_ros.compiling.library import FUNCTIONS, item, vector_in
from capture_ros.compiling.paths import Ambiguous, Guard, Path


@dataclass(frozen=True, eq=False)
class Closure:
    """A `function` that the step defines, whose free variables are `cells` as they are now."""

    function: FunctionType
    cells: Callable[[], list[Any]]
    _call: Callable[..., Any]

    def __call__(self, *arguments: Any) -> Any:
        """Trace it with these `arguments`, as when `map` calls it."""
        return self._call(self, *arguments)


class Scope:
    """One call of a `function`, with its `arguments` and the `cells` of its free variables.

    It makes its own calls through `call`, and tells `containers` of what it makes and changes.

    Attributes:
        path: The lanes that are running, and their variables.
        yielded: What a generator has given so far, each with the lanes that gave it.
    """

    def __init__(
        self,
        function: FunctionType,
        arguments: list[Any],
        cells: list[Any],
        call: Callable[..., Any],
        containers: Containers,
    ) -> None:
        self.function = function
        self.path = Path((), {})
        self.yielded: list[tuple[Guard, Any]] = []
        self._arguments = arguments
        self._cells = cells
        self._call = call
        self._containers = containers

    def read(self, variable: Any) -> Any:
        """The value of a `variable`, or of its name. Raises TypeError if it has none."""
        name = getattr(variable, "name", variable)
        value = self.path.variables.get(name, Ambiguous(f"'{name}' has no value yet"))
        if isinstance(value, Ambiguous):
            raise TypeError(value.reason)
        return value

    def execute(self, statement: Any) -> None:
        """Run a `statement`. Raises whatever Python would, or TypeError."""
        if isinstance(statement, ir.Assign):
            self.path.variables[statement.target.name] = self._evaluate(statement.value)
        elif isinstance(statement, ir.SetItem):
            self._assign(*map(self.read, (statement.target, statement.index, statement.value)))
        elif not isinstance(statement, ir.Del):
            raise TypeError("a step cannot hold this sort of statement")

    def _assign(self, container: Any, index: Any, value: Any) -> None:
        path = self.path
        self._containers.assign(container, index, value, path.guard, path.variables.values())

    def _evaluate(self, value: Any) -> Any:
        match value:
            case ir.Var():
                return self.read(value)
            case ir.Arg():
                return self._arguments[value.index]
            case ir.FreeVar():
                return self._cells[value.index]
            case ir.Global() if value.value is ir.UNDEFINED:
                raise TypeError(f"'{value.name}' is not defined")
            case ir.Const() | ir.Global():
                return value.value
            case ir.Yield():
                return self.yielded.append((self.path.guard, self.read(value.value)))
            case ir.Expr(op="make_function"):
                return self._closure(value)
        result = self._compute(value)
        if value.op.startswith("build_") or value.op in ("binop", "unary"):
            self._containers.add(result, self.path.guard)
        return result

    def _compute(self, expression: Any) -> Any:
        read = self.read
        match expression.op:
            case "binop":
                return _operate(expression.fn, read(expression.lhs), read(expression.rhs))
            case "inplace_binop":
                return self._update(expression, read(expression.lhs), read(expression.rhs))
            case "unary":
                return _operate(expression.fn, read(expression.value))
            case "getitem":
                return item(read(expression.value), read(expression.index))
            case "static_getitem":
                return read(expression.value)[expression.index]
            case "getattr":
                return getattr(read(expression.value), expression.attr)
            case "call":
                arguments = [*map(read, expression.args)]
                arguments += [*read(expression.vararg)] if expression.vararg else []
                keywords = {name: read(one) for name, one in expression.kws}
                return self._call(read(expression.func), *arguments, **keywords)
            case "build_tuple":
                return tuple(map(read, expression.items))
            case "build_list":
                return [*map(read, expression.items)]
            case "build_map":
                return {read(key): read(value) for key, value in expression.items}
            case "list_to_tuple":
                return tuple(read(expression.info[0]))
            case "exhaust_iter":
                items = tuple(read(expression.value))
                if len(items) != expression.count:
                    raise TypeError(f"it unpacks {len(items)} values into {expression.count} names")
                return items
            case "getiter":
                return iter(read(expression.value))
            case "iternext":
                return next(((one, True) for one in read(expression.value)), (None, False))
            case "pair_first" | "pair_second":
                return read(expression.value)[expression.op == "pair_second"]
            case "cast":
                return read(expression.value)
            case "undef":
                return None
        raise TypeError("a step cannot hold this sort of expression")

    def _update(self, expression: Any, left: Any, right: Any) -> Any:
        """As `+=` does: a list or an array changes in place."""
        result = _operate(expression.immutable_fn, left, right)
        if not isinstance(left, list | np.ndarray):
            return result
        self._assign(left, slice(None), result)
        return left

    def _closure(self, expression: Any) -> Closure:
        code = expression.code
        defaults = expression.defaults and self.read(expression.defaults)
        empty = tuple(CellType() for _ in code.co_freevars)
        function = FunctionType(code, self.function.__globals__, None, defaults, empty)
        own = self.function.__code__

        def cells() -> list[Any]:
            outer = dict(zip(own.co_freevars, self._cells, strict=True))
            return [outer[name] if name in outer else self.read(name) for name in code.co_freevars]

        return Closure(function, cells, self._call)


def _operate(operator: Callable[..., Any], *operands: Any) -> Any:
    if vector_in(*operands) is not None:
        return FUNCTIONS.get(operator, operator)(*operands)
    return with_room_for_vectors(operator(*operands))
