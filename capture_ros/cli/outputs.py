"""Refusing, before any long work, an output that cannot be written or would lose a file."""

import os
from collections.abc import Sequence
from pathlib import Path

from capture_ros.caches import is_writable
from capture_ros.errors import InputError
from capture_ros.files.disk import not_replaced, require_kind, same_file, would_lose, writing_to
from capture_ros.files.kinds import Kind, columns_of

Inputs = Sequence[Path | None]
_FIGURES = {".png": Kind.PNG, ".pdf": Kind.PDF, ".svg": Kind.SVG}
_OWN_COLUMNS = {Kind.LOG: {"episode", "t"}, Kind.STARTS: {"episode", "role"}}


def require_apart(path: Path, inputs: Inputs) -> None:
    """Raise InputError if `path` is one of the `inputs`, or lies in one that is a bag's folder."""
    target = Path(os.path.realpath(path))
    for other in filter(None, inputs):
        if same_file(path, other) or target.is_relative_to(os.path.realpath(other)):
            raise InputError(f"{path}: this command uses that file too; write to another")


def require_writable_folder(path: Path) -> None:
    """Raise InputError if the folder `path` can be neither written in nor made. It is not made."""
    target = Path(os.path.realpath(path))
    nearest = next(folder for folder in (target, *target.parents) if os.path.lexists(folder))
    if not is_writable(nearest):
        raise InputError(f"{path}: cannot be written, because {nearest} is not a writable folder")


def _require_place(path: Path, inputs: Inputs) -> None:
    require_apart(path, inputs)
    with writing_to(path) as target:
        require_writable_folder(target.parent)


def require_writable(path: Path, kind: Kind, inputs: Inputs = ()) -> None:
    """Raise InputError if `path` is unwritable, is among `inputs`, or holds another `kind`."""
    _require_place(path, inputs)
    require_kind(path, kind)


def require_new(path: Path, inputs: Inputs) -> None:
    """Raise InputError if `path` is unwritable, is among `inputs`, or holds anything at all."""
    _require_place(path, inputs)
    with writing_to(path) as target:
        if would_lose(target):
            raise InputError(f"{path}: exists, and is kept; write to another file, or delete it")


def require_table(path: Path, kind: Kind, names: Sequence[str], inputs: Inputs) -> None:
    """As `require_writable` of `path`, `kind` and `inputs`, for a table of the task's `names`.

    Raises InputError too for one with other columns, which is another robot's, or has notes.
    """
    require_writable(path, kind, inputs)
    extra = _OWN_COLUMNS[kind]
    with writing_to(path) as target:
        if would_lose(target) and {*columns_of(target), *extra} != {*names, *extra}:
            raise not_replaced(path, f"{kind.value} for this task")


def require_plottable(plot: Path | None, inputs: Inputs) -> None:
    """Raise InputError for a `plot`, if any, that is no writable figure or is among `inputs`."""
    if plot is None:
        return
    if plot.suffix.lower() not in _FIGURES:
        raise InputError(f"{plot}: --plot needs a name that ends in .png, .pdf or .svg")
    require_writable(plot, _FIGURES[plot.suffix.lower()], inputs)


def require_report(report: Path | None, inputs: Inputs) -> None:
    """Raise InputError for a `report`, if any, that is no writable page or is among `inputs`.

    It reads those again, so none may be a pipe.
    """
    if report is None:
        return
    if report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{report}: a report needs a name that ends in .html")
    require_writable(report, Kind.REPORT, inputs)
    from capture_ros.reports.inputs import require_rereadable

    for path in filter(None, inputs):
        require_rereadable(path)


def require_demo_folder(folder: Path, bag: bool) -> None:
    """Raise InputError if a demo would replace anything in `folder` but an earlier demo's files.

    With `bag`, its recording is among them.
    """
    require_writable_folder(folder)
    summary = folder / "summary.json"
    require_writable(summary, Kind.SUMMARY)
    files = {"log.csv": Kind.LOG, "picture.png": Kind.PNG, "animation.gif": Kind.GIF}
    if bag:
        files["demo.mcap"] = Kind.MCAP
    for name, kind in files.items():
        require_writable(folder / name, kind)
        if would_lose(folder / name) and not summary.exists():
            raise not_replaced(folder / name, "an earlier demo's")
