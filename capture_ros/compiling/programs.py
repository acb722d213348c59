"""A Python function as blocks of simple statements, which numba's front end reads from bytecode.

So a function needs no source file, and one that is typed at a prompt compiles too.
"""

import dis
import linecache
import re
from dataclasses import dataclass
from graphlib import TopologicalSorter
from types import FunctionType
from typing import Any

from numba.core import analysis, bytecode, interpreter, ir

from capture_ros.errors import InputError


def refusal(file: str, line: int, reason: object) -> InputError:
    """The error for a `line` of a `file` that cannot be compiled, for a `reason`."""
    text = linecache.getline(file, line).strip()
    return InputError(f"{file}, line {line}: cannot compile `{text}`: {reason}".replace("``", "it"))


def _skip_inlined_builtins(block: Any) -> None:
    """Make a `block` call `any`, `tuple` and their like on a generator, as it is written.

    From 3.14, Python runs a loop of its own if the name still `is` the built-in, and numba
    misreads that loop on 3.15.
    """
    builtins = set()
    for statement in block.find_insts(ir.Assign):
        name = statement.target.name
        match statement.value:
            case ir.Global(value=value) if name.startswith("$common_constant") and callable(value):
                builtins.add(name)
            case ir.Expr(op="binop") as test if test.rhs.name in builtins:
                statement.value = ir.Const(False, statement.loc)


@dataclass(frozen=True, eq=False)
class Program:
    """The blocks of one function, by their labels.

    Attributes:
        blocks: Each has a `body` of statements, of which the last leaves it.
        order: Each block comes after all that lead to it, but for those that repeat a loop.
        loops: The blocks of each loop, by the label of its first.
        live: The variables that may still be read, from the start of each block.
        assigned: The variables that each block sets.
    """

    blocks: dict[int, Any]
    order: list[int]
    loops: dict[int, set[int]]
    live: dict[int, set[str]]
    assigned: dict[int, set[str]]

    def is_for(self, header: int) -> bool:
        """Whether the loop at this `header` is a `for` loop. A long one begins with a jump."""
        block = self.blocks[header]
        last = block.terminator
        if isinstance(last, ir.Jump) and last.target not in self.loops:
            return self.is_for(last.target)
        return any(block.find_exprs("iternext"))

    @classmethod
    def of(cls, function: FunctionType) -> "Program":
        """Read a `function`. Raises InputError if it uses a part of Python that is not compiled."""
        code = function.__code__
        line = code.co_firstlineno
        lines = dict(dis.findlinestarts(code))
        first_uses: dict[str, int] = {}
        for instruction in dis.get_instructions(code):
            line = lines.get(instruction.offset) or line
            first_uses.setdefault(f"({instruction.opname})", line)
            is_nonlocal = instruction.opname == "STORE_DEREF" and (
                instruction.argval in code.co_freevars
            )
            if is_nonlocal or instruction.opname in ("STORE_GLOBAL", "STORE_ATTR"):
                reason = "a step has no memory of its own; keep that in the state"
                raise refusal(code.co_filename, line, reason)
        try:
            identity = bytecode.FunctionIdentity.from_function(function)
            blocks = interpreter.Interpreter(identity).interpret(bytecode.ByteCode(identity)).blocks
        except Exception as error:  # they share no class, and give the line only in their text
            place = re.search(re.escape(code.co_filename) + r'(?: \(|", line )(\d+)', str(error))
            named = (line for name, line in first_uses.items() if name in str(error))
            line = next(named, int(place[1]) if place else code.co_firstlineno)
            reason = str(error).strip().splitlines()[0].partition(". Raised from")[0]
            raise refusal(code.co_filename, line, f"write it more plainly ({reason})") from error
        for block in blocks.values():
            _skip_inlined_builtins(block)
        graph = analysis.compute_cfg_from_blocks(blocks)
        loops = {header: loop.body for header, loop in graph.loops().items()}
        leading = {
            label: [one for one, _ in graph.predecessors(label) if one not in loops.get(label, ())]
            for label in graph.nodes()
        }
        uses = analysis.compute_use_defs(blocks)
        live = analysis.compute_live_map(graph, blocks, uses.usemap, uses.defmap)
        live = {label: {*names, *code.co_cellvars} for label, names in live.items()}
        return cls(blocks, [*TopologicalSorter(leading).static_order()], loops, live, uses.defmap)
