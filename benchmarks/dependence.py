"""Intervals and alarms when errors last, and when a calibration is small.

rover:      a slip that lasts a minute, through `fit_regions`, `check_coverage` and `RegionMonitor`.
few_scores: the same rover with no slip, fitted on so short a log that it has 100 to 300 scores.
synthetic:  errors that depend on each other in various ways, straight into the statistics.

A run is scored in one batch, and replayed into the `monitor` of a `RegionMonitor`. Until the first
alarm, that differs from `RegionMonitor.observe` only in the model's draws, and in leaving out steps
at rest or with no history yet. `--live` calls `observe` for each step, which is far slower.
"""

from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from benchmarks._common import parser, run_parts
from benchmarks._lasting_errors import EPISODE, episodic, independent, lasting, overlapping
from benchmarks._slipping_rover import TASK, Rover, long_log, model
from capture_ros.arrays import Array
from capture_ros.conformal import Dependence, GroupedScores, Monitor, Proportion, Reference
from capture_ros.files.logs import Log
from capture_ros.parallel import in_parallel
from capture_ros.regions import RegionMonitor, RegionPredictor, check_coverage, fit_regions
from capture_ros.regions.calibration import Nonconformity, tested_steps, threshold_ratios
from capture_ros.regions.coverage import predicted
from capture_ros.regions.windows import Windows
from capture_ros.tasks import load_task

_ALPHA = 0.1
_RUN = 12_000  # steps in 20 minutes
_CHANGE = 3000  # steps before a disturbance is tripled
_PATIENCE = 3000  # steps after that, for which a rover's run goes on
_TRUTH_WINDOWS = 20 * _RUN  # of a long log, so that the truth is far surer than an interval
_CALIBRATION_SHARE = 0.65  # of a log, for a given model
_QUARTILES = [0.25, 0.5, 0.75]
_POSE = {"pose": ["x", "y", "heading"]}
_TASKS: dict[str, dict[str, Any]] = {
    "learned, pose": TASK | _POSE,
    "learned": TASK,
    "given, pose": TASK | _POSE | {"model": model},
    "given": TASK | {"model": model},
}
_TRIPLED = {"both": (3, 3), "noise": (3, 1), "slip": (1, 3)}
_ERRORS: dict[str, Callable[[np.random.Generator, int], Array]] = {
    "independent": independent,
    "windows of 10 steps": overlapping,
    "episodes of 40 steps": episodic,
    "all lasts 30 steps": partial(lasting, steps=30),
    "all lasts 600 steps": partial(lasting, steps=600),
    "10% lasts 600 steps": partial(lasting, steps=600, share=0.1),
    "70% lasts 600 steps": partial(lasting, steps=600, share=0.7),
    "70% lasts 3,000 steps": partial(lasting, steps=3000, share=0.7),
}


class Steps(NamedTuple):
    """n scored steps, as a monitor of so many tests and rows takes them.

    Attributes:
        p_values: (n, tests).
        kinds: (n, rows).
        ratios: (n, rows).
        errors: (n, c).
        runs: (n,). The label of each one's unbroken run.
        rows: (n,). The row of the log that each starts from.
    """

    p_values: Array
    kinds: Array
    ratios: Array
    errors: Array
    runs: Array
    rows: Array

    def first_alarm(self, monitor: Monitor) -> float:
        """The row of the log at which `monitor` raises an alarm; infinity if it raises none."""
        starts = np.append(True, np.diff(self.runs) != 0)
        for step, p_values in enumerate(self.p_values.tolist()):
            if starts[step]:
                monitor.begin_run()
            monitor.observe(p_values, self.kinds[step], self.ratios[step], error=self.errors[step])
            if monitor.alarms:
                return self.rows[step] + 1
        return np.inf


def _share(flags: Sequence[Any]) -> str:
    return str(Proportion(int(np.sum(flags)), len(flags)))


def _holds(covered: Proportion, truth: float) -> bool:
    lower, upper = covered.interval()
    return lower <= truth <= upper


def _delays(alarms: Sequence[float]) -> list[float | None]:
    """The quartiles of the steps from the change, among runs with no alarm before it."""
    delays = [alarm - _CHANGE for alarm in alarms if alarm > _CHANGE]
    quartiles = np.quantile(delays, _QUARTILES, method="nearest")
    return [float(delay) if delay < np.inf else None for delay in quartiles]


