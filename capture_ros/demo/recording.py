"""What happened in a demo."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from capture_ros.arrays import Array
from capture_ros.conformal import Proportion
from capture_ros.files.logs import Log
from capture_ros.runtime import Observation
from capture_ros.tasks import Outcome, Task
from capture_ros.tasks.plant import Percept
from capture_ros.tasks.view import View
from capture_ros.viz.shapes import Colour, Shape


class _Timed(Protocol):
    @property
    def milliseconds(self) -> float: ...


_Decision = TypeVar("_Decision", bound=_Timed)


class StepVerdict(NamedTuple):
    """Whether a step was `covered`, the `kind` of stratum it ended in, and if `unbounded` there."""

    covered: bool
    kind: int = 0
    unbounded: bool = False


@dataclass
class Episode:
    """True `states` (d,), the `actions` (m,) between them, and its `outcome` so far."""

    states: list[Array] = field(default_factory=list)
    actions: list[Array] = field(default_factory=list)
    outcome: Outcome = Outcome.RUNNING


class Recording(ABC, Generic[_Decision]):
    """Every state and action of a `task`'s episodes, and how well each step was predicted.

    Attributes:
        percept: The first of the first episode, for drawing.
        shown: The first episode's decisions by step, for drawing.
        milliseconds: How long each decision took.
        alarms: For each alarm, how many decisions came before it.
        overview: How many predictions the picture shows.
    """

    overview = 60

    def __init__(self, task: Task) -> None:
        self.task = task
        self.episodes: list[Episode] = []
        self.percept: Percept | None = None
        self.shown: dict[int, _Decision] = {}
        self.verdicts: list[StepVerdict] = []
        self.milliseconds: list[float] = []
        self.alarms: list[int] = []

    @abstractmethod
    def verdict(self, decision: _Decision, state: Array) -> StepVerdict | None:
        """Whether a `decision` predicted the `state` (d,) that it led to; None if untested."""

    def view(self) -> View:
        """How its task is drawn."""
        return self.task.view()

    def marks(self, step: int) -> list[Shape]:
        """What the first episode has left along its path, by a `step`."""
        return []

    def figures(self) -> dict[str, Any]:
        """What else the summary holds, by name."""
        return {}

    @abstractmethod
    def legend(self) -> dict[str, Colour]:
        """The colours of what a decision draws, by name."""

    @abstractmethod
    def predicted(self, view: View, decision: _Decision) -> list[Shape]:
        """Where a `decision` took the robot to be going, as `view` draws it."""

    @abstractmethod
    def planned(self, view: View, decision: _Decision) -> list[Shape]:
        """The rest of a `decision`, as `view` draws it."""

    def add_state(self, truth: Observation) -> None:
        """Record the next true state, or the first of an episode, from `truth`."""
        if truth.stamp == 0:
            self.episodes.append(Episode())
            self.percept = self.percept or truth.percept
        else:
            self.episodes[-1].actions.append(truth.applied)
        self.episodes[-1].states.append(truth.state)
        self.episodes[-1].outcome = truth.outcome

    def add_decision(self, decision: _Decision, result: Observation) -> None:
        """Record a `decision`, whose `result` holds the true state that it led to."""
        if verdict := self.verdict(decision, result.state):
            self.verdicts.append(verdict)
        self.milliseconds.append(decision.milliseconds)
        if result.run == 0:
            self.shown[result.step(self.task.spec.period) - 1] = decision

    def count_alarms(self, alarms: int) -> None:
        """Record that the monitor has raised so many `alarms` in all."""
        if alarms > len(self.alarms):
            self.alarms.append(len(self.milliseconds))

    def log(self) -> Log:
        """The plant's true states, and the actions that it applied."""
        size = len(self.task.spec.action)
        return Log.from_episodes(
            (np.array(run.states), np.reshape(run.actions, (-1, size))) for run in self.episodes
        )

    def covered(self) -> Proportion:
        """The steps that ended where they were predicted to, among those with a bounded region."""
        hits = [verdict.covered for verdict in self.verdicts if not verdict.unbounded]
        return Proportion(sum(hits), len(hits))

    def summary(self) -> dict[str, Any]:
        """Counts of the finished episodes, coverage, and the time of a control step, as JSON."""
        outcomes = [run.outcome for run in self.episodes if run.outcome != Outcome.RUNNING]
        solved = [len(run.actions) for run in self.episodes if run.outcome == Outcome.SUCCESS]
        times = self.milliseconds
        median, p99 = np.percentile(times, [50, 99]).tolist() if times else (None, None)
        return {
            "episodes": len(outcomes),
            "successes": len(solved),
            "success_interval": Proportion(len(solved), len(outcomes)).interval(),
            "failures": outcomes.count(Outcome.FAILURE),
            "timeouts": outcomes.count(Outcome.TIMEOUT),
            "outcomes": [outcome.value for outcome in outcomes],
            "seconds_to_goal": float(np.mean(solved)) * self.task.spec.period if solved else None,
            "steps": sum(len(run.actions) for run in self.episodes),
            "coverage": self.covered().share,
            "alarms": len(self.alarms),
            **self.figures(),
            "step_ms": {"median": median, "p99": p99},
        }
