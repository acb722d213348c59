"""`capture report`."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from capture_ros.cli.options import MazeName, OptionalLogs, OtherAlpha, Seed, TaskName
from capture_ros.cli.outputs import require_report
from capture_ros.errors import InputError
from capture_ros.files.kinds import Kind, kind_of

if TYPE_CHECKING:
    from capture_ros.certify import MissionCertificate
    from capture_ros.tasks import Task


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

    if _is_certificate(fitted):
        from capture_ros.runtime.certificate import load_certificate

        task = certified_task(load_certificate(fitted), task_name, maze)
    else:
        task = load_task(task_name, maze)
    shipped = {task.fitted(kind, fitted) for kind in ("roa", "bands")}
    files = sorted(file for file in shipped if file.is_file()) or [fitted]
    if len(files) > 1:
        raise InputError(f"{fitted}: this task ships two files; give {files[0]} or {files[1]}")
    require_report(out, [files[0], task.path, task.maze_path, *(logs or [])])
    from capture_ros.reports import write_report

    headline = write_report(out, task, files[0], logs, alpha=alpha, seed=seed)
    print(f"{headline.title} Wrote {out}")


def certified_task(certificate: "MissionCertificate", name: str, maze: str | None) -> "Task":
    """The task of this `name`, in a `maze` or else in that of a `certificate`.

    As for `capture certify`, the name `rover` is the robot of that demo.
    """
    from capture_ros.tasks import load_task

    own = next(iter(certificate.parameters.values()), {})
    name = own.get("task", name) if name == "rover" else name
    task = load_task(name, maze)
    return load_task(name, own.get("maze")) if task.maze_path and not maze else task


def _is_certificate(path: Path) -> bool:
    with suppress(OSError):  # which loading it then reports
        return path.is_file() and kind_of(path) is Kind.PARAMS
    return False
