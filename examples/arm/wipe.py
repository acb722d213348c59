"""Wipe the table from right to left, past the cup: python wipe.py FITTED."""

import sys
import time
from pathlib import Path

import numpy as np

from capture_ros.planning import Planner
from capture_ros.regions import load_regions
from capture_ros.tasks import load_task

task, rng = load_task(Path(__file__).with_name("task.yaml")), np.random.default_rng(0)
mission = task.mission()
planner = Planner(load_regions(sys.argv[1], task.system), mission.problem)
robot, plan, seconds, poses = task.plant(), None, [], []
robot.reset(rng)
robot.state = np.array([-0.6, -0.3, 1.525, 0, 0, 0])  # with the pad on the table
while len(poses) < 100 and not mission.arrived(robot.state):
    began = time.perf_counter()
    plan = planner.plan(robot.state, rng, plan)
    seconds.append(time.perf_counter() - began)
    poses.append(robot.step(plan.action)[:3])

*centre, radius = task.spec.obstacles[0].sphere
closest = np.linalg.norm(np.subtract(poses, centre), axis=1).min() - radius
print(f"{mission.remaining(robot.state):.2f} rad from the goal, after {len(poses)} steps")
print(f"{closest:.2f} rad from the cup at the closest; {1e3 * np.median(seconds):.1f} ms a plan")
