"""The one parameter that trades caution for time, and the values of it to try."""

from collections.abc import Sequence
from dataclasses import dataclass

from capture_ros.certify.stack import SIMULATORS, Stack
from capture_ros.errors import InputError

# Multiples of each usual knob's present value, from the most careful.
_LADDERS = {"caution": (36, 6, 1, 0.67, 0.44, 0.3), "alpha": (0.25, 0.5, 1, 3, 10, 30)}
_FIRST = {"caution": 1, "alpha": 2}  # a lower alpha needs a longer log, and else stops the robot
_HIGHEST_ALPHA = 0.5


@dataclass(frozen=True)
class Knob:
    """The parameter `name` of some `nodes`.

    Attributes:
        values: Those to try, from the most careful.
        first: The index among them at which to begin.
    """

    name: str
    nodes: tuple[str, ...]
    values: tuple[float, ...]
    first: int = 0

    @classmethod
    def of(cls, stack: Stack, name: str | None, values: Sequence[float] | None) -> "Knob":
        """The knob `name` of a `stack` with these `values`, or else its usual knob and ladder.

        Raises:
            InputError: No node has such a parameter or takes such a value, or only the name is
                given.
        """
        name = name or usual_knob(stack)
        nodes = nodes_with(stack, name)
        now = stack.nodes[nodes[0]].decisive().get(name)
        if values is not None:
            knob = cls(name, nodes, tuple(map(float, values)))
        elif name == usual_knob(stack) and now:
            ladder = [now if one == 1 else float(f"{now * one:.3g}") for one in _LADDERS[name]]
            if name == "alpha":
                ladder = [one for one in ladder if one <= max(_HIGHEST_ALPHA, now)]
            knob = cls(name, nodes, tuple(ladder), _FIRST[name])
        else:
            raise InputError(f"values: give those of {name} to try, from the most careful")
        for value in knob.values:
            knob.turned(stack, value)
        return knob

    def turned(self, stack: Stack, value: float) -> Stack:
        """A copy of the `stack`, with this knob at `value`."""
        return stack.with_parameter(self.name, value, self.nodes)


def usual_knob(stack: Stack) -> str:
    """The name of a `stack`'s own knob."""
    return "caution" if "region_server" in stack.nodes else "alpha"


def nodes_with(stack: Stack, name: str) -> tuple[str, ...]:
    """The nodes of a `stack` that have the parameter `name`. Raises InputError if none does."""
    group, dot, _ = name.partition(".")
    nodes = []
    for node, settings in stack.nodes.items():
        is_weight = dot and isinstance(getattr(settings, group, None), dict)
        is_number = type(settings.decisive().get(name)) in (int, float)
        if node not in SIMULATORS and (is_weight or is_number):
            nodes.append(node)
    if not nodes:
        usual = usual_knob(stack)
        raise InputError(f"knob: '{name}' is no node's number; give a parameter such as {usual}")
    return tuple(nodes)
