"""Several iterations of MPPI from one state, for a plan that has no earlier one to start from."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.planning.planner import Plan, Planner


def refined_plan(
    planner: Planner, state: ArrayLike, rng: np.random.Generator, iterations: int
) -> Plan:
    """The `planner`'s plan from a `state` (d,) after so many `iterations`, which draw from `rng`.

    Each samples around the one before. The robot is taken to have held that state, at rest.
    """
    rest = planner.problem.controls.rest
    plan = planner.plan(state, rng, applied=rest)
    for _ in range(iterations - 1):
        # The planner drops the first step of the plan before, so give it one that goes nowhere.
        earlier = replace(
            plan,
            controls=np.vstack([plan.controls[:1], plan.controls[:-1]]),
            path=np.vstack([plan.path[:1], plan.path[:-1]]),
            stall_time=0.0,
        )
        plan = planner.plan(state, rng, earlier, rest)
    return plan
