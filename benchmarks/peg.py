"""Every method and a scripted insertion, on the same starts.

With --tune, each gets the same number of trials on other seeds, and the best settings are printed.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from benchmarks._common import demo_settings, mean_interval, parser, report
from benchmarks._episodes import record, row
from benchmarks._scripted import Script, run_script
from capture_ros.demo.region_recording import RegionRecording
from capture_ros.parallel import in_parallel
from capture_ros.planning.methods import METHODS
from capture_ros.robots.peg.parts import FORCE
from capture_ros.tasks import Outcome

_TUNING_SEED, _TUNING_EPISODES, _TRIALS = 7, 20, 6
_WEIGHTS = np.geomspace(0.1, 30, _TRIALS).round(2).tolist()


def figures(recording: RegionRecording) -> dict[str, Any]:
    """Successes, then steps and peak force for each episode, with 95% intervals of their means."""
    steps = [len(run.actions) for run in recording.episodes]
    peaks = [np.array(run.states)[:, FORCE].max() for run in recording.episodes]
    result = {key: value for key, value in row(recording).items() if key != "seconds_to_goal"}
    for name, values in (("steps", steps), ("peak_force", peaks)):
        result[name], result[f"{name}_interval"] = mean_interval(values)
    return {**result, "highest_force": float(max(peaks))}


def badness(recording: RegionRecording) -> float:
    """What tuning minimises: steps, half a step for each newton of peak force, and time-outs."""
    timeouts = np.mean([run.outcome != Outcome.SUCCESS for run in recording.episodes])
    measured = figures(recording)
    return measured["steps"] + measured["peak_force"] / 2 + 75 * timeouts


def _script_badness(script: Script) -> float:
    return badness(run_script(script, _TUNING_SEED, _TUNING_EPISODES))


def tune() -> list[dict[str, Any]]:
    """Each method's own weight on a grid. The script gets as many trials as all five together."""
    rows, rng = [], np.random.default_rng(0)
    for method in METHODS:
        base, scores = demo_settings("peg", method=method, seed=_TUNING_SEED), []
        for weight in _WEIGHTS:
            weights = {"weights": {**base.planner.weights, method: weight}}
            settings = replace(base, planner=base.planner.model_copy(update=weights))
            scores.append(badness(record(settings, _TUNING_EPISODES)))
        rows.append({"method": method, "best": _WEIGHTS[np.argmin(scores)], "badness": min(scores)})
    best = Script()
    for _ in METHODS:
        changes = rng.lognormal(0, 0.35, (_TRIALS - 1, len(best)))
        scripts = [best, *(Script(*np.round(best * change, 4).tolist()) for change in changes)]
        scores = in_parallel(_script_badness, [(script,) for script in scripts], "scripted")
        best = scripts[np.argmin(scores)]
    return [*rows, {"method": "scripted", "best": best._asdict(), "badness": min(scores)}]


if __name__ == "__main__":
    line = parser(__doc__)
    line.add_argument("--episodes", type=int, default=50)
    line.add_argument("--tune", action="store_true")
    options = line.parse_args()
    if options.tune:
        report({"rows": tune()}, options.json)
    else:
        runs = {
            method: record(demo_settings("peg", method=method, seed=options.seed), options.episodes)
            for method in METHODS
        }
        runs["scripted"] = run_script(Script(), options.seed, options.episodes)
        rows = [{"method": method, **figures(run)} for method, run in runs.items()]
        report({"rows": rows, "seed": options.seed}, options.json)
