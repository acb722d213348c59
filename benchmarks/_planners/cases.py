"""Each model's task, fitted to a simulated log, and moments along a run of our planner on it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from benchmarks._planners import array_models, models
from benchmarks._rovers import drive
from capture_ros.arrays import Array, wrap
from capture_ros.files.logs import Log
from capture_ros.planning import Plan, Planner, PlannerSettings
from capture_ros.regions import fit_regions
from capture_ros.tasks import Task, load_task

CALIBRATED_STEPS = 5
EFFORT = 0.05
SMOOTHNESS = 0.1
_TEMPERATURE = 0.02
_LEAD = 15  # steps before the first moment, so that the learned model has its history
_ON_THE_GROUND = {"angles": ["heading"], "configuration": ["x", "y"], "pose": ["x", "y", "heading"]}


class Size(NamedTuple):
    """How many `samples` a plan has, of so many `steps` and `particles`."""

    samples: int
    steps: int
    particles: int

    @classmethod
    def read(cls, text: str) -> "Size":
        """From a `text` such as 256x20x8, or small, or large."""
        named = {"small": "256x20x8", "large": "2048x40x16"}
        return cls(*map(int, named.get(text, text).split("x")))

    def __str__(self) -> str:
        return "x".join(map(str, self))


class Robot(NamedTuple):
    """A task's `keys`, its `goal` and `start`; and its `step` on arrays, with so much `noise`."""

    keys: dict[str, Any]
    goal: dict[str, float]
    start: list[float]
    step: Callable[..., Any] | None = None
    noise: int = 0

    def moved(self, states: Array, actions: Array, rng: np.random.Generator) -> Array:
        """The simulated robot's `states` (d, …) after `actions` (m, …), with noise from `rng`."""
        values = {name: one.value for name, one in self.keys["model"].parameters.items()}
        noise = rng.normal(size=(self.noise, *states.shape[1:]))
        actions = array_models.prepared(self.step, np, actions)
        return np.array(self.step(np, states, actions, noise, **values))


ROBOTS = {
    "unicycle": Robot(
        {
            **_ON_THE_GROUND,
            "state": ["x", "y", "heading", "speed"],
            "controls": {"drive": [-0.5, 1.5], "steer": [-2, 2]},
            "period": models.UNICYCLE_PERIOD,
            "model": models.unicycle,
        },
        {"x": 4, "y": 3},
        [1, -1, -0.5, 0],
        array_models.unicycle,
        2,
    ),
    "bicycle": Robot(
        {
            **_ON_THE_GROUND,
            "state": ["x", "y", "heading", "forward", "sideways", "turn"],
            "controls": {"throttle": [-4, 4], "steer": [-0.4, 0.4]},
            "period": models.FAST_PERIOD,
            "model": models.bicycle,
        },
        {"x": 6, "y": 4},
        [1, -1, -0.5, 1, 0, 0],
        array_models.bicycle,
        3,
    ),
    "quadrotor": Robot(
        {
            "state": ["x", "y", "z", "roll", "pitch", "yaw", "vx", "vy", "vz", "p", "q", "r"],
            "angles": ["roll", "pitch", "yaw"],
            "configuration": ["x", "y", "z"],
            "controls": {"thrust": [4, 16], "ap": [-5, 5], "aq": [-5, 5], "ar": [-2, 2]},
            "stop": {"thrust": models.GRAVITY},
            "period": models.FAST_PERIOD,
            "model": models.quadrotor,
        },
        {"x": 1, "y": -0.5, "z": 1.5},
        [0, 0, 1, 0, 0, 0.3, 0, 0, 0, 0, 0, 0],
        array_models.quadrotor,
        4,
    ),
    "learned": Robot(
        {
            **_ON_THE_GROUND,
            "state": ["x", "y", "heading", "speed", "turn"],
            "controls": {"drive": [0, 1], "steer": [-1.5, 1.5]},
            "period": 0.1,
        },
        {"x": 4, "y": 3},
        [1, -1, -0.5, 0, 0],
    ),
}
_POSTS = [[1.9, -0.2], [3.1, 0.4], [2.2, 1.4], [3.9, 1.5], [1.0, 0.8], [2.9, 2.6]]
ROBOTS["obstacles"] = ROBOTS["unicycle"]._replace(
    keys=ROBOTS["unicycle"].keys
    | {"position": ["x", "y"], "obstacles": [{"sphere": [*post, 0.25]} for post in _POSTS]}
)


class Moment(NamedTuple):
    """A `state`, the `previous` plan, and the `past` (K, d + m) that our plan from there had."""

    state: Array
    previous: Plan
    past: Array | None


@dataclass(frozen=True, eq=False)
class Case:
    """A `robot`, its `task`, our `planner` for it at one `size`, and the `moments` to plan at."""

    robot: Robot
    task: Task
    size: Size
    planner: Planner
    moments: list[Moment]

    @classmethod
    def make(cls, robot: Robot, size: Size, moments: int, rng: np.random.Generator) -> "Case":
        """Fit the `robot`, and steer it at this `size` for so many `moments`, with `rng`."""
        regions = {"particles": size.particles, "k": min(4, size.particles)}
        costs = {"goal": robot.goal, "effort": EFFORT, "smoothness": SMOOTHNESS}
        action = list(robot.keys["controls"])
        task = load_task({"action": action, "regions": regions, "costs": costs, **robot.keys})
        predictor = fit_regions(
            task.system, simulated_log(robot, task, rng), rng, steps=CALIBRATED_STEPS
        )
        settings = PlannerSettings(
            samples=size.samples, horizon=size.steps, temperature=_TEMPERATURE
        )
        planner = Planner(predictor, task.mission().problem, settings)
        state, plan, seen = np.array(robot.start, float), None, []
        for _ in range(_LEAD + moments):
            previous, plan = plan, planner.plan(state, rng, plan)
            seen.append(Moment(state, previous, plan.past))
            state = plan.path[1] + rng.normal(0, 1e-3, len(state))
        return cls(robot, task, size, planner, seen[_LEAD:])

    def costs(self, moment: Moment, actions: Array) -> Array:
        """Our costs (n,) of `actions` (T, m, n) at a `moment`."""
        objective = self.planner.objective(moment.state, moment.previous.action, past=moment.past)
        controls = np.ascontiguousarray(actions, np.float32)
        return objective.evaluate(controls, np.random.default_rng(0)).totals


def simulated_log(robot: Robot, task: Task, rng: np.random.Generator) -> Log:
    """Short runs of a `robot`, under actions of its `task` from `rng`.

    For the learned model, it is one run of a rover that lags and skids.
    """
    if robot.step is None:
        return drive(6000, rng, dead_time=0.2, turn_gain=0.7)
    runs, steps, hold = 120, 60, 6
    lower, upper = np.array(list(task.spec.controls.values())).T[..., None]
    actions = rng.uniform(lower, upper, (steps // hold, len(lower), runs)).repeat(hold, axis=0)
    spread = (
        rng.normal(size=(len(robot.start), runs)) * np.where(task.spec.is_angle, 0.2, 1)[:, None]
    )
    states = [np.array(robot.start)[:, None] + spread]
    for action in actions:
        states.append(robot.moved(states[-1], action, rng))
    paths = wrap(np.transpose(states, (2, 0, 1)), task.spec.is_angle)
    return Log.from_episodes(zip(paths, actions.transpose(2, 0, 1), strict=True))
