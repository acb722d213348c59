"""Running a plain Python function on vectors, so that it writes its own machine code.

Whatever is known beforehand is simply computed: `for` loops unroll, and calls are inlined.
"""

import inspect
import math
from collections.abc import Callable, Sequence
from functools import partial
from types import FunctionType
from typing import Any

from numba.core import ir

from capture_ros.compiling.calls import call_library, changed_by, plain_function
from capture_ros.compiling.containers import Containers
from capture_ros.compiling.loops import repeat
from capture_ros.compiling.paths import Guard, Path, joined, mask_of, split, zipped
from capture_ros.compiling.programs import Program, refusal
from capture_ros.compiling.scope import Closure, Scope
from capture_ros.compiling.vectors import Vector, is_number, where
from capture_ros.errors import InputError

_MAX_STATEMENTS = 300_000
_MAX_DEPTH = 30
_RETURN = -1  # the label that every `return` goes to
_RESULT = "return"  # and the variable that it sets


def traced(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    """What `function` returns for `arguments` and `keywords`, which may be or hold vectors.

    Its numbers are NaN in the lanes in which it raises.

    Raises:
        InputError: It cannot be compiled. The message names the line.
    """
    tracer = _Tracer()
    for argument in arguments:
        tracer.containers.add(argument, ())
    result = tracer.call(function, *arguments, **keywords)
    mask = mask_of(tracer.path.guard)
    return zipped(lambda one: where(mask, one, math.nan) if is_number(one) else one, result)


class _AllRaisedError(Exception):
    """Every lane that made a call has raised, but there are other lanes."""


class _Tracer:
    """What the calls within one step share. `path` is the one that is running."""

    def __init__(self) -> None:
        self.path = Path((), {})
        self.containers = Containers()
        self.statements = 0
        self._depth = 0
        self._programs: dict[tuple[Any, int], Program] = {}

    def call(self, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(function, partial):
            keywords = function.keywords | keywords
            return self.call(function.func, *function.args, *arguments, **keywords)
        if isinstance(function, Closure):
            return self._run(function.function, function.cells(), arguments, keywords)
        if plain := plain_function(function):
            cells = [cell.cell_contents for cell in plain[0].__closure__ or ()]
            return self._run(plain[0], cells, (*plain[1], *arguments), keywords)
        if (container := changed_by(function)) is not None and (
            self.containers.lanes_changing(container, self.path.guard, ()) is not True
        ):
            raise TypeError("under a branch, change a list's items, and not its length or order")
        result = call_library(function, *arguments, **keywords)
        self.containers.add(result, self.path.guard)
        return result

    def _run(
        self,
        function: FunctionType,
        cells: list[Any],
        arguments: tuple[Any, ...],
        keywords: dict[str, Any],
    ) -> Any:
        if self._depth > _MAX_DEPTH:
            raise TypeError("it calls itself too deeply; use a loop")
        bound = inspect.signature(function, follow_wrapped=False).bind(*arguments, **keywords)
        bound.apply_defaults()
        key = function.__code__, id(function.__globals__)
        if key not in self._programs:
            self._programs[key] = Program.of(function)
        caller = self.path
        scope = Scope(function, [*bound.arguments.values()], cells, self.call, self.containers)
        self._depth += 1
        try:
            caller.guard, result = _Flow(self, self._programs[key], scope).run(caller.guard)
        finally:
            self.path = caller
            self._depth -= 1
        return result


class _Flow:
    """Takes the lanes through the blocks of one call."""

    def __init__(self, tracer: _Tracer, program: Program, scope: Scope) -> None:
        self._tracer = tracer
        self._program = program
        self._scope = scope
        self._code = scope.function.__code__
        self._line = self._code.co_firstlineno
        self._waiting: dict[int, list[Path]] = {}

    def run(self, guard: Guard) -> tuple[Guard, Any]:
        """The lanes of `guard` that return, and what they return."""
        scope = self._scope
        self._waiting[self._program.order[0]] = [Path(guard, {})]
        try:
            self._visit(self._program.order)
            if _RETURN not in self._waiting:
                raise _AllRaisedError if guard else TypeError("it always raises")
            scope.path = self._take(_RETURN)
            result = scope.read(_RESULT)
            if any(lanes != guard for lanes, _ in scope.yielded):
                raise TypeError("which items it gives depends on the state; use `a if … else 0`")
        except (InputError, _AllRaisedError):
            raise
        except Exception as error:
            reason = str(error) if type(error) is TypeError else repr(error)
            reason = reason.replace("Vector", "float")
            raise refusal(self._code.co_filename, self._line, reason) from error
        if inspect.isgeneratorfunction(scope.function):
            result = iter([value for _, value in scope.yielded])
        return scope.path.guard, result

    def _join(self, paths: Sequence[Path]) -> Path:
        return joined(paths, self._tracer.containers.add_copy)

    def _take(self, label: int) -> Path:
        return self._join(self._waiting.pop(label))

    def _go(self, label: int, guard: Guard) -> None:
        live = self._program.live.get(label, {_RESULT, *self._code.co_cellvars})
        variables = {name: one for name, one in self._scope.path.variables.items() if name in live}
        self._waiting.setdefault(label, []).append(Path(guard, variables))

    def _visit(self, labels: Sequence[int]) -> None:
        for label in labels:
            if label in self._waiting and label in self._program.loops:
                self._loop(label)
            elif label in self._waiting:
                self._block(label, self._take(label))

    def _loop(self, header: int) -> None:
        """Unroll a loop, unless it is a `while` loop that only some of the lanes go round."""
        program = self._program
        body = program.loops[header]
        rest = [label for label in program.order if label in body and label != header]
        is_for = program.is_for(header)

        def turn(path: Path) -> tuple[Path | None, dict[int, Path]]:
            outer, self._waiting = self._waiting, {}
            self._block(header, path)
            self._visit(rest)
            paths = {label: self._take(label) for label in [*self._waiting]}
            self._waiting = outer
            return paths.pop(header, None), paths

        path: Path | None = self._take(header)
        while path:
            guard = path.guard
            path, exits = turn(path)
            found = [*exits.items()]
            if path and not is_for and path.guard != guard:
                assigned = {name for label in body for name in program.assigned[label]}
                with self._tracer.containers.in_loop():
                    found += repeat(path, assigned, turn, self._join).items()
                path = None
            for label, leaving in found:
                self._waiting.setdefault(label, []).append(leaving)

    def _block(self, label: int, path: Path) -> None:
        scope = self._scope
        scope.path = self._tracer.path = path
        block = self._program.blocks[label]
        self._tracer.statements += len(block.body)
        if self._tracer.statements > _MAX_STATEMENTS:
            raise TypeError("its loops run for too long; take fewer substeps")
        *statements, last = block.body
        try:
            for statement in statements:
                self._line = statement.loc.line or self._line
                scope.execute(statement)
        except _AllRaisedError:
            return
        if isinstance(last, ir.Jump):
            self._go(last.target, path.guard)
        elif isinstance(last, ir.Return):
            path.variables[_RESULT] = scope.read(last.value)
            self._go(_RETURN, path.guard)
        elif isinstance(last, ir.Branch):
            condition = scope.read(last.cond)
            if isinstance(condition, Vector):
                taken, rest = split(path.guard, condition)
                self._go(last.truebr, taken)
                self._go(last.falsebr, rest)
            else:
                self._go(last.truebr if condition else last.falsebr, path.guard)
