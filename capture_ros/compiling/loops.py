"""A `while` loop that depends on the state. It repeats in machine code until every lane is out."""

from collections.abc import Callable
from typing import Any

from capture_ros.compiling.paths import Path, Side, mask_of, zipped
from capture_ros.compiling.vectors import INDEX, Vector, is_number

MAX_TURNS = 1000  # a lane that needs more is dropped, as one that raises is


def repeat(
    start: Path,
    assigned: set[str],
    turn: Callable[[Path], tuple[Path | None, dict[int, Path]]],
    join: Callable[[list[Path]], Path],
) -> dict[int, Path]:
    """Emit the loop, and return the paths that leave it, by the blocks that they go to.

    Args:
        start: The lanes that enter it. They are not all of them.
        assigned: The variables that it sets.
        turn: Emits one turn from a path. Gives the path that goes round, and those that leave.
        join: Joins paths.
    """
    entering = mask_of(start.guard)
    builder = entering.builder
    before = builder.block
    top = builder.append_basic_block("loop")
    builder.branch(top)
    builder.position_at_end(top)
    updates: list[tuple[Any, Any]] = []

    def carried(value: Any) -> Any:
        """A value that is this one in the first turn. `carry` says what it is in the next."""
        if not is_number(value):
            return value
        with builder.goto_block(before):
            initial = entering.like(value).value
        with builder.goto_block(top):
            builder.position_at_start(top)
            phi = builder.phi(initial.type)
        phi.add_incoming(initial, before)
        return entering.of(phi)

    def carry(phi: Any, value: Any) -> None:
        if isinstance(phi, Vector) and is_number(value):
            updates.append((phi.held, phi.like(value).value))
        elif phi is not value:
            raise TypeError("a `while` loop that depends on the state may change only numbers")

    def carried_path(mask: Any, variables: dict[str, Any], initial: Callable[[Any], Any]) -> Path:
        changing = {
            name: zipped(initial, variables[name]) for name in variables if name in assigned
        }
        return Path((Side(carried(mask)),), variables | changing)

    def carry_path(phis: Path, path: Path) -> None:
        carry(phis.guard[0].mask, mask_of(path.guard))
        for name in sorted(assigned & phis.variables.keys()):
            zipped(carry, phis.variables[name], path.variables[name])

    def as_entered(phis: Path) -> Path:
        return Path((Side(phis.guard[0].mask != 0),), dict(phis.variables))

    turns = builder.phi(INDEX)
    turns.add_incoming(INDEX(1), before)
    current = carried_path(entering, start.variables, carried)
    again, exits = turn(as_entered(current))
    again = again or Path((Side(entering.like(False)),), current.variables)
    carry_path(current, again)
    for label, leaving in exits.items():
        left = carried_path(
            False, leaving.variables, lambda value: carried(0 if is_number(value) else value)
        )
        exits[label] = join([leaving, as_entered(left)])
        carry_path(left, exits[label])
    updates.append((turns, builder.add(turns, INDEX(1))))
    has_turns = builder.icmp_signed("<", turns, INDEX(MAX_TURNS))
    goes_on = builder.and_(mask_of(again.guard).in_any_lane, has_turns)
    for phi, value in updates:
        phi.add_incoming(value, builder.block)
    after = builder.append_basic_block("after")
    builder.cbranch(goes_on, top, after)
    builder.position_at_end(after)
    return exits