def _scored(predictor: RegionPredictor, windows: Windows, rng: np.random.Generator) -> Steps:
    """Whole `windows` of one run, as the steps of a monitor, if they are consecutive."""
    predictor = predictor.with_history
    calibration = predictor.calibration
    parts = [
        batch.nonconformity(chunk.outcomes[:, predictor.system.axes])
        for chunk, batch in predicted(predictor, windows.take(windows.valid[-1]), rng)
    ]
    scored = Nonconformity(*map(np.hstack, zip(*parts, strict=True)))
    ratios = threshold_ratios(scored.scores, calibration.thresholds[scored.groups])
    p_values = np.where(np.isnan(ratios), np.nan, calibration.p_values(*scored[:3]))
    # A window is judged h steps after its start.
    count = ratios.shape[1]
    ahead = np.arange(calibration.steps)
    steps = np.flatnonzero(~scored.resting[0] & (np.arange(count) >= ahead[-1]))
    judged = ahead, steps[:, None] - ahead
    return Steps(
        p_values[judged][:, tested_steps(calibration.steps)],
        scored.kinds[judged],
        ratios[judged],
        scored.first_errors.T[steps],
        steps - np.arange(len(steps)),
        steps + len(windows) - count - ahead[-1],
    )


def _first_alarm(
    predictor: RegionPredictor, log: Log, rng: np.random.Generator, live: bool
) -> float:
    """The step of a `log` of one run at which the first alarm comes, or infinity."""
    rng = np.random.default_rng(rng.integers(2**32))  # so that `live` changes no later log
    regions = RegionMonitor(predictor, rng, adapt=False)
    if not live:
        windows = Windows.of(log, predictor.calibration.steps)
        return _scored(predictor, windows, rng).first_alarm(regions.monitor)
    regions.begin(log.states[0])
    for step, state in enumerate(log.states[1:]):
        regions.observe(log.actions[step], state)
        if regions.monitor.alarms:
            return step + 1
    return np.inf


def _rover_trial(name: str, seed: int, options: Namespace) -> dict[str, list[float]]:
    """One fit on 20 minutes, and then some runs of each kind."""
    rng = np.random.default_rng(seed)
    predictor = fit_regions(load_task(_TASKS[name]).system, Rover().drive(rng, _RUN), rng, _ALPHA)
    sample = Windows.of(long_log(options.seed), predictor.calibration.steps)
    ratios = _scored(predictor, sample.sample(_TRUTH_WINDOWS, rng), rng).ratios
    truths = (ratios <= 1).sum(axis=0) / (~np.isnan(ratios)).sum(axis=0)
    found: dict[str, list[float]] = defaultdict(list, truth=[truths[0]])
    for _ in range(options.runs):
        log = Rover().drive(rng, _RUN)
        for step in (1, len(truths)):
            covered = check_coverage(predictor, log, rng, step).overall
            found[f"holds {step}"].append(_holds(covered, truths[step - 1]))
            found[f"effective {step}"].append(covered.effective)
        found["healthy"].append(_first_alarm(predictor, log, rng, options.live))
        for change, factors in _TRIPLED.items():
            log = Rover().drive(rng, _CHANGE + _PATIENCE, _CHANGE, factors)
            found[change].append(_first_alarm(predictor, log, rng, options.live))
    return found


def rover(options: Namespace) -> list[dict[str, Any]]:
    """A row for each model, with a pose and without. A delay of None is over five minutes.

    The intervals of its shares take the runs to be independent, though a fit has several.
    """
    table = []
    for name in options.tasks:
        jobs = [(name, options.seed + index, options) for index in range(options.fits)]
        trials = in_parallel(_rover_trial, jobs, name)
        found = {key: np.concatenate([trial[key] for trial in trials]) for key in trials[0]}
        table.append(
            {
                "model": name,
                "true_coverage_quartiles": np.quantile(found["truth"], _QUARTILES)
                .round(3)
                .tolist(),
                "median_effective_steps": round(np.median(found["effective 1"])),
                "intervals_that_hold_1_ahead": _share(found["holds 1"]),
                "intervals_that_hold_3_ahead": _share(found["holds 3"]),
                "healthy_runs_that_alarm": _share(np.isfinite(found["healthy"])),
                **{f"steps_to_alarm_{change}": _delays(found[change]) for change in _TRIPLED},
            }
        )
    return table


