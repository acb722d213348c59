"""Episodes of a contender, and the table of their outcomes."""

from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from benchmarks._common import mean_interval
from benchmarks._steering import steer
from benchmarks._study.boards import Course
from benchmarks._study.contenders import Knobs, check_for, planner_for
from benchmarks._study.plants import PLANTS
from capture_ros.arrays import Array
from capture_ros.conformal import Proportion
from capture_ros.parallel import in_parallel
from capture_ros.robots.labyrinth.board import POSITION
from capture_ros.robots.labyrinth.space import MazeSpace
from capture_ros.sim import SimulatedRobot
from capture_ros.tasks import Mission, Outcome, Task, load_task

_SECTION_SECONDS = 20.0


class Trial(NamedTuple):
    """Trials with the same `course` and `seed` meet the same disturbances, step for step."""

    course: Course
    seed: int
    name: str
    knobs: Knobs
    condition: str = "nominal"


class Result(NamedTuple):
    """How a trial ended, the share of its way that was `done`, and its least gap to each hole."""

    outcome: Outcome
    seconds: float
    done: float = 1.0
    gaps: tuple[float, ...] = ()


@lru_cache(maxsize=32)
def _board(maze: str) -> tuple[Task, Mission]:
    task = load_task("labyrinth", maze)
    return task, task.mission()


def attempt(trial: Trial) -> Result:
    """One episode, with no monitor, so that no contender adapts."""
    (task, mission), course = _board(trial.course.maze), trial.course
    planner = planner_for(task, mission.problem, trial.condition, trial.name, trial.knobs)
    placed = replace(task)
    maze = task.space.maze.model_copy(update={"start": course.start or task.space.maze.start})
    vars(placed)["space"] = MazeSpace(maze, task.space.tolerance)
    robot = SimulatedRobot(task, plant=PLANTS[trial.condition](placed))
    noise, rng = np.random.default_rng(trial.seed).spawn(2)
    robot.reset(rng=noise)

    def has_finished(states: list[Array]) -> bool:
        return mission.remaining(states[-1]) <= course.finish

    def section_is_over(states: list[Array]) -> bool:
        is_late = (len(states) - 1) * task.spec.period >= _SECTION_SECONDS
        return bool(course.start) and (is_late or has_finished(states))

    check = check_for(task, trial.condition, trial.name)
    outcome, states, _ = steer(planner, robot, rng, section_is_over, check)
    if outcome == Outcome.RUNNING:
        outcome = Outcome.SUCCESS if has_finished(states) else Outcome.TIMEOUT
    seconds = (len(states) - 1) * task.spec.period
    first, last = (mission.remaining(states[row]) - course.finish for row in (0, -1))
    distances = np.linalg.norm(np.array(states)[:, None, POSITION] - task.space.maze.holes, axis=2)
    gaps = distances.min(axis=0) - task.space.maze.hole_radius
    return Result(outcome, seconds, float(np.clip(1 - last / first, 0, 1)), tuple(gaps.tolist()))


def attempt_all(trials: list[Trial], label: str) -> list[Result]:
    """On every core."""
    return in_parallel(attempt, [(trial,) for trial in trials], label)


def outcomes(results: list[Result]) -> dict[str, Any]:
    """Counts, and the mean time of the successes, with 95% intervals."""
    ends, count = [one.outcome for one in results], len(results)
    solved, falls = ends.count(Outcome.SUCCESS), ends.count(Outcome.FAILURE)
    seconds, interval = mean_interval(
        [one.seconds for one in results if one.outcome == Outcome.SUCCESS]
    )
    return {
        "episodes": count,
        "successes": solved,
        "success_interval": Proportion(solved, count).interval(),
        "falls": falls,
        "fall_interval": Proportion(falls, count).interval(),
        "timeouts": count - solved - falls,
        "seconds": seconds,
        "seconds_interval": interval,
    }


def paired(results: list[Result], ours: list[Result]) -> dict[str, Any]:
    """McNemar's exact test of the falls, and the extra time where both succeeded."""
    pairs = list(zip(results, ours, strict=True))
    fell = [
        (one.outcome == Outcome.FAILURE) - (other.outcome == Outcome.FAILURE)
        for one, other in pairs
    ]
    more, differing = fell.count(1), len(fell) - fell.count(0)
    slower, interval = mean_interval(
        [
            one.seconds - other.seconds
            for one, other in pairs
            if one.outcome == other.outcome == Outcome.SUCCESS
        ]
    )
    return {
        "falls_p": float(stats.binomtest(more, differing).pvalue) if differing else 1.0,
        "slower_by": slower,
        "slower_interval": interval,
    }
