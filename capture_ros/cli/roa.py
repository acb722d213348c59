"""`capture roa fit|query|suggest|plot`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from capture_ros.cli.options import (
    Batch,
    Cluster,
    Divisions,
    Effort,
    Fitted,
    OptionalLogs,
    Out,
    Plot,
    Report,
    Seed,
    States,
    TaskName,
)
from capture_ros.cli.outputs import (
    require_plottable,
    require_report,
    require_table,
    require_writable,
)
from capture_ros.files.kinds import Kind

if TYPE_CHECKING:
    from capture_ros.roa import Verifier

app = typer.Typer(no_args_is_help=True, help="Will my controller succeed from here?")


@app.command()
def fit(
    context: typer.Context,
    task_name: TaskName,
    out: Out,
    logs: OptionalLogs = None,
    budget: Annotated[
        int | None, typer.Option(help="Rollouts to train on; the task's, or none with logs.")
    ] = None,
    calibration: Annotated[
        int | None, typer.Option(help="Uniform starts to calibrate on; by default, as needed.")
    ] = None,
    uniform: Annotated[bool, typer.Option("--uniform", help="Do not sample adaptively.")] = False,
    lookahead: Annotated[bool, typer.Option(help="Learn the step too, if that helps.")] = True,
    alpha: Annotated[float, typer.Option(help="The sets' miscoverage rate.")] = 0.1,
    false_succ: Annotated[float, typer.Option(help="The most Succ labels that are wrong.")] = 0.05,
    false_fail: Annotated[float, typer.Option(help="The most Fail labels that are wrong.")] = 0.05,
    confidence: Annotated[float, typer.Option(help="The confidence in each share.")] = 0.95,
    effort: Effort = 1.0,
    divisions: Divisions = None,
    batch: Batch = 0,
    plot: Plot = None,
    report: Report = None,
    cluster: Cluster = None,
    seed: Seed = 0,
) -> None:
    """Learn and certify a controller's region of attraction. An interrupted fit resumes."""
    from capture_ros.files.schema import validate
    from capture_ros.parallel import on_cluster
    from capture_ros.roa import RoaSettings, fit_verifier, save_verifier
    from capture_ros.tasks import load_task
    from capture_ros.trajectories.rollout_cache import RolloutCache
    from capture_ros.trajectories.starts import StartSet

    options = {name: context.params[name] for name in RoaSettings.model_fields}
    settings = validate(RoaSettings, options, "the command line")
    task = load_task(task_name)
    if not logs:
        StartSet.of(task.spec, task.source)  # refuses a task that is not for a verifier
    paths = logs or []
    require_writable(out, Kind.ROA, [task.path, *paths])
    require_plottable(plot, [out, *paths])
    require_report(report, [out, task.path, *paths])
    cache = RolloutCache.beside(out, task.black_box, [seed, budget, uniform, len(paths)], batch)
    with on_cluster(cluster):
        verifier = fit_verifier(task.black_box, logs or None, seed, cache=cache, **dict(settings))
    save_verifier(out, verifier)
    cache.clear()
    print(f"Ran {cache.count:,} rollouts; {verifier.calibration_runs:,} calibrate {out}")
    print(verifier.summary())
    if plot:
        from capture_ros.viz.roa_plot import plot_slice

        plot_slice(plot, verifier)
    if report:
        from capture_ros.reports import write_report

        write_report(report, task, verifier, paths, seed=seed, file=out, were_fitted=True)


@app.command()
def query(task_name: TaskName, fitted: Fitted, table: States) -> None:
    """Print each row's certified label, its probabilities and set, and why it is uncertain."""
    import pandas as pd

    from capture_ros.cli.printing import csv_table
    from capture_ros.cli.queries import read_starts

    verifier = _open(task_name, fitted)
    starts, _, constants = read_starts(table, verifier.black_box.spec)
    answer = verifier.query(starts, constants)
    sys.stdout.write(csv_table(pd.DataFrame(answer.columns())))


@app.command()
def suggest(
    task_name: TaskName,
    fitted: Annotated[
        Path | None, typer.Argument(metavar="FITTED", help="Without one, starts are uniform.")
    ] = None,
    count: Annotated[int, typer.Option(min=0, max=10**6, help="Starts to train on.")] = 20,
    calibration: Annotated[
        int, typer.Option(min=0, max=10**6, help="Uniform starts to calibrate on.")
    ] = 20,
    out: Annotated[Path | None, typer.Option(help="A CSV to write, in place of stdout.")] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, help="Repeats the starts; without it, they are new.")
    ] = None,
) -> None:
    """Write the next starts to try. Keep their `episode` or `role` in the log of the runs."""
    from capture_ros.cli.printing import csv_table
    from capture_ros.files.disk import atomic_write
    from capture_ros.roa.suggestions import suggestions
    from capture_ros.tasks import load_task

    task = load_task(task_name)
    if out:
        require_table(
            out, Kind.STARTS, (*task.spec.state, *task.spec.constants), [task.path, fitted]
        )
    estimator = _open(task_name, fitted).model.estimator if fitted else None
    text = csv_table(suggestions(task.black_box, estimator, count, calibration, seed))
    if out is None:
        sys.stdout.write(text)
        return
    with atomic_write(out) as file:
        file.write(text.encode())
    print(f"Wrote {count:,} starts for training and {calibration:,} for calibration to {out}")


@app.command()
def plot(
    task_name: TaskName,
    fitted: Fitted,
    out: Annotated[Path, typer.Option(metavar="FILE", help="A .png, .pdf or .svg file.")],
    axes: Annotated[str, typer.Option(metavar="X,Y", help="Two state names.")] = "",
    at: Annotated[
        str, typer.Option(metavar="NAME=VALUE,...", help="Other states, constants.")
    ] = "",
) -> None:
    """Draw the labels over a plane of states."""
    from capture_ros.viz.roa_plot import plot_slice

    require_plottable(out, [fitted])
    plot_slice(out, _open(task_name, fitted), axes, at)


def _open(task_name: str, fitted: Path) -> "Verifier":
    from capture_ros.roa import load_verifier
    from capture_ros.tasks import load_task

    task = load_task(task_name)
    return load_verifier(task.fitted("roa", fitted), task.black_box)
