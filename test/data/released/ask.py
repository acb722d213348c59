"""What the stored files are asked. Run by the release, it prints answer.json."""

import hashlib
import json
from pathlib import Path

import numpy as np

from capture_ros.bands import Checker, load_bands
from capture_ros.files.log_files import read_logs
from capture_ros.regions import check_coverage, load_regions
from capture_ros.roa import load_verifier
from capture_ros.tasks import load_task

ROBOTS = Path(__file__).parent / "robots"
WITH_REGIONS = ("labyrinth", "peg")
WITH_VERIFIER = ("pendulum", "cartpole", "planar_quadrotor", "spatial_quadrotor", "quadrotor")
WITH_BANDS = ("lqr_quadrotor", "quadrotor")


def fitted(robot, kind):
    """The release's file: the copy here, or else the one that is still shipped."""
    copy = ROBOTS / robot / f"{kind}.npz"
    return copy if copy.exists() else load_task(robot).fitted(kind, "shipped")


def digest(robot, kind):
    return hashlib.sha256(fitted(robot, kind).read_bytes()).hexdigest()


def queries(robot):
    return np.genfromtxt(ROBOTS / robot / "queries.csv", delimiter=",", names=True)


def columns(table, names):
    return np.column_stack([table[name] for name in names])


def log(robot, task):
    rows = read_logs([ROBOTS / robot / "log.csv"], task.spec)
    return {
        "rows": np.bincount(rows.runs).tolist(),
        "states": np.abs(rows.states).sum(axis=0).tolist(),
        "actions": np.abs(rows.actions).sum(axis=0).tolist(),
    }


def regions(robot, task):
    predictor = load_regions(fitted(robot, "regions"), task.system)
    table = queries(robot)
    states = columns(table, task.spec.state)
    actions = columns(table, task.spec.action)
    outcomes = columns(table, [f"next_{name}" for name in task.spec.configuration])
    moved = np.roll(outcomes, 1, axis=0)
    answers = {"bounds": [], "thresholds": [], "inside": [], "bounds_2_ahead": []}
    for state, action, outcome, other in zip(states, actions, outcomes, moved, strict=True):
        region = predictor.region(state, action, np.random.default_rng(0))
        answers["bounds"].append(np.array(region.bounds()).tolist())
        answers["thresholds"].append(region.thresholds.tolist())
        answers["inside"].append(region.contains([outcome, other]).tolist())
        later = predictor.region(state, [action, action], np.random.default_rng(0))
        answers["bounds_2_ahead"].append(np.array(later.bounds()).tolist())
    informed = predictor.predict(states, actions, np.random.default_rng(0), previous=actions)
    answers["bounds_with_previous"] = np.array(informed.bounds(0)).tolist()
    held_out = read_logs([ROBOTS / robot / "log.csv"], task.spec)
    answers["coverage"] = check_coverage(predictor, held_out, np.random.default_rng(0)).as_json()
    return answers


def roa(robot, task):
    verifier = load_verifier(fitted(robot, "roa"), task.black_box)
    answer = verifier.query(columns(queries(robot), task.spec.state)).columns()
    return {name: answer[name].tolist() for name in ("label", "p_succ", "p_fail", "set", "reason")}


def _sides(check):
    """The band's position now and then, until it is unsafe. Past a failure it is now unbounded."""
    rows = np.flatnonzero(~(check.band.times > check.time))[::50]
    return np.ravel([check.band.lower[rows, :3], check.band.upper[rows, :3]]).tolist()


def bands(robot, task):
    checker = Checker(load_bands(fitted(robot, "bands"), task.black_box))
    states = columns(queries(robot), task.spec.state)
    checks = [checker.check(state) for state in states]
    up = 2.0 * (np.array(task.spec.state) == "z")
    raised = [checker.check(state + up, setpoint=[0, 0, 2]) for state in states]
    return {
        "verdict": [check.verdict.value for check in checks],
        "reason": [check.reason for check in checks],
        "time": [check.time for check in checks],
        "verdict_2_m_up": [check.verdict.value for check in raised],
        "sides": [_sides(check) for check in raised],
    }


if __name__ == "__main__":
    asked = {log: WITH_REGIONS, regions: WITH_REGIONS, roa: WITH_VERIFIER, bands: WITH_BANDS}
    lines = []
    for question, robots in asked.items():
        kind = question.__name__
        for robot in robots:
            answers = question(robot, load_task(robot))
            if question is not log:
                answers["digest"] = digest(robot, kind)
            lines.append(f'"{robot} {kind}": {json.dumps(answers)}')
    print("{\n" + ",\n".join(lines) + "\n}")
