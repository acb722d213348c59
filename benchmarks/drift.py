"""Falls, alarms and coverage when the labyrinth changes part-way; and alarms when it does not.

frozen:   keeps its model and regions
adapting: widens, refits and recalibrates, as the demo does
refitted: meets the changed robot from the start, with a fit to a log of that
"""

from argparse import Namespace
from typing import Any, NamedTuple

import numpy as np

from benchmarks._common import demo_settings, mean_interval, parser, report
from benchmarks._study.contenders import calibrate, fitted
from capture_ros.conformal import Proportion
from capture_ros.demo.loop import run_loop
from capture_ros.parallel import in_parallel
from capture_ros.regions import RegionPredictor
from capture_ros.runtime import Observation
from capture_ros.tasks import Outcome

_CHANGE, _SETTLED, _QUIET = 50, 80, 2000  # steps: before it, before coverage counts, with none
_PLANNERS = ("frozen", "adapting", "refitted")


class Run(NamedTuple):
    """Whether each step was `covered`, the steps of its `alarms`, and its last `outcome`."""

    covered: list[bool]
    alarms: list[int]
    outcome: Outcome


def _run(condition: str, steps: int, overrides: dict[str, Any]) -> Run:
    """One episode; or so many `steps`, if that is not 0. The regions are of that `condition`."""
    settings = demo_settings("labyrinth", episodes=int(not steps), **overrides)
    task = settings.plant.load_task()
    predictor = RegionPredictor(task.system, *fitted(condition, "capture").calibrations)
    seen: list[Observation] = []
    recording = run_loop(task, predictor, settings, seen.append, lambda: 0 < steps <= len(seen))
    return Run([one.covered for one in recording.verdicts], recording.alarms, seen[-1].outcome)


def runs(options: Namespace, count: int, condition: str, steps: int, **overrides: Any) -> list[Run]:
    """Each has a seed and a monitor of its own."""
    calibrate([condition], ["capture"])
    overrides["maze"] = options.maze
    seeds = range(options.seed, options.seed + count)
    jobs = [(condition, steps, {**overrides, "seed": seed}) for seed in seeds]
    return in_parallel(_run, jobs, overrides.get("drift", "no change"))


def _pooled(parts: list[list[bool]]) -> str:
    return str(Proportion(sum(map(sum, parts)), sum(map(len, parts))))


def changed(options: Namespace, drift: str, planner: str) -> dict[str, Any]:
    """The row of one `planner` under a `drift`. All have the same seeds."""
    is_refitted = planner == "refitted"
    own = runs(
        options,
        options.runs,
        drift if is_refitted else "nominal",
        0,
        drift=drift,
        drift_step=0 if is_refitted else _CHANGE,
        adapt=planner != "frozen",
    )
    delays = [run.alarms[0] - _CHANGE for run in own if run.alarms]
    falls = [len(run.covered) for run in own if run.outcome == Outcome.FAILURE]
    period = demo_settings("labyrinth").plant.load_task().spec.period
    solved = [period * len(run.covered) for run in own if run.outcome == Outcome.SUCCESS]
    return {
        "drift": drift,
        "planner": planner,
        "falls": str(Proportion(len(falls), len(own))),
        "of_those_by_step_50": sum(step <= _CHANGE for step in falls),
        "timeouts": len(own) - len(falls) - len(solved),
        "seconds": mean_interval(solved)[0],
        "alarmed": len(delays),
        "steps_to_alarm_quartiles": np.percentile(delays, [25, 50, 75]).tolist()
        if delays
        else None,
        "coverage_from_step_80": _pooled([run.covered[_SETTLED:] for run in own]),
    }


if __name__ == "__main__":
    line = parser(__doc__)
    line.add_argument("--maze", default="medium")
    line.add_argument(
        "--drifts", nargs="*", default=["delay", "disturbance", "friction,delay", "friction"]
    )
    line.add_argument("--planners", nargs="+", choices=_PLANNERS, default=_PLANNERS)
    line.add_argument("--runs", type=int, default=100, help="for each row")
    line.add_argument("--quiet-runs", type=int, default=30, help="of 2,000 steps with no change")
    options = line.parse_args()
    rows = [changed(options, drift, one) for drift in options.drifts for one in options.planners]
    result = {"rows": rows, "seed": options.seed}
    if options.quiet_runs:
        quiet = runs(options, options.quiet_runs, "nominal", _QUIET)
        result["false_alarms"] = str(Proportion(sum(bool(run.alarms) for run in quiet), len(quiet)))
        result["quiet_coverage"] = _pooled([run.covered for run in quiet])
    report(result, options.json)
