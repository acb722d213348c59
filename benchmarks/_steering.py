"""A planner's episode, with a random generator that the caller chooses."""

from collections.abc import Callable

import numpy as np

from capture_ros.arrays import Array
from capture_ros.planning import Plan, Planner
from capture_ros.runtime import Observation, run_episode
from capture_ros.sim import SimulatedRobot
from capture_ros.tasks import Outcome


def steer(
    planner: Planner,
    robot: SimulatedRobot,
    rng: np.random.Generator,
    is_over: Callable[[list[Array]], bool],
    check: Callable[[Observation, Plan], Array] | None = None,
) -> tuple[Outcome, list[Array], list[Plan]]:
    """Steer a `robot` that has been reset, until its episode ends or `is_over(states)`.

    A `check` gives the action to take in place of each plan's.

    Returns:
        How it ended, the T + 1 true states, and the T plans that `planner` drew from `rng`.
    """
    states = [robot.true_state]
    plans: list[Plan] = []

    def control(now: Observation) -> Array:
        plans.append(planner.plan(now.state, rng, plans[-1] if plans else None, now.applied))
        return check(now, plans[-1]) if check else plans[-1].action

    def watch(now: Observation) -> None:
        states.append(robot.true_state)

    return run_episode(robot, control, watch, lambda: is_over(states)), states, plans
