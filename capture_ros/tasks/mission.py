"""A goal, and the planning problem of reaching it."""

from abc import ABC, abstractmethod

from capture_ros.arrays import Array
from capture_ros.planning import Problem


class Mission(ABC):
    """Built as `Mission(task, goal)`, with a configuration (c,) or None for the task's own goal."""

    problem: Problem

    @abstractmethod
    def remaining(self, state: Array) -> float:
        """The distance that is left, in metres."""

    @abstractmethod
    def arrived(self, state: Array) -> bool:
        """Whether the goal is reached."""

    def figures(self, states: Array) -> dict[str, float]:
        """What else a summary should say of these states (n, d)."""
        return {}


class Endless(Mission):
    """A problem with costs and no goal."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    def remaining(self, state: Array) -> float:
        """There is no end."""
        return float("inf")

    def arrived(self, state: Array) -> bool:
        """Never."""
        return False