def _few_scores_trial(scores: int, seed: int, live: bool) -> tuple[int, float]:
    """How many calibration scores a fit has, and its first alarm in 20 healthy minutes."""
    rng = np.random.default_rng(seed)
    steady = Rover(slip=0)
    log = steady.drive(rng, round(scores / _CALIBRATION_SHARE))
    predictor = fit_regions(load_task(_TASKS["given, pose"]).system, log, rng, _ALPHA)
    alarm = _first_alarm(predictor, steady.drive(rng, _RUN), rng, live)
    return predictor.calibration.counts[0].sum(), alarm


def few_scores(options: Namespace) -> list[dict[str, Any]]:
    """A row for each size of calibration."""
    table = []
    for scores in (100, 300):
        jobs = [(scores, options.seed + index, options.live) for index in range(options.small_fits)]
        counts, alarms = np.transpose(in_parallel(_few_scores_trial, jobs, f"{scores} scores"))
        alarmed = _share(np.isfinite(alarms))
        table.append({"median_scores": np.median(counts), "healthy_runs_that_alarm": alarmed})
    return table


def _synthetic_trial(name: str, seed: int) -> tuple[float, ...]:
    """Calibrate on 9 of a log's 20 blocks. Then check a second log, and watch it."""
    rng = np.random.default_rng(seed)
    rows = np.arange(_RUN)
    runs = rows // (EPISODE if _ERRORS[name] is episodic else _RUN)
    held_out = rows[np.repeat(rng.permutation(20) < 9, _RUN // 20)]
    errors = _ERRORS[name](rng, _RUN)[held_out]
    scores = GroupedScores.collect(np.hypot(*errors.T))
    p_values = scores.p_values(np.hypot(*errors.T))
    dependence = Dependence.estimate(p_values, held_out, runs[held_out], _ALPHA, errors)
    threshold = scores.threshold(_ALPHA)

    def first_alarm(errors: Array) -> float:
        norms = np.hypot(*errors.T)[:, None]
        kinds = np.zeros((_RUN, 1), int)
        steps = Steps(scores.p_values(norms), kinds, norms / threshold, errors, runs, rows)
        references = [Reference([len(held_out)], dependence)]
        return steps.first_alarm(Monitor(_ALPHA, 1, 1, False, references=references))

    errors = _ERRORS[name](rng, _RUN)
    norms = np.hypot(*errors.T)
    covered = Proportion.of(norms <= threshold, rows, runs, norms)
    holds = _holds(covered, 1 - np.exp(-(threshold**2) / 2))
    tripled = errors * np.where(rows < _CHANGE, 1, 3)[:, None]
    return covered.effective, holds, first_alarm(errors), first_alarm(tripled)


def synthetic(options: Namespace) -> list[dict[str, Any]]:
    """A row for each way in which errors depend on each other."""
    table = []
    for name in _ERRORS:
        jobs = [(name, options.seed + index) for index in range(options.synthetic_fits)]
        effective, holds, healthy, tripled = np.transpose(in_parallel(_synthetic_trial, jobs, name))
        table.append(
            {
                "errors": name,
                "median_effective_steps": round(np.median(effective)),
                "intervals_that_hold": _share(holds),
                "healthy_runs_that_alarm": _share(np.isfinite(healthy)),
                "steps_to_alarm_quartiles": _delays(tripled),
            }
        )
    return table


if __name__ == "__main__":
    line = parser(__doc__)
    line.add_argument("--fits", type=int, default=40, help="for each row of rover")
    line.add_argument("--synthetic-fits", type=int, default=100, help="for each row of synthetic")
    line.add_argument("--small-fits", type=int, default=300, help="for each row of few_scores")
    line.add_argument("--runs", type=int, default=2, help="of the rover, for each fit and change")
    line.add_argument("--tasks", nargs="+", choices=_TASKS, default=[*_TASKS])
    line.add_argument("--live", action="store_true", help="give the monitor one step at a time")
    run_parts(line, [rover, few_scores, synthetic])
