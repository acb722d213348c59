"""Held-out coverage of a demo's calibration, for each kind of stratum and step ahead."""

import numpy as np

from benchmarks._common import parser, report
from capture_ros.regions import check_coverage
from capture_ros.tasks import load_task
from capture_ros.tasks.collect import collect
from capture_ros.tasks.first_use import calibrated

if __name__ == "__main__":
    line = parser(__doc__)
    line.add_argument("--task", default="labyrinth")
    line.add_argument("--maze")
    line.add_argument("--methods", nargs="+", default=["capture", "global", "uncalibrated"])
    options, rows = line.parse_args(), []
    task, rng = load_task(options.task, options.maze), np.random.default_rng(options.seed)
    log = collect(task, task.spec.exploration, options.seed)
    for method in options.methods:
        fitted = calibrated(task, method)
        for predictor in dict.fromkeys([fitted, fitted.with_history]):
            for step in range(1, fitted.calibration.steps + 1):
                coverage = check_coverage(predictor, log, rng, step)
                given = {"method": method, "previous": predictor is not fitted, "step": step}
                for kind, entry in coverage.as_json()["strata"].items():
                    rows.append({**given, "kind": kind, **entry})
    report({"rows": rows, "seed": options.seed}, options.json)
