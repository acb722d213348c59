"""A goal, and the planning problem of reaching it."""

from abc import ABC, abstractmethod

from capture_ros.arrays import Array
from capture_ros.planning import Problem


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
