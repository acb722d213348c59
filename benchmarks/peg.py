"""The planner under its ceiling on force, and scripted insertions, on the same starts.

An insertion is gentle if no step's peak force is over the ceiling. With --tune, each script is
tuned on other seeds, for the fewest steps with 49 gentle insertions in 50.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from benchmarks._common import demo_settings, mean_interval, parser, report
from benchmarks._episodes import record
from benchmarks._script_tuning import optimised
from benchmarks._scripted import TUNED, untuned
from capture_ros.conformal import Proportion
from capture_ros.demo.recording import Episode
from capture_ros.demo.region_recording import RegionRecording
from capture_ros.parallel import in_parallel
from capture_ros.planning.methods import METHODS
from capture_ros.regions import check_upper_bounds
from capture_ros.robots.peg.parts import FORCE
from capture_ros.runtime import run_episode
from capture_ros.sim.robot import SimulatedRobot
from capture_ros.tasks import Outcome, load_task
from capture_ros.tasks.first_use import calibrated

_TASK = load_task("peg")
_LIMIT = _TASK.spec.ceilings["force"].at
_TUNING_SEED, _TUNING_EPISODES = 7, 50
_PRICES = (300, 800, 2000)  # steps that an episode over the limit costs


def _peak(run: Episode) -> float:
    return float(np.array(run.states)[:, FORCE].max())


def _is_gentle(run: Episode) -> bool:
    return run.outcome == Outcome.SUCCESS and _peak(run) <= _LIMIT


def run_script(
    script: Callable[[np.ndarray], np.ndarray], seed: int, episodes: int, misses: float = np.inf
) -> list[Episode]:
    """The demo's starts and disturbances for a `seed`, until so many `misses` were not gentle."""
    robot = SimulatedRobot(_TASK, seed)
    recording = RegionRecording(_TASK)
    for episode in range(episodes):
        robot.reset(episode)
        recording.add_state(robot.observe())
        run_episode(robot, lambda now: script(now.state), recording.add_state)
        if sum(not _is_gentle(run) for run in recording.episodes) >= misses:
            break
    return recording.episodes


def figures(runs: list[Episode]) -> dict[str, Any]:
    """Counts, and each episode's steps and peak force, with 95% intervals."""
    gentle = Proportion(sum(map(_is_gentle, runs)), len(runs))
    result: dict[str, Any] = {
        "episodes": len(runs),
        "inserted": sum(run.outcome == Outcome.SUCCESS for run in runs),
        "gentle": sum(map(_is_gentle, runs)),
        "gentle_interval": gentle.interval(),
    }
    peaks = [*map(_peak, runs)]
    for name, values in (("steps", [len(run.actions) for run in runs]), ("peak_force", peaks)):
        result[name], result[f"{name}_interval"] = mean_interval(values)
    return {**result, "highest_force": max(peaks)}


def _tuned(name: str) -> list[dict[str, Any]]:
    """A script at each price. Its trial on the plant ends at its second miss."""
    regions = calibrated(_TASK, "capture")
    rng = np.random.default_rng(_TUNING_SEED)
    plant = _TASK.plant()
    starts = np.transpose([plant.reset(rng) for _ in range(100)])
    script, rows = type(TUNED[name])(), []
    for price in _PRICES:
        script = optimised(script, regions, starts, price, rng)
        runs = run_script(script, _TUNING_SEED, _TUNING_EPISODES, misses=2)
        rows.append({"script": repr(script), "price": price, **figures(runs)})
    return rows


def compare(methods: list[str], seed: int, episodes: int) -> dict[str, Any]:
    """Each of the planner's `methods`, the first of them with no ceiling too, and the scripts."""
    runs, bounds = {}, []
    for method in methods:
        recording = record(demo_settings("peg", method=method, seed=seed), episodes)
        runs[method] = recording.episodes
        found = check_upper_bounds(calibrated(_TASK, method), recording.log())["force"].as_json()
        bounds.append({"method": method, "region_coverage": recording.covered().share, **found})
    settings = demo_settings("peg", method=methods[0], seed=seed)
    weights = {**settings.planner.weights, "ceiling": 0.0, "force": 8.0}
    settings = replace(settings, planner=settings.planner.model_copy(update={"weights": weights}))
    runs["model's force only"] = record(settings, episodes).episodes
    scripts = {"clip(-2 * pose)": untuned, **TUNED}
    jobs = [(script, seed, episodes) for script in scripts.values()]
    runs |= zip(scripts, in_parallel(run_script, jobs, "scripts"), strict=True)
    return {"rows": [{"method": name, **figures(runs[name])} for name in runs], "bounds": bounds}


if __name__ == "__main__":
    line = parser(__doc__)
    line.add_argument("--episodes", type=int, default=50)
    line.add_argument("--methods", nargs="+", choices=METHODS, default=["capture"])
    line.add_argument("--tune", nargs="*", choices=TUNED, help="these scripts, or all")
    options = line.parse_args()
    if options.tune is None:
        result = compare(options.methods, options.seed, options.episodes)
        report({**result, "seed": options.seed}, options.json)
    else:
        calibrated(_TASK, "capture")
        tables = in_parallel(_tuned, [(name,) for name in options.tune or TUNED], "tuning")
        report({"rows": [row for table in tables for row in table]}, options.json)
