"""The one parameter that trades caution for time, and the values of it to try."""

from collections.abc import Sequence
from dataclasses import dataclass

from capture_ros.certify.stack import SIMULATORS, Stack
from capture_ros.errors import InputError
from capture_ros.files.params_file import flatten
from capture_ros.planning import GoalCost, PathCost

# Multiples of the present value, from the most careful.
_PULLS = (0.44, 0.67, 1, 1.5, 2.25, 3.4)
_RISKS = (16, 4, 1, 1 / 4, 1 / 16)
_ALPHAS = (0.25, 0.5, 1, 3, 10, 30)
_HIGHEST_ALPHA = 0.5


@dataclass(frozen=True)
class Knob:
    """The parameter `name` of some `nodes`.

    Attributes:
        values: Those to try, from the most careful.
        present: The index among them at which to begin.
    """

    name: str
    nodes: tuple[str, ...]
    values: tuple[float, ...]
    present: int = 0

    @classmethod
    def of(cls, stack: Stack, name: str | None, values: Sequence[float] | None) -> "Knob":
        """The knob `name` of a `stack` with these `values`, or else its usual knob and ladder.

        Raises:
            InputError: No node has such a parameter or takes such a value, or only the name is
                given.
        """
        usual, multiples = usual_knob(stack)
        name = name or usual
        nodes = nodes_with(stack, name)
        if values is not None:
            knob = cls(name, nodes, tuple(map(float, values)))
        elif name != usual:
            raise InputError(f"values: give those of {name} to try, from the most careful")
        else:
            now = flatten(stack.nodes[nodes[0]].model_dump()).get(name, 1.0)
            if not now:
                raise InputError(f"values: {name} is 0; give those to try, from the most careful")
            ladder = [now if one == 1 else float(f"{now * one:.3g}") for one in multiples]
            if name == "alpha":
                ladder = [one for one in ladder if one <= max(_HIGHEST_ALPHA, now)]
            knob = cls(name, nodes, tuple(ladder), ladder.index(now))
        for value in knob.values:
            knob.turned(stack, value)
        return knob

    def turned(self, stack: Stack, value: float) -> Stack:
        """A copy of the `stack`, with this knob at `value`."""
        return stack.with_parameter(self.name, value, self.nodes)


def usual_knob(stack: Stack) -> tuple[str, tuple[float, ...]]:
    """The name of a `stack`'s own knob, and the multiples of its present value to try.

    For the planner it is the weight of what draws the robot on, against all that holds it back.
    The weight of risk alone hardly changes the time, so it serves only where no term is that.
    """
    if "region_server" not in stack.nodes:
        return "alpha", _ALPHAS
    for name, term in stack.task.mission().problem.terms.items():
        if name == "progress" or isinstance(term, GoalCost | PathCost):
            return f"weights.{name}", _PULLS
    return f"weights.{stack.nodes['planner'].method}", _RISKS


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
        usual, _ = usual_knob(stack)
        raise InputError(f"knob: '{name}' is no node's number; give a parameter such as {usual}")
    return tuple(nodes)
