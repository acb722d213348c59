"""Compiled stand-ins for slow models: their speed, their regions, and what those do for a plan.

speed: a whole plan for the MuJoCo arm, with its hazard, and for the puck beside pytorch_mppi.
    Set NUMBA_CPU_NAME=haswell and NUMBA_CPU_FEATURES=+avx2,+fma to hold numba to AVX2.
widths: coverage and size on held-out logs, for each model, its stand-in and the learned model.
steering: the arm wipes past the cup in closed loop, with its regions and with lesser ones.
"""

import argparse
import time
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from benchmarks._common import mean_interval, parser, run_parts
from benchmarks._slow_robots import ROBOTS
from benchmarks._timing import side_by_side
from capture_ros.arrays import Array
from capture_ros.conformal import Proportion
from capture_ros.files.logs import Log
from capture_ros.planning import Plan, Planner, PlannerSettings
from capture_ros.regions import RegionPredictor, fit_regions
from capture_ros.regions.distilling.report import rollout_seconds
from capture_ros.regions.learning.model import LearnedModel
from capture_ros.regions.volume import volumes
from capture_ros.regions.windows import Windows
from capture_ros.tasks import Task

_LOGGED = 12_000  # steps to fit on, and as many to check on
_CHECKED = 2000  # windows
_START = np.array([-0.6, -0.3, 1.525, 0, 0, 0])
_MAX_STEPS = 100


@cache
def _robot(name: str, seed: int) -> tuple[Task, Log, Log]:
    task, logger = ROBOTS[name]()
    return task, logger(_LOGGED, seed), logger(_LOGGED, seed + 1)


@cache
def _fitted(name: str, seed: int, model: str) -> tuple[RegionPredictor, float]:
    """The regions of the "own" `model`, a "stand-in" or the "learned" one; and its seconds."""
    task, log, _ = _robot(name, seed)
    system = task.system
    if model == "learned":
        system = replace(system, model=LearnedModel(system.spec, system.space))
    steps = max(system.spec.regions.steps, 3)
    began = time.perf_counter()
    predictor = fit_regions(system, log, seed, steps=steps, distil=model == "stand-in")
    return predictor, time.perf_counter() - began


def _wipe(task: Task, planner: Planner, seed: list[int]) -> tuple[Array, list[Plan], bool]:
    """The arm's states from `_START`, the plan from each but the last, and whether it arrived."""
    mission = task.mission()
    plant = task.plant()
    plant.reset(np.random.default_rng([*seed, 0]))
    plant.state = _START
    rng = np.random.default_rng([*seed, 1])
    states, plans = [_START], []
    while len(plans) < _MAX_STEPS and not mission.arrived(states[-1]):
        plans.append(planner.plan(states[-1], rng, plans[-1] if plans else None))
        states.append(plant.step(plans[-1].action))
    return np.array(states), plans, mission.arrived(states[-1])


def speed(options: argparse.Namespace) -> list[dict[str, Any]]:
    """Milliseconds for a plan, from the states of closed-loop runs."""
    from benchmarks._puck_planners import puck_planners

    task, log, _ = _robot("arm", options.seed)
    settings = PlannerSettings(samples=512, horizon=20)
    planner = Planner(_fitted("arm", options.seed, "stand-in")[0], task.mission().problem, settings)
    runs = [_wipe(task, planner, [options.seed, run]) for run in range(8)]
    moments = [pair for states, plans, _ in runs for pair in zip(states[1:], plans, strict=True)]
    rng = np.random.default_rng(options.seed)
    arm = {"arm, 512 x 20 x 16: stand-in": lambda one: planner.plan(one[0], rng, one[1])}
    times = side_by_side(arm, moments)
    times["arm: MuJoCo's rollouts alone, scaled up"] = 1e3 * rollout_seconds(task.system, log), None
    puck = puck_planners(200, rng, distil=True)
    times |= side_by_side({f"puck, 768 x 22 x 8: {name}": puck[name] for name in puck}, range(200))
    return [{"plan": name, "median ms": one[0], "p99 ms": one[1]} for name, one in times.items()]


