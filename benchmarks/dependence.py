"""Intervals and alarms when errors last, and when a calibration is small.

synthetic: errors that depend on each other in various ways, straight into the statistics.
"""

from argparse import Namespace
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from benchmarks._common import parser, run_parts
from benchmarks._lasting_errors import EPISODE, episodic, independent, lasting, overlapping
from capture_ros.arrays import Array
from capture_ros.conformal import Dependence, GroupedScores, Monitor, Proportion, Reference
from capture_ros.parallel import in_parallel

_ALPHA = 0.1
_RUN = 12_000  # steps in 20 minutes
_CHANGE = 3000  # steps before a disturbance is tripled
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
    """

    p_values: Array
    kinds: Array
    ratios: Array
    errors: Array
    runs: Array

    def until_alarm(self, monitor: Monitor) -> float:
        """How many of them `monitor` takes to raise an alarm; infinity if it raises none."""
        starts = np.append(True, np.diff(self.runs) != 0)
        for step, p_values in enumerate(self.p_values.tolist()):
            if starts[step]:
                monitor.begin_run()
            monitor.observe(p_values, self.kinds[step], self.ratios[step], error=self.errors[step])
            if monitor.alarms:
                return step + 1
        return np.inf


def _share(flags: Sequence[Any]) -> str:
    return str(Proportion(int(np.sum(flags)), len(flags)))


def _holds(covered: Proportion, truth: float) -> bool:
    lower, upper = covered.interval()
    return lower <= truth <= upper


def _delays(alarms: Sequence[float]) -> list[float | None]:
    """The quartiles of the steps from the change, among runs with no alarm before it."""
    delays = [alarm - _CHANGE for alarm in alarms if alarm > _CHANGE]
    quartiles = np.percentile(delays, [25, 50, 75], method="nearest")
    return [float(delay) if delay < np.inf else None for delay in quartiles]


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
        steps = Steps(scores.p_values(norms), 0 * rows[:, None], norms / threshold, errors, runs)
        references = [Reference([len(held_out)], dependence)]
        return steps.until_alarm(Monitor(_ALPHA, 1, 1, False, references=references))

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
        jobs = [(name, options.seed + index) for index in range(options.fits)]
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
    line.add_argument("--fits", type=int, default=100, help="for each row, each on its own log")
    run_parts(line, [synthetic])
