"""What happened in a demo."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from capture_ros.arrays import Array
from capture_ros.conformal import Proportion
from capture_ros.demo.steps import Observation
from capture_ros.files.logs import Log
from capture_ros.regions import Coverage, Region
from capture_ros.tasks import Outcome, Task
from capture_ros.tasks.plant import Percept
from capture_ros.tasks.shapes import Colour, Shape
from capture_ros.tasks.view import PLAN, View, kind_colour


class _Timed(Protocol):
    @property
    def milliseconds(self) -> float: ...


_Decision = TypeVar("_Decision", bound=_Timed)


class Decision(NamedTuple):
    """What the stack made of a state: a planned `path` (T + 1, d), its regions, and the time."""

    path: Array
    regions: list[Region]
    milliseconds: float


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
        """The steps that ended where they were predicted to."""
        return Proportion(sum(verdict[0] for verdict in self.verdicts), len(self.verdicts))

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


class RegionRecording(Recording[Decision]):
    """A verdict is whether a step ended in its region, in which kind, and if that was unbounded."""

    def judge(self, decision: Decision, result: Observation) -> None:
        """By the region one step ahead."""
        region, point = decision.regions[0], result.state[None, self.task.system.axes]
        inside, kind = bool(region.contains(point)[0]), int(region.space.locate(point).kinds[0])
        self.verdicts.append((inside, kind, inside and bool(np.isinf(region.thresholds[kind]))))

    def figures(self) -> dict[str, Any]:
        """Coverage by kind, and the task's own figures over all the episodes."""
        inside, kinds, unbounded = np.array(self.verdicts, dtype=int).reshape(-1, 3).T
        strata = Coverage.tally(self.task.space, inside, kinds, unbounded).as_json()["strata"]
        own = self.task.mission().figures(self.log().states) if self.episodes else {}
        return {"strata": strata, **own}

    def legend(self) -> dict[str, Colour]:
        """Each kind of stratum, and the plan."""
        kinds = {name: kind_colour(kind) for kind, name in enumerate(self.task.space.kinds)}
        return {**kinds, "plan": PLAN}

    def predicted(self, view: View, decision: Decision) -> list[Shape]:
        """The regions, with the furthest ahead underneath."""
        return [shape for region in decision.regions[::-1] for shape in view.region(region)]

    def planned(self, view: View, decision: Decision) -> list[Shape]:
        """The plan and the particles."""
        particles = np.concatenate([region.particles for region in decision.regions])
        return [view.path("plan", decision.path, PLAN), view.particles(particles)]
