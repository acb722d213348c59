"""`capture report`."""

from pathlib import Path
from typing import Annotated

import typer

from capture_ros.cli.options import MazeName, OptionalLogs, OtherAlpha, Seed, TaskName
from capture_ros.cli.outputs import require_report
from capture_ros.errors import InputError


def report(
    task_name: TaskName,
    fitted: Annotated[
        Path,
        typer.Argument(metavar="FITTED", help="Regions, a verifier, bands or a certificate."),
    ],
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="The page to write.")],
    logs: OptionalLogs = None,
    alpha: OtherAlpha = None,
    maze: MazeName = None,
    seed: Seed = 0,
) -> None:
    """Write a claim and its evidence as one web page, and check it on any new logs."""
    from capture_ros.tasks import load_task

    task = load_task(task_name, maze)
    shipped = {task.fitted(kind, fitted) for kind in ("roa", "bands")}
    files = sorted(file for file in shipped if file.is_file()) or [fitted]
    if len(files) > 1:
        raise InputError(f"{fitted}: this task ships two files; give {files[0]} or {files[1]}")
    require_report(out, [files[0], task.path, task.maze_path, *(logs or [])])
    from capture_ros.reports import write_report

    headline = write_report(out, task, files[0], logs, alpha=alpha, seed=seed)
    print(f"{headline.title} Wrote {out}")
