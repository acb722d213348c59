"""Regions with no model: on a task's real logs, and how the fit grows with the log."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks._common import parser, report
from benchmarks._timing import run_command
from capture_ros.arrays import Array
from capture_ros.files.log_files import read_logs
from capture_ros.files.logs import Log
from capture_ros.regions import FunctionModel, RegionPredictor, check_coverage, fit_regions
from capture_ros.regions.windows import Windows
from capture_ros.tasks import load_task

_REGIONS = 8000
_POINTS = 100
_ROVER = Path(__file__).parent.parent / "examples/rover/task.yaml"


def volumes(
    predictor: RegionPredictor, windows: Windows, rng: np.random.Generator
) -> dict[str, float]:
    """The volumes in mm³ of the feasible parts of a `predictor`'s regions for the `windows`.

    They are estimated from points that `rng` draws in the regions' bounding boxes.
    """
    batch = predictor.regions_from(predictor.forecast(windows.inputs, rng))
    lower, upper = batch.bounds(0)
    sizes = np.nan_to_num(upper - lower)
    lower = np.nan_to_num(lower)
    hits = [
        batch.contains((lower + sizes * rng.random(sizes.shape)).T[None])[0][0]
        for _ in range(_POINTS)
    ]
    boxes = 1e9 * sizes.prod(axis=1)
    each = np.mean(hits, axis=0) * boxes
    return {
        "mean": each.mean(),
        "median": np.median(each),
        "mean_box": boxes.mean(),
        "median_box": np.median(boxes),
    }


def real_logs(folder: Path, seed: int) -> list[dict[str, Any]]:
    """Coverage and volumes on the task, fit.csv and check.csv of a `folder`, with this `seed`.

    The baseline's one threshold is the least that covers each kind of check.csv as well.
    """
    task = load_task(folder / "task.yaml")
    rng = np.random.default_rng(seed)
    spec = task.spec
    system = task.system
    fit, check = (read_logs([folder / name], spec) for name in ("fit.csv", "check.csv"))
    speeds = spec.axes(f"v{name}" for name in spec.configuration)

    def coast(states: Array, actions: Array, rng: np.random.Generator) -> Array:
        states[:, system.axes] += spec.period * states[:, speeds]
        return states

    def shares(predictor: RegionPredictor) -> dict[str, float]:
        strata = check_coverage(predictor, check, rng).strata
        return {name: strata[name].share for name in system.space.kinds}

    ours = fit_regions(system, fit, rng)
    plain = replace(system, model=FunctionModel(coast, spec.is_angle))
    plain = fit_regions(plain, fit, rng, grouping="global")
    wanted = shares(ours)
    candidates = (plain.at_alpha(alpha) for alpha in np.arange(0.12, 0, -0.002).round(3))
    plain = next(
        candidate
        for candidate in candidates
        if all(share >= wanted[name] for name, share in shares(candidate).items())
    )
    # Both are unbounded outside the log's range, so those few steps are left out.
    windows = Windows.of(check, 1).sample(_REGIONS, rng)
    windows = windows.take(ours.regions_from(ours.forecast(windows.inputs, rng)).calibrated[0])
    even = spec.model_copy(update={"regions": spec.regions.model_copy(update={"compact": False})})
    fitted = {
        "learned": ours,
        "learned, not compact": fit_regions(replace(system, spec=even), fit, rng),
    }
    changes = np.linalg.norm(windows.outcomes[0, speeds] - windows.inputs.starts[speeds], axis=0)
    impacts = windows.take(changes > np.quantile(changes, 0.9))

    def at_impacts(predictor: RegionPredictor) -> float:
        batch = predictor.regions_from(predictor.forecast(impacts.inputs, rng))
        return float(batch.contains(impacts.outcomes[:, system.axes])[0].mean())

    return [
        {
            "model": name,
            **shares(predictor),
            "at_impacts": at_impacts(predictor),
            **volumes(predictor, windows, rng),
        }
        for name, predictor in {**fitted, "constant velocity, global": plain}.items()
    ]


def _drive(rows: int, rng: np.random.Generator) -> Log:
    states = np.zeros((1001, rows // 1000, 5))
    actions = rng.uniform(-1, 1, (1000, rows // 1000, 2))
    for now, after, action in zip(states, states[1:], actions, strict=False):
        after[:, 3:] = 0.7 * now[:, 3:] + 0.3 * action + rng.normal(0, 0.03, action.shape)
        after[:, 2] = (now[:, 2] + 0.1 * after[:, 4] + np.pi) % (2 * np.pi) - np.pi
        after[:, :2] = now[:, :2] + 0.1 * after[:, 3:4] * np.column_stack(
            [np.cos(now[:, 2]), np.sin(now[:, 2])]
        )
    return Log.from_episodes(zip(states.swapaxes(0, 1), actions.swapaxes(0, 1), strict=True))


def growth(rows: int, folder: Path, seed: int) -> dict[str, Any]:
    """The cost of the whole command, on a CSV in `folder` of so many `rows` from a `seed`."""
    log = _drive(rows, np.random.default_rng(seed))
    spec = load_task(_ROVER).spec
    table = pd.DataFrame(np.hstack([log.states, log.actions]), columns=[*spec.state, *spec.action])
    table.assign(episode=log.runs).to_csv(folder / "log.csv", index=False)
    seconds, peak = run_command(
        "regions", "fit", _ROVER, folder / "log.csv", "--out", folder / "a.npz"
    )
    return {"rows": rows, "seconds": seconds, "peak_mb": peak}


if __name__ == "__main__":
    line = parser(__doc__)
    line.add_argument("--real", type=Path, help="a folder with task.yaml, fit.csv and check.csv")
    line.add_argument("--rows", type=int, nargs="*", default=[100_000, 1_000_000])
    options = line.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        result = {"growth": [growth(rows, Path(scratch), options.seed) for rows in options.rows]}
    if options.real:
        result["real"] = real_logs(options.real, options.seed)
    report(result, options.json)
