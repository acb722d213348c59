"""What happened in a demo."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from capture_ros.arrays import Array
from capture_ros.conformal import Proportion
from capture_ros.demo.simulation import Observation
from capture_ros.files.logs import Log
from capture_ros.tasks import Outcome, Task
from capture_ros.tasks.plant import Percept
from capture_ros.tasks.view import View
from capture_ros.viz.shapes import Colour, Shape


class _Timed(Protocol):
    @property
    def milliseconds(self) -> float: ...


_Decision = TypeVar("_Decision", bound=_Timed)


@dataclass
class Episode:
    """States, and the actions between them."""

    states: list[Array] = field(default_factory=list)
    actions: list[Array] = field(default_factory=list)
    outcome: Outcome = Outcome.RUNNING


class Recording(ABC, Generic[_Decision]):
    """Every state and action; and, for drawing, the first episode's percept and decisions."""

    overview = 60  # how many predictions the picture shows

    def __init__(self, task: Task) -> None:
        self.task = task
        self.episodes: list[Episode] = []
        self.percept: Percept | None = None
        self.shown: dict[int, _Decision] = {}
        self.verdicts: list[tuple[int, ...]] = []
        self.milliseconds: list[float] = []
        self.alarms: list[int] = []  # for each, how many decisions came before it

    @abstractmethod
    def judge(self, decision: _Decision, result: Observation) -> None:
        """Note a verdict on whether the prediction held the state that the decision led to."""

    @abstractmethod
    def figures(self) -> dict[str, Any]:
        """What else the summary holds."""

    @abstractmethod
    def legend(self) -> dict[str, Colour]:
        """The colours of what a decision draws."""

    @abstractmethod
    def predicted(self, view: View, decision: _Decision) -> list[Shape]:
        """Where a decision took the robot to be going."""

    @abstractmethod
    def planned(self, view: View, decision: _Decision) -> list[Shape]:
        """The rest of a decision."""

    def add_state(self, now: Observation) -> None:
        """Note the next state, or the first of an episode."""
        if now.step == 0:
            self.episodes.append(Episode())
            self.percept = self.percept or now.percept
        else:
            self.episodes[-1].actions.append(now.applied)
        self.episodes[-1].states.append(now.state)
        self.episodes[-1].outcome = now.outcome

    def add_decision(self, decision: _Decision, result: Observation) -> None:
        """Note a decision, and the state that it led to."""
        self.judge(decision, result)
        self.milliseconds.append(decision.milliseconds)
        if result.episode == 0:
            self.shown[result.step - 1] = decision

    def count_alarms(self, alarms: int) -> None:
        """Note how many alarms the monitor has raised so far."""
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
        hits = [verdict[0] for verdict in self.verdicts if self.is_test(verdict)]
        return Proportion(sum(hits), len(hits))

    def is_test(self, verdict: tuple[int, ...]) -> bool:
        """Whether a verdict could have been a miss."""
        return True

    def summary(self) -> dict[str, Any]:
        """Counts of the finished episodes, coverage, and the time of a control step."""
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
