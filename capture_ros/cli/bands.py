"""`capture bands fit|query|check`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from capture_ros.cli.options import (
    Cluster,
    Divisions,
    Effort,
    Fitted,
    OptionalLogs,
    OtherAlpha,
    Out,
    Plot,
    Report,
    Seed,
    States,
    TaskName,
)
from capture_ros.cli.outputs import require_plottable, require_report, require_writable
from capture_ros.files.kinds import Kind

if TYPE_CHECKING:
    from capture_ros.bands import BandPredictor
    from capture_ros.tasks import Task

app = typer.Typer(no_args_is_help=True, help="Is this trajectory safe?")
_CHUNK = 100


@app.command()
def fit(
    context: typer.Context,
    task_name: TaskName,
    out: Out,
    logs: OptionalLogs = None,
    alpha: Annotated[float, typer.Option(help="The share of trajectories that may leave.")] = 0.05,
    form: Annotated[str, typer.Option(help="spectral, or published for the paper's.")] = "spectral",
    budget: Annotated[int, typer.Option(help="Rollouts to train on, without logs.")] = 10_000,
    calibration: Annotated[
        int | None, typer.Option(help="Runs to calibrate on; by default, a third of all.")
    ] = None,
    effort: Effort = 1.0,
    divisions: Divisions = None,
    plot: Plot = None,
    report: Report = None,
    cluster: Cluster = None,
    seed: Seed = 0,
) -> None:
    """Learn a closed loop's trajectories, and calibrate bands. An interrupted fit resumes."""
    import numpy as np

    from capture_ros.bands import BandSettings, fit_bands, save_bands
    from capture_ros.files.schema import validate
    from capture_ros.parallel import on_cluster
    from capture_ros.tasks import load_task
    from capture_ros.trajectories.rollout_cache import RolloutCache

    options = {name: context.params[name] for name in BandSettings.model_fields}
    settings = validate(BandSettings, options, "the command line")
    task = load_task(task_name)
    rng = np.random.default_rng(seed)
    paths = logs or []
    require_writable(out, Kind.BANDS, [task.path, *paths])
    require_plottable(plot, [out, *paths])
    require_report(report, [out, task.path, *paths])
    draws = ["bands", seed, budget, calibration, alpha, task.spec.noise_levels.tolist()]
    cache = None if logs else RolloutCache.beside(out, task.black_box, draws)
    with on_cluster(cluster):
        predictor = fit_bands(task.black_box, logs or None, rng, cache=cache, **dict(settings))
    save_bands(out, predictor)
    if cache:
        cache.clear()
    runs = f"{len(predictor.scores.of(0)):,} runs"
    if predictor.scope:
        print(
            f"Calibrated {1 - alpha:.4g} coverage into {out}. {predictor.scope}, on {runs} or more"
        )
    else:
        print(f"Calibrated {1 - alpha:.4g} coverage on {runs}, into {out}")
    bands = predictor.bands(predictor.starts.sample(200, rng))
    if predictor.why_unbounded:
        print(f"Every band is unbounded: {predictor.why_unbounded}")
    elif bands.bounded.any():
        widths = (bands.upper - bands.lower)[bands.bounded].mean(axis=(0, 1))
        print("Mean widths: " + ", ".join(map("{} {:.3g}".format, task.spec.state, widths)))
    if plot:
        from capture_ros.viz.band_plot import plot_band

        plot_band(plot, predictor, predictor.starts.sample(1, rng)[0])
    if report:
        from capture_ros.reports import write_report

        write_report(report, task, predictor, paths, seed=seed, file=out, were_fitted=True)


@app.command()
def query(task_name: TaskName, fitted: Fitted, table: States, alpha: OtherAlpha = None) -> None:
    """Print the band from each row's state: a row for each time."""
    import numpy as np

    from capture_ros.cli.printing import csv_numbers, csv_rows
    from capture_ros.cli.queries import read_starts

    predictor = _at_alpha(_open(task_name, fitted)[2], alpha)
    spec = predictor.black_box.spec
    times = predictor.times
    queries = read_starts(table, spec)
    header = [f"{name}_{part}" for name in spec.state for part in ("lower", "mean", "upper")]
    sys.stdout.write(csv_rows([["query", "t", *header]]))
    for first in range(0, len(queries.states), _CHUNK):
        starts, setpoints, constants = queries.take(slice(first, first + _CHUNK))
        band = predictor.bands(starts, constants)
        cells = np.stack([band.lower, band.mean, band.upper], axis=3)
        cells = (cells + setpoints[:, None, :, None]).reshape(-1, len(header))
        numbers = np.arange(first, first + len(band.mean))
        sys.stdout.write(
            csv_numbers([numbers.repeat(len(times)), np.tile(times, len(numbers)), *cells.T])
        )


@app.command()
def check(
    task_name: TaskName,
    fitted: Fitted,
    table: States,
    alpha: OtherAlpha = None,
    plot: Plot = None,
    report: Report = None,
) -> None:
    """Print each row's verdict under the task's constraints. Columns setpoint_NAME are optional."""
    from capture_ros.bands import Checker
    from capture_ros.cli.printing import csv_rows
    from capture_ros.cli.queries import read_states

    require_plottable(plot, [fitted, table])
    task, file, as_fitted = _open(task_name, fitted)
    require_report(report, [file, task.path, table])
    checker = Checker(_at_alpha(as_fitted, alpha))
    queries = read_states(table, task.spec)
    rows: list[list[object]] = []
    for state, setpoint, constants in map(queries.take, range(len(queries.states))):
        result = checker.check(state, setpoint, constants=constants)
        rows.append([result.verdict.value, result.time if result.time >= 0 else "", result.reason])
    sys.stdout.write(csv_rows([["verdict", "time", "reason"], *rows]))
    if plot and rows:
        from capture_ros.viz.band_plot import plot_band

        state, setpoint, constants = queries.take(0)
        plot_band(plot, checker.predictor.given(constants), state, setpoint)
    if report:
        from capture_ros.reports import write_report

        write_report(report, task, as_fitted, alpha=alpha, file=file, verdicts=(table, rows))


def _open(task_name: str, fitted: Path) -> tuple["Task", Path, "BandPredictor"]:
    from capture_ros.bands import load_bands
    from capture_ros.tasks import load_task

    task = load_task(task_name)
    file = task.fitted("bands", fitted)
    return task, file, load_bands(file, task.black_box)


def _at_alpha(predictor: "BandPredictor", alpha: float | None) -> "BandPredictor":
    return predictor if alpha is None else predictor.at_alpha(alpha)
