"""A goal, and the planning problem of reaching it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.planning import Controls, CostTerm, GoalCost, PathCost, Problem
from capture_ros.tasks.costs import CostSpec


class Mission(ABC):
    """Built as `Mission(task, goal)`, with a configuration (c,) or None for the task's own goal."""

    problem: Problem

    @abstractmethod
    def remaining(self, state: Array) -> float:
        """The distance that is left from `state` (d,), in metres."""

    @abstractmethod
    def arrived(self, state: Array) -> bool:
        """Whether `state` (d,) is at the goal."""

    def figures(self, states: Array) -> dict[str, float]:
        """What else a summary should say of these `states` (n, d)."""
        return {}


class Endless(Mission):
    """A `problem` with costs and no goal."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    def remaining(self, state: Array) -> float:
        """Infinity, from any `state`."""
        return float("inf")

    def arrived(self, state: Array) -> bool:
        """False, in any `state`."""
        return False


class Reach(Mission):
    """A `problem` whose `target`, a ready-made goal or path, says when the robot has arrived.

    The problem's own `remaining` is left unset, so that the planner takes no risk for progress.
    """

    def __init__(self, problem: Problem, target: GoalCost | PathCost) -> None:
        self.problem = problem
        self.target = target

    def remaining(self, state: Array) -> float:
        """The distance that is left from `state` (d,), in the target's scaled units."""
        return self.target.remaining(state)

    def arrived(self, state: Array) -> bool:
        """Whether `state` (d,) is within the target's tolerance."""
        return self.remaining(state) <= self.target.tolerance


class _StoppingControls(Controls):
    """Rests at the task's `stop`."""

    def __init__(self, lower: Array, upper: Array, stop: list[float]) -> None:
        super().__init__(lower, upper)
        self._stop = np.clip(stop, self.lower, self.upper).astype(np.float32)

    @property
    def rest(self) -> Array:
        """The control (m,) that stops the robot."""
        return self._stop


def mission_from_costs(spec: CostSpec, terms: Mapping[str, CostTerm]) -> Mission:
    """The mission of a task that names none, from the `controls` of its `spec`, and its `terms`.

    It ends at the end of the first path, or else at the first goal.

    Raises:
        InputError: An action has no controls.
    """
    if missing := [name for name in spec.action if name not in spec.controls]:
        raise InputError(f"controls: give [lower, upper] for {', '.join(missing)}")
    lower, upper = np.reshape([spec.controls[name] for name in spec.action], (-1, 2)).T
    stop = [spec.stop.get(name, 0.0) for name in spec.action]
    problem = Problem(_StoppingControls(lower, upper, stop), terms)
    for kind in (PathCost, GoalCost):
        for term in terms.values():
            if isinstance(term, kind):
                return Reach(problem, term)
    return Endless(problem)
