"""The ready-made costs in closed loop, with their default weights and the planner's defaults.

Each robot goes to a goal, or along a path, or past a post that stands in its way, within a soft
limit. Every task has `effort` and `smoothness` too. The plant draws fresh noise. The learned
robot is the unicycle, with no model.
"""

from argparse import Namespace
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from benchmarks._common import parser, run_parts
from benchmarks._planners.cases import CALIBRATED_STEPS, ROBOTS, Robot, simulated_log
from capture_ros.arrays import wrap
from capture_ros.planning import Planner, PlannerSettings
from capture_ros.regions import RegionPredictor, fit_regions
from capture_ros.sim.referee import Referee
from capture_ros.tasks import Outcome, Task, load_task

_SECONDS = 30.0
# The state that is limited, and its limits.
_LIMITS = {
    "unicycle": ("speed", [-0.3, 1.0]),
    "bicycle": ("forward", [0.0, 2.5]),
    "quadrotor": ("vx", [-1.0, 1.0]),
}
# At 40 Hz the default horizon is half a second, which is too short to turn, or to lean and stop.
_HORIZONS = {"bicycle": 60, "quadrotor": 60}
_ROUTE = np.array([[0, 0, 0], [3, 0, 0.5], [3, 3, 1], [0, 4, 1]])


def _courses(robot: Robot) -> dict[str, dict[str, Any]]:
    """The task keys of each course, which begins at the `robot`'s start."""
    names = robot.keys["configuration"]
    route = _ROUTE[:, : len(names)] + robot.start[: len(names)]
    goal = dict(zip(names, route[2], strict=True))
    post = {"position": names, "obstacles": [{"sphere": [*(route[0] + route[2]) / 2, 0.4]}]}
    return {
        "goal": {"costs": {"goal": goal}},
        "path": {"costs": {"path": route}},
        "post": {"costs": {"goal": goal, "obstacles": None}, **post},
    }


def _episode(robot: Robot, task: Task, planner: Planner, seed: int) -> tuple[Outcome, np.ndarray]:
    rng, referee = np.random.default_rng(seed), Referee(task)
    states, plan, outcome = [np.array(robot.start, float)], None, Outcome.RUNNING
    while outcome == Outcome.RUNNING and len(states) * task.spec.period < _SECONDS:
        plan = planner.plan(states[-1], rng, plan)
        states.append(wrap(robot.moved(states[-1], plan.action, rng), task.spec.is_angle))
        outcome = referee.outcome(states[-1], 0.0)
    return outcome, np.array(states)


def _stray(route: np.ndarray | None, positions: np.ndarray) -> float | None:
    """The greatest distance of any `positions` from a `route`, if there is one."""
    if route is None:
        return None
    dense = np.linspace(route[:-1], route[1:], 1000).reshape(-1, route.shape[1])
    return float(KDTree(dense).query(positions)[0].max())


def _rows(label: str, options: Namespace) -> list[dict[str, Any]]:
    is_learned = label == "learned"
    name = "unicycle" if is_learned else label
    robot = ROBOTS[name]
    limited, sides = _LIMITS[name]
    keys = {**robot.keys, "action": list(robot.keys["controls"])}
    keys |= {"model": None} if is_learned else {}
    rng = np.random.default_rng(options.seed)
    plain = load_task(keys)
    fitted = fit_regions(
        plain.system, simulated_log(robot, plain, rng), rng, steps=CALIBRATED_STEPS
    )
    given = {"horizon": _HORIZONS.get(name), "temperature": options.temperature}
    rows = []
    for course, more in _courses(robot).items():
        more["costs"] |= {"effort": None, "smoothness": None, "limits": {limited: sides}}
        task = load_task(keys | more)
        predictor = RegionPredictor(task.system, *fitted.calibrations)
        planner = Planner(predictor, task.mission().problem, PlannerSettings(**given))
        runs = [_episode(robot, task, planner, options.seed + i) for i in range(options.episodes)]
        times = [len(path) - 1 for outcome, path in runs if outcome == Outcome.SUCCESS]
        states = np.concatenate([path for _, path in runs])
        values = states[:, task.spec.state.index(limited)]
        rows.append(
            {
                "robot": label,
                "course": course,
                "episodes": len(runs),
                "arrived": len(times),
                "collided": sum(outcome == Outcome.FAILURE for outcome, _ in runs),
                "seconds": float(np.mean(times)) * task.spec.period if times else None,
                "most_beyond_limit": float(np.abs(values - values.clip(*sides)).max()),
                "most_off_path": _stray(more["costs"].get("path"), states[:, task.system.axes]),
            }
        )
    return rows


def defaults(options: Namespace) -> list[dict[str, Any]]:
    """Run each robot on each course, for the `options`' episodes."""
    return [row for robot in options.robots for row in _rows(robot, options)]


if __name__ == "__main__":
    line = parser(__doc__)
    names = [*_LIMITS, "learned"]
    line.add_argument("--robots", nargs="+", choices=names, default=names)
    line.add_argument("--episodes", type=int, default=10)
    line.add_argument("--temperature", type=float, help="in place of the planner's default")
    run_parts(line, [defaults])
