"""`capture bands fit|query|check`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from capture_ros.cli.options import (
    Cluster,
    Effort,
    Fitted,
    OptionalLogs,
    OtherAlpha,
    Out,
    Plot,
    Seed,
    States,
    TaskName,
)
from capture_ros.cli.outputs import require_plottable, require_writable
from capture_ros.files.kinds import Kind

if TYPE_CHECKING:
    from capture_ros.bands import BandPredictor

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
    plot: Plot = None,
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
    draws = ["bands", seed, budget, calibration, alpha, task.spec.noise_levels.tolist()]
    cache = None if logs else RolloutCache.beside(out, task.black_box, draws)
    with on_cluster(cluster):
        predictor = fit_bands(task.black_box, logs or None, rng, cache=cache, **dict(settings))
    save_bands(out, predictor)
    if cache:
        cache.clear()
    print(
        f"Calibrated {1 - alpha:.4g} coverage on {len(predictor.scores.of(0)):,} runs, into {out}"
    )
    bands = predictor.bands(predictor.starts.sample(200, rng))
    if predictor.why_unbounded:
        print(f"Every band is unbounded: {predictor.why_unbounded}")
    elif bands.bounded.any():
        widths = (bands.upper - bands.lower)[bands.bounded].mean(axis=(0, 1))
        print("Mean widths: " + ", ".join(map("{} {:.3g}".format, task.spec.state, widths)))
    if plot:
        from capture_ros.viz.band_plot import plot_band

        plot_band(plot, predictor, predictor.starts.sample(1, rng)[0])


@app.command()
def query(task_name: TaskName, fitted: Fitted, table: States, alpha: OtherAlpha = None) -> None:
    """Print the band from each row's state: a row for each time."""
    import numpy as np

    from capture_ros.cli.printing import csv_numbers, csv_rows
    from capture_ros.cli.queries import read_starts

    predictor = _open(task_name, fitted, alpha)
    spec = predictor.black_box.spec
    times = predictor.times
    starts, setpoints = read_starts(table, spec)
    header = [f"{name}_{part}" for name in spec.state for part in ("lower", "mean", "upper")]
    sys.stdout.write(csv_rows([["query", "t", *header]]))
    for first in range(0, len(starts), _CHUNK):
        rows = slice(first, first + _CHUNK)
        band = predictor.bands(starts[rows])
        cells = np.stack([band.lower, band.mean, band.upper], axis=3)
        cells = (cells + setpoints[rows, None, :, None]).reshape(-1, len(header))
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
) -> None:
    """Print each row's verdict under the task's constraints. Columns setpoint_NAME are optional."""
    from capture_ros.bands import Checker
    from capture_ros.cli.printing import csv_rows
    from capture_ros.cli.queries import read_states

    require_plottable(plot, [fitted, table])
    checker = Checker(_open(task_name, fitted, alpha))
    starts, setpoints = read_states(table, checker.predictor.black_box.spec)
    rows: list[list[object]] = [["verdict", "time", "reason"]]
    for result in map(checker.check, starts, setpoints):
        rows.append([result.verdict.value, result.time if result.time >= 0 else "", result.reason])
    sys.stdout.write(csv_rows(rows))
    if plot and len(starts):
        from capture_ros.viz.band_plot import plot_band

        plot_band(plot, checker.predictor, starts[0], setpoints[0])


def _open(task_name: str, fitted: Path, alpha: float | None) -> "BandPredictor":
    from capture_ros.bands import load_bands
    from capture_ros.tasks import load_task

    task = load_task(task_name)
    predictor = load_bands(task.fitted("bands", fitted), task.black_box)
    return predictor if alpha is None else predictor.at_alpha(alpha)
