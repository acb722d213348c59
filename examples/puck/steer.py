"""Steer the puck with the planner: python steer.py FITTED. The task file names `distance`."""

import sys
from pathlib import Path

import numpy as np

from capture_ros.planning import Planner, PlannerSettings, Rollouts
from capture_ros.regions import load_regions
from capture_ros.tasks import load_task

GOAL = np.array([0.7, 0.3])


def distance(rollouts: Rollouts) -> np.ndarray:
    """A cost for each rollout: how far its mean path is from the goal."""
    return np.linalg.norm(rollouts.forecast.path[1:, :2] - GOAL[:, None], axis=1).mean(axis=0)


if __name__ == "__main__":
    task, rng = load_task(Path(__file__).with_name("task.yaml")), np.random.default_rng(0)
    settings = PlannerSettings(samples=128, temperature=0.005)
    planner = Planner(load_regions(sys.argv[1], task.system), task.mission().problem, settings)
    robot, plan = task.plant(), None
    state = robot.reset(rng)
    for _ in range(80):
        plan = planner.plan(state, rng, plan)
        state = robot.step(plan.action)
    print(f"{np.linalg.norm(state[:2] - GOAL):.2f} m from the goal")
