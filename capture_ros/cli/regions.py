"""`capture regions fit|check|query`."""

import json
import logging
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from capture_ros.cli.options import (
    Fitted,
    Json,
    Logs,
    MazeName,
    OtherAlpha,
    Out,
    Plot,
    Report,
    Seed,
    TaskName,
)
from capture_ros.cli.outputs import (
    require_apart,
    require_plottable,
    require_report,
    require_writable,
)
from capture_ros.errors import InputError
from capture_ros.files.kinds import Kind

if TYPE_CHECKING:
    from capture_ros.regions import RegionPredictor
    from capture_ros.tasks import Task

app = typer.Typer(no_args_is_help=True, help="Where may the robot be next?")
Step = Annotated[int, typer.Option(min=1, help="How many steps ahead.")]
_PARTS = {"motion": "in motion", "rest": "at rest", "tube": "the whole tube"}
_logger = logging.getLogger(__name__)


@app.command()
def fit(
    task_name: TaskName,
    logs: Logs,
    out: Out,
    alpha: Annotated[float, typer.Option(help="The miscoverage rate.")] = 0.1,
    steps: Annotated[
        int | None, typer.Option(min=1, max=100, help="Steps ahead; by default, as the task says.")
    ] = None,
    distil: Annotated[
        bool | None,
        typer.Option(
            help="Use a compiled stand-in for a slow model; by default, as the task says."
        ),
    ] = None,
    queries: Annotated[
        int | None, typer.Option(help="Steps of the model that a stand-in learns from.")
    ] = None,
    maze: MazeName = None,
    plot: Plot = None,
    report: Report = None,
    seed: Seed = 0,
) -> None:
    """Calibrate prediction regions on logs."""
    import numpy as np

    from capture_ros.conformal import scores_needed
    from capture_ros.files.log_files import read_logs
    from capture_ros.regions import fit_regions, save_regions
    from capture_ros.regions.advice import advice
    from capture_ros.regions.distilling.report import distilled, speed_advice
    from capture_ros.regions.learning.findings import findings
    from capture_ros.regions.stop_findings import stop_findings
    from capture_ros.regions.upper_bound_coverage import bound_findings
    from capture_ros.tasks import load_task

    scores_needed(alpha)  # refuses a bad alpha before any work
    task = load_task(task_name, maze)
    rng = np.random.default_rng(seed)
    require_apart(out, [task.path, task.maze_path, *logs])
    require_plottable(plot, [out, *logs])
    require_report(report, [out, task.path, task.maze_path, *logs])
    system = task.system
    log = read_logs(logs, task.spec)
    require_writable(out, Kind.REGIONS)
    if not (task.spec.regions.distil if distil is None else distil):
        if queries is not None:
            raise InputError("--queries: only a stand-in has any; add --distil, or leave it out")
        for line in speed_advice(system, log):  # now, as such a model is slow to calibrate too
            _logger.warning(line)
    predictor = fit_regions(system, log, rng, alpha, steps, distil=distil, queries=queries)
    log = predictor.read(log)
    if plot:
        from capture_ros.viz.region_plot import plot_regions

        plot_regions(plot, predictor, log, rng)
    save_regions(out, predictor)
    counts = predictor.calibration.counts
    print(f"Calibrated {1 - alpha:.4g} coverage for up to {len(counts)} ahead, into {out}")
    for name, column in zip(system.space.kinds, counts.T, strict=True):
        furthest = f", and {column[-1]:,} at {len(column)} ahead" * (len(column) > 1)
        print(f"  {name}: {column[0]:,} calibration steps{furthest}")
    found = [*findings(predictor), *distilled(predictor, system, log), *stop_findings(predictor)]
    found += bound_findings(predictor)
    for line in [*found, *advice(predictor, log)]:
        print(line)
    if len(np.unique(log.episodes)) < 20:
        _logger.warning(
            "The log has few episodes, so the guarantee is approximate; check on another"
        )
    if report:
        from capture_ros.reports import write_report

        write_report(report, task, predictor, logs, seed=seed, file=out, were_fitted=True)


@app.command()
def check(
    task_name: TaskName,
    fitted: Fitted,
    logs: Logs,
    step: Step = 1,
    alpha: OtherAlpha = None,
    maze: MazeName = None,
    plot: Plot = None,
    report: Report = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Measure coverage and size, on logs that were not fitted on."""
    import numpy as np

    from capture_ros.regions import check_coverage, check_upper_bounds
    from capture_ros.tasks import load_task

    require_plottable(plot, [fitted, *logs])
    task = load_task(task_name, maze)
    require_report(report, [fitted, task.path, task.maze_path, *logs])
    predictor = _open(task, fitted, alpha)
    log = predictor.read(logs)
    rng = np.random.default_rng(seed)
    coverage = check_coverage(predictor, log, rng, step)
    bounds = check_upper_bounds(predictor, log, rng, step)
    alpha = predictor.calibration.alpha
    if report:
        from capture_ros.reports import write_report

        write_report(report, task, fitted, logs, alpha=alpha, seed=seed, step=step)
    if plot:
        from capture_ros.viz.region_plot import plot_regions

        plot_regions(plot, predictor, log, rng, held_out=True)
    if as_json:
        ceilings = {"ceilings": {name: bounds[name].as_json() for name in bounds}} if bounds else {}
        print(json.dumps({"alpha": alpha, "step": step, **coverage.as_json(), **ceilings}))
        return
    print(f"Coverage {step} ahead: {coverage.total}; the target is {1 - alpha:.1%}")
    parts = {_PARTS[name]: tally for name, tally in coverage.parts.items()}
    if not parts["at rest"].as_json()["count"]:
        del parts["at rest"], parts["in motion"]
    for name, tally in (coverage.kinds | parts).items():
        print(f"  {name}: {tally}")
    if (mean := coverage.volume["mean"]) is not None:
        names = " by ".join(predictor.system.spec.configuration)
        print(f"Size, in {names}: mean {mean:.3g}, median {coverage.volume['median']:.3g}")
    for name, bound in bounds.items():
        print(f"Upper bound on {name}: {bound}")


@app.command()
def query(
    task_name: TaskName,
    fitted: Fitted,
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="A CSV of states and actions.")],
    step: Step = 1,
    alpha: OtherAlpha = None,
    maze: MazeName = None,
    seed: Seed = 0,
) -> None:
    """Print each row's region as a bounding box, and whether it holds the row's next_NAME."""
    import numpy as np

    from capture_ros.cli.answers import answer_table
    from capture_ros.tasks import load_task

    predictor = _open(load_task(task_name, maze), fitted, alpha)
    sys.stdout.write(answer_table(predictor, table, step, np.random.default_rng(seed)))


def _open(task: "Task", fitted: Path, alpha: float | None) -> "RegionPredictor":
    from capture_ros.regions import load_regions

    predictor = load_regions(fitted, task.system)
    return predictor if alpha is None else predictor.at_alpha(alpha)
