"""Alarms, recovery and falls when the labyrinth changes part-way; and alarms when it does not."""

from typing import Any, NamedTuple

import numpy as np

from benchmarks._common import demo_settings, parser, report
from capture_ros.conformal import Proportion
from capture_ros.demo.loop import run_loop
from capture_ros.parallel import in_parallel
from capture_ros.runtime import Observation
from capture_ros.tasks import Outcome
from capture_ros.tasks.first_use import calibrated

_CHANGE, _AFTER, _QUIET = 50, 300, 2000  # steps: before it, after its alarm, and with none
_PATIENCE = 300  # steps for which a run waits for an alarm, so a later one has no recovery


class Run(NamedTuple):
    """Whether each step was `covered`, the steps of its `alarms`, and its first `outcome`."""

    covered: list[int]
    alarms: list[int]
    outcome: Outcome


def _run(steps: int, overrides: dict[str, Any]) -> Run:
    """At least so many steps, and one whole episode."""
    settings, seen = demo_settings("labyrinth", drift_step=_CHANGE, **overrides), []
    task, ended = settings.plant.load_task(), []

    def watch(now: Observation) -> None:
        seen.append(now.stamp)
        ended.extend([now.outcome] * (now.outcome != Outcome.RUNNING))

    recording = run_loop(
        task,
        calibrated(task, "capture"),
        settings,
        watch,
        lambda: len(seen) >= steps and bool(ended),
    )
    return Run([verdict.covered for verdict in recording.verdicts], recording.alarms, ended[0])


def runs(options: Any, count: int, steps: int, **overrides: Any) -> list[Run]:
    """Each has a seed and a monitor of its own."""
    overrides["maze"] = options.maze
    calibrated(demo_settings("labyrinth", **overrides).plant.load_task(), "capture")
    jobs = [(steps, {**overrides, "seed": options.seed + index}) for index in range(count)]
    return in_parallel(_run, jobs, overrides.get("drift", "no change"))


def _pooled(parts: list[list[int]]) -> str:
    return str(Proportion(sum(map(sum, parts)), sum(map(len, parts))))


def changed(options: Any, drift: str, count: int) -> list[dict[str, Any]]:
    """A row for the frozen planner, and one for the adapting one, on the same seeds."""
    rows = []
    for adapt in (False, True):
        steps = _CHANGE + _PATIENCE + _AFTER * adapt
        own = runs(options, count, steps, drift=drift, adapt=adapt)
        firsts = [min([*run.alarms, np.inf]) for run in own]
        timely = [
            (run, at) for run, at in zip(own, firsts, strict=True) if at <= _CHANGE + _PATIENCE
        ]
        delays = np.percentile(firsts, [25, 50, 75], method="nearest") - _CHANGE
        outcomes = [run.outcome for run in own]
        rows.append(
            {
                "drift": drift,
                "planner": "adapting" if adapt else "frozen",
                "runs": count,
                "alarms_in_300": len(timely),
                "steps_to_alarm_quartiles": [
                    float(one) if one < np.inf else None for one in delays
                ],
                "coverage_300_after_change": _pooled(
                    [run.covered[_CHANGE:][:_PATIENCE] for run in own]
                ),
                "coverage_300_after_alarm": _pooled(
                    [run.covered[at:][:_AFTER] for run, at in timely]
                ),
                "in_the_last_100": _pooled(
                    [run.covered[at + _AFTER - 100 :][:100] for run, at in timely]
                ),
                "falls": str(Proportion(outcomes.count(Outcome.FAILURE), count)),
                "timeouts": outcomes.count(Outcome.TIMEOUT),
            }
        )
    return rows


if __name__ == "__main__":
    line = parser(__doc__)
    line.add_argument("--maze", default="medium")
    line.add_argument(
        "--drifts", nargs="*", default=["disturbance", "friction,delay", "friction", "delay"]
    )
    line.add_argument("--runs", type=int, default=100, help="a quarter as many for later drifts")
    line.add_argument("--quiet-runs", type=int, default=30, help="of 2,000 steps with no change")
    options, rows = line.parse_args(), []
    for index, drift in enumerate(options.drifts):
        rows += changed(options, drift, -(-options.runs // (4 if index else 1)))
    result = {"rows": rows, "seed": options.seed}
    if options.quiet_runs:
        quiet = runs(options, options.quiet_runs, _QUIET)
        result["false_alarms"] = str(Proportion(sum(bool(run.alarms) for run in quiet), len(quiet)))
        result["quiet_coverage"] = _pooled([run.covered for run in quiet])
    report(result, options.json)
