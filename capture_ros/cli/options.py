"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

TaskName = Annotated[str, typer.Argument(metavar="TASK", help="A built-in task, or a task file.")]
Fitted = Annotated[Path, typer.Argument(metavar="FITTED", help="A fitted .npz file.")]
Logs = Annotated[list[Path], typer.Argument(metavar="LOG", help="CSV, Parquet or bags.")]
OptionalLogs = Annotated[
    list[Path] | None, typer.Argument(metavar="LOG", help="CSV, Parquet or bags.")
]
States = Annotated[Path, typer.Argument(metavar="TABLE", help="A CSV of states.")]
Out = Annotated[Path, typer.Option(metavar="FITTED", help="The .npz file to write.")]
Effort = Annotated[float, typer.Option(help="A multiple of the usual training steps.")]
Batch = Annotated[int, typer.Option(min=0, help="The most starts in one call to the rollout.")]
OtherAlpha = Annotated[
    float | None, typer.Option(help="A miscoverage rate, in place of the fit's.")
]
Divisions = Annotated[
    int | None, typer.Option(help="Parts of each uncertain constant's range, for given values.")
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
Report = Annotated[
    Path | None, typer.Option(metavar="FILE.html", help="Write the evidence as a web page.")
]
