"""Arguments and checks that several commands share."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from capture_ros.errors import InputError

TaskName = Annotated[str, typer.Argument(metavar="TASK", help="A built-in task, or a task file.")]
Fitted = Annotated[Path, typer.Argument(metavar="FITTED", help="A fitted .npz file.")]
Logs = Annotated[list[Path], typer.Argument(metavar="LOG...", help="CSV, Parquet or bags.")]
OptionalLogs = Annotated[
    list[Path] | None, typer.Argument(metavar="[LOG...]", help="CSV, Parquet or bags.")
]
States = Annotated[Path, typer.Argument(metavar="TABLE", help="A CSV of states.")]
Out = Annotated[Path, typer.Option(metavar="FITTED", help="The .npz file to write.")]
Effort = Annotated[float, typer.Option(help="A multiple of the usual training steps.")]
Batch = Annotated[int, typer.Option(min=0, help="The most starts in one call to the rollout.")]
OtherAlpha = Annotated[
    float | None, typer.Option(help="A miscoverage rate, in place of the fit's.")
]
Cluster = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to work on.")
]
MazeName = Annotated[
    str | None,
    typer.Option("--maze", metavar="NAME|FILE", help="easy, medium, hard or a maze file."),
]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Plot = Annotated[Path | None, typer.Option(help="Draw the result into a .png, .pdf or .svg file.")]


def require_writable(path: Path, inputs: Iterable[Path | None] = ()) -> None:
    """Refuse, before any long work, an output that cannot be written or would replace an input."""
    if any(other and path.resolve().is_relative_to(other.resolve()) for other in inputs):
        raise InputError(f"{path}: this command uses that file too; write to another")
    if path.is_dir():
        raise InputError(f"{path}: is a folder; give the name of a file")
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{path}: cannot be written, because {folder} is not a writable folder")


def require_plottable(plot: Path | None, inputs: list[Path]) -> None:
    """Refuse, before any long work, a figure that could not be saved."""
    if plot is None:
        return
    if plot.suffix.lower() not in {".png", ".pdf", ".svg"}:
        raise InputError(f"{plot}: --plot needs a name that ends in .png, .pdf or .svg")
    require_writable(plot, inputs)
