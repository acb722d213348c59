"""Regions with no model: on real logs beside two baselines, and how the fit grows with the log."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks._common import parser, report
from benchmarks._region_baselines import Answers, boosted_quantiles, ridge, table
from benchmarks._rovers import ROVER, drive
from benchmarks._timing import run_command
from capture_ros.arrays import Array
from capture_ros.files.log_files import read_logs, write_log
from capture_ros.files.logs import Log
from capture_ros.regions import RegionPredictor, System, check_coverage, fit_regions
from capture_ros.regions.calibration import threshold_ratios
from capture_ros.regions.coverage import Outcomes, predicted
from capture_ros.regions.rest import moving_rows
from capture_ros.regions.volume import volumes
from capture_ros.regions.windows import Windows, split
from capture_ros.tasks import load_task

_ALPHA = 0.1
_TRAINING_SHARE = 0.55  # of a baseline's log, as of ours
_HARD_SHARE = 0.1
_PARKED = (0.0, 0.5, 0.8, 0.95)


def pairs(folder: Path, system: System) -> Iterator[tuple[str, Log, Log]]:
    """The name, the log to fit and the log to check, of each trial in a `folder` of `system`.

    fit.csv goes with check.csv, and NAME1.csv with NAME2.csv. Any other file's first two thirds
    are fitted, and its last is checked.
    """
    for path in sorted(folder.glob("*.csv")):
        stem = path.stem
        other = path.with_stem("check" if stem == "fit" else stem.removesuffix("1") + "2")
        if other.exists():
            sources = [path, other]
        elif stem == "check" or path.with_stem(stem.removesuffix("2") + "1").exists():
            continue
        else:
            rows = pd.read_csv(path)
            sources = [rows[: 2 * len(rows) // 3], rows[2 * len(rows) // 3 :]]
        yield (
            folder.name if stem == "fit" else stem,
            *(read_logs(one, system.spec) for one in sources),
        )


def _whole(windows: Windows) -> Windows:
    return windows.take(windows.lengths == windows.steps)


def _ours(predictor: RegionPredictor, windows: Windows, has_history: bool) -> Answers:
    rng = np.random.default_rng(0)
    if not has_history:
        predictor = RegionPredictor(predictor.system, predictor.calibration)
    results = []
    for chunk, batch in predicted(predictor, windows, rng):
        _, groups, scores, *_ = batch.nonconformity(chunk.outcomes[:, predictor.system.axes])
        ratios = threshold_ratios(scores[-1], batch.calibration.thresholds[groups[-1]])
        results.append((chunk.rows, ratios, volumes(batch, windows.steps - 1, rng)))
    rows, ratios, sizes = map(np.concatenate, zip(*results, strict=True))
    return Answers(ratios[np.argsort(rows)], sizes[np.argsort(rows)])


def _hard(system: System, windows: Windows) -> Array:
    """The tenth that are hardest: the fastest for a vehicle, and else the greatest impacts."""
    spec = system.spec
    if system.pose:
        earlier = windows.rows - np.minimum(windows.earlier, windows.steps)
        travel = windows.inputs.starts - windows.log.states[earlier].T
        sizes = np.linalg.norm(travel[system.pose.positions], axis=0)
    else:
        speeds = spec.axes(f"v{name}" for name in spec.configuration)
        sizes = np.linalg.norm((windows.outcomes[-1] - windows.inputs.starts)[speeds], axis=0)
    return sizes > np.quantile(sizes, 1 - _HARD_SHARE)


def compare(system: System, fit: Log, check: Log, seeds: range) -> list[dict[str, Any]]:
    """Each method of `system`, fitted on `fit` with each of the `seeds`, at its furthest step.

    The figures are means over the seeds, on `check`. The interval is that of the first seed.
    """
    steps = system.spec.regions.steps
    windows = _whole(Windows.of(check, steps))
    hard = _hard(system, windows)
    rows = []
    for seed in seeds:
        rng = np.random.default_rng(seed)
        parts = [*map(_whole, split(fit, moving_rows(system, fit), steps, [_TRAINING_SHARE], rng))]
        plain, informed = (
            [table(system, part, with_states) for part in (*parts, windows)]
            for with_states in (False, True)
        )
        predictor = fit_regions(system, fit, seed, _ALPHA)
        answers = {
            "ours": _ours(predictor, windows, True),
            "ours, with no history": _ours(predictor, windows, False),
            "ridge": ridge(*plain, _ALPHA),
            "boosted quantiles": boosted_quantiles(*plain, _ALPHA),
            "ridge, with earlier states": ridge(*informed, _ALPHA),
        }
        for name, (ratios, sizes) in answers.items():
            outcomes = Outcomes(ratios, windows.rows, check.runs[windows.rows])
            covered, unbounded = outcomes.tally()
            rows.append(
                {
                    "method": name,
                    "coverage": covered.share,
                    "hard": outcomes.tally(hard).covered.share,
                    "unbounded": unbounded / len(windows),
                    "mean": sizes[~np.isnan(ratios)].mean(),
                    "median": np.median(sizes[~np.isnan(ratios)]),
                    "interval": covered.interval(),
                }
            )
    by_method = pd.DataFrame(rows).groupby("method", sort=False)
    summary = by_method.mean(numeric_only=True).assign(
        interval=by_method["interval"].first(),
        least_coverage=by_method["coverage"].min(),
        most_coverage=by_method["coverage"].max(),
    )
    better = summary["mean"][["ridge", "boosted quantiles"]].min()
    summary = summary.assign(of_better_baseline=summary["mean"] / better, windows=len(windows))
    return summary.reset_index().to_dict("records")


def parked(share: float, seeds: range) -> dict[str, Any]:
    """Coverage in motion and at rest, over `seeds`, after 20 minutes parked for this `share`."""
    system = load_task(ROVER).system
    results = []
    for seed in seeds:
        rng = np.random.default_rng(seed)
        predictor = fit_regions(system, drive(12_000, rng, parked=share), rng)
        moving = check_coverage(predictor, drive(6000, rng), rng, 3).total
        resting = check_coverage(predictor, drive(6000, rng, parked=0.8), rng, 3).parts["rest"]
        results.append((moving.covered.share, moving.unbounded / 6000, resting.covered.share))
    in_motion, unbounded, at_rest = np.array(results, float).T
    return {
        "parked": share,
        "in_motion": in_motion.mean(),
        "least": in_motion.min(),
        "most": in_motion.max(),
        "unbounded": unbounded.mean(),
        "at_rest": at_rest.mean(),
    }


def growth(minutes: int, folder: Path, seed: int) -> dict[str, Any]:
    """The cost of the whole command, 40 steps ahead, on so many `minutes` at 20 Hz.

    The log is drawn from a `seed`, and is written in a `folder`.
    """
    task = folder / "task.yaml"
    task.write_text(ROVER.read_text().replace("period: 0.1", "period: 0.05"))
    log = drive(1200 * minutes, np.random.default_rng(seed), period=0.05, dead_time=0.3)
    write_log(folder / "log.csv", log, load_task(task).spec)
    fit = "regions", "fit", task, folder / "log.csv", "--steps", 40, "--out", folder / "a.npz"
    seconds, peak = run_command(*fit)
    return {"minutes": minutes, "seconds": seconds, "peak_mb": peak}


if __name__ == "__main__":
    line = parser(__doc__)
    line.add_argument("--real", type=Path, nargs="*", default=[], help="folders with a task.yaml")
    line.add_argument("--seeds", type=int, default=5, help="fits of each log")
    line.add_argument("--parked", type=float, nargs="*", default=_PARKED, help="shares of a log")
    line.add_argument("--minutes", type=int, nargs="*", default=[10, 100], help="of logs to time")
    options = line.parse_args()
    seeds = range(options.seed, options.seed + options.seeds)
    result: dict[str, Any] = {}
    for real in options.real:
        system = load_task(real / "task.yaml").system
        result |= {name: compare(system, *logs, seeds) for name, *logs in pairs(real, system)}
    result["parked"] = [parked(share, seeds) for share in options.parked]
    with tempfile.TemporaryDirectory() as scratch:
        result["growth"] = [growth(one, Path(scratch), options.seed) for one in options.minutes]
    report({name: rows for name, rows in result.items() if rows}, options.json)
