"""What happened in a demo."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.conformal import Proportion
from capture_ros.demo.steps import Observation
from capture_ros.files.logs import Log
from capture_ros.regions import Coverage, Region
from capture_ros.tasks import Outcome, Task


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


class Recording:
    """Every state and action, and the first episode's decisions, by step, for drawing.

    A verdict is whether a step ended in its region, in which kind, and whether that was unbounded.
    """

    def __init__(self, task: Task) -> None:
        self.task = task
        self.episodes: list[Episode] = []
        self.shown: dict[int, Decision] = {}
        self.verdicts: list[tuple[bool, int, bool]] = []
        self.milliseconds: list[float] = []

    def add_state(self, now: Observation) -> None:
        """Note the next state, or the first of an episode."""
        if now.step == 0:
            self.episodes.append(Episode())
        else:
            self.episodes[-1].actions.append(now.applied)
        self.episodes[-1].states.append(now.state)
        self.episodes[-1].outcome = now.outcome

    def add_decision(self, decision: Decision, result: Observation) -> None:
        """Note a decision, and whether its first region held the state that it led to."""
        region, point = decision.regions[0], result.state[None, self.task.system.axes]
        inside, kind = bool(region.contains(point)[0]), int(region.space.locate(point).kinds[0])
        self.verdicts.append((inside, kind, inside and bool(np.isinf(region.thresholds[kind]))))
        self.milliseconds.append(decision.milliseconds)
        if result.episode == 0:
            self.shown[result.step - 1] = decision

    def log(self) -> Log:
        """The plant's true states, and the actions that it applied."""
        size = len(self.task.spec.action)
        return Log.from_episodes(
            (np.array(run.states), np.reshape(run.actions, (-1, size))) for run in self.episodes
        )

    def coverage(self) -> Coverage:
        """Of the regions one step ahead, over the steps that were executed."""
        inside, kinds, unbounded = np.array(self.verdicts, dtype=int).reshape(-1, 3).T
        return Coverage.tally(self.task.space, inside, kinds, unbounded)

    def figures(self) -> dict[str, float]:
        """The task's own figures, over all the episodes."""
        return self.task.mission().figures(self.log().states) if self.episodes else {}

    def summary(self) -> dict[str, Any]:
        """Counts of the finished episodes, coverage, and the time of a control step."""
        outcomes = [run.outcome for run in self.episodes if run.outcome != Outcome.RUNNING]
        solved = [len(run.actions) for run in self.episodes if run.outcome == Outcome.SUCCESS]
        coverage, times = self.coverage().as_json(), self.milliseconds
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
            "coverage": coverage["coverage"],
            "strata": coverage["strata"],
            **self.figures(),
            "step_ms": {"median": median, "p99": p99},
        }