def _measured(predictor: RegionPredictor, windows: Windows) -> dict[str, Any]:
    """Sizes at the first step and the last, coverage at the last, and where the particles are."""
    rng = np.random.default_rng(0)
    predictor = predictor.with_history
    windows = replace(windows, memory=predictor.memory)
    system = predictor.system
    batch = predictor.regions_from(predictor.forecast(windows.inputs, rng))
    inside, kinds = (one[-1] for one in batch.contains(windows.outcomes[:, system.axes]))
    is_bounded = np.isfinite(batch.thresholds[-1, kinds, np.arange(len(kinds))])
    coverage = {}
    for index, name in enumerate(system.space.kinds):
        if (chosen := is_bounded & (kinds == index)).any():
            coverage[name] = Proportion(int(inside[chosen].sum()), int(chosen.sum()))
    sizes = []
    for step in (0, windows.steps - 1):
        lower, upper = batch.bounds(step)
        own = np.vstack([(upper - lower).T, volumes(batch, step, rng) ** (1 / len(system.axes))])
        sizes.append(np.where(np.isfinite(batch.thresholds[step]).all(axis=0), own, np.nan))
    clouds = np.moveaxis(batch.forecast.particles[:, system.axes, :, ::8], 1, -1)
    located = system.space.locate(clouds.reshape(-1, len(system.axes)))
    return {
        "sizes": np.array(sizes),
        "coverage": ", ".join(
            f"{name} {one.share:.1%} of {one.count}" for name, one in coverage.items()
        ),
        "unbounded": float(1 - is_bounded.mean()),
        "infeasible particles": float((located.kinds < 0).mean()),
    }


def widths(options: argparse.Namespace) -> list[dict[str, Any]]:
    """Each size is a mean over the windows that both bound, as a multiple of the model's own.

    "widest" is the worst side of the bounding box, and "size" is the c-th root of the volume.
    """
    rows = []
    for name in options.robots:
        _, log, fresh = _robot(name, options.seed)
        own = None
        history = _fitted(name, options.seed, "learned")[0].with_history.system.model.history
        for model in ("own", "stand-in", "learned"):
            predictor, seconds = _fitted(name, options.seed, model)
            windows = Windows.of(fresh, predictor.calibration.steps)
            windows = windows.take(
                (windows.lengths == windows.steps) & (windows.earlier >= history)
            )
            measured = _measured(predictor, windows.sample(_CHECKED, np.random.default_rng(0)))
            sizes = measured.pop("sizes")
            own = sizes if own is None else own
            both = np.isfinite(own + sizes)
            ratios = np.where(both, sizes, 0).sum(axis=2) / np.where(both, own, 0).sum(axis=2)
            row = {"robot": name, "model": model, "fit s": round(seconds)}
            if model != "learned":
                row["rollouts ms"] = 1e3 * rollout_seconds(predictor.system, log)
            first, last = ([f"{one[:-1].max():.2f}", f"{one[-1]:.2f}"] for one in ratios)
            row.setdefault("rollouts ms", None)
            row |= {
                "widest: 1, H ahead": f"{first[0]}, {last[0]}",
                "size": f"{first[1]}, {last[1]}",
            }
            rows.append(row | measured)
    return rows


def steering(options: argparse.Namespace) -> list[dict[str, Any]]:
    """Every contender has the same stand-in's mean, and meets the same seeds."""
    task, _, _ = _robot("arm", options.seed)
    regions = _fitted("arm", options.seed, "stand-in")[0]
    *centre, radius = task.spec.obstacles[0].sphere
    contenders = {
        "regions at 99%": (0.01, 1.0),
        "regions at 90%": (0.1, 1.0),
        "regions at 90%, risk weight 0": (0.1, 0.0),
        "regions at 1%, risk weight 0": (0.99, 0.0),
    }
    rows = []
    for name, (alpha, weight) in contenders.items():
        settings = PlannerSettings(weights={"capture": weight})
        planner = Planner(regions.at_alpha(alpha), task.mission().problem, settings)
        runs = [_wipe(task, planner, [options.seed, run]) for run in range(options.episodes)]
        gaps = [np.linalg.norm(run[0][:, :3] - centre, axis=1).min() - radius for run in runs]
        poses = np.vstack([states[:, :3] for states, _, _ in runs])
        closest, interval = mean_interval(gaps)
        rows.append(
            {
                "planner": name,
                "episodes": len(runs),
                "arrived": sum(arrived for _, _, arrived in runs),
                "hit the cup": sum(int(gap < 0) for gap in gaps),
                "closest rad": closest,
                "95% interval": interval,
                "seconds": float(np.mean([len(run[1]) for run in runs])) * task.spec.period,
                "in contact": float((task.space.locate(poses).kinds > 0).mean()),
            }
        )
    return rows


if __name__ == "__main__":
    line = parser(__doc__)
    usual = ["puck", "arm", "car", "pendulum", "ring"]
    line.add_argument("--robots", nargs="+", choices=ROBOTS, default=usual, help="for widths")
    line.add_argument("--episodes", type=int, default=100, help="for steering")
    run_parts(line, [speed, widths, steering])
