"""Refusing, before any long work, an output that cannot be written or would lose a file."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from capture_ros.errors import InputError
from capture_ros.files.disk import not_replaced, require_kind, same_file, would_lose, writing_to
from capture_ros.files.kinds import Kind, columns_of

Inputs = Iterable[Path | None]
_FIGURES = {".png": Kind.PNG, ".pdf": Kind.PDF, ".svg": Kind.SVG}
_OWN_COLUMNS = {Kind.LOG: {"episode", "t"}, Kind.STARTS: {"episode", "role"}}


def require_apart(path: Path, inputs: Inputs) -> None:
    """Refuse an output that is one of the `inputs`, or lies in one that is a bag's folder."""
    target = Path(os.path.realpath(path))
    for other in filter(None, inputs):
        if same_file(path, other) or target.is_relative_to(os.path.realpath(other)):
            raise InputError(f"{path}: this command uses that file too; write to another")


def require_writable_folder(path: Path) -> None:
    """Refuse a folder that can be neither written in nor made."""
    target = Path(os.path.realpath(path))
    nearest = next(folder for folder in (target, *target.parents) if os.path.lexists(folder))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"{path}: cannot be written, because {nearest} is not a writable folder")


def require_writable(path: Path, kind: Kind, inputs: Inputs = ()) -> None:
    """Refuse a file that cannot be written, is an input, or exists and is of another kind."""
    require_apart(path, inputs)
    with writing_to(path) as target:
        require_writable_folder(target.parent)
    require_kind(path, kind)


def require_table(path: Path, kind: Kind, names: Sequence[str], inputs: Inputs) -> None:
    """The same for a table of `names`. One with other columns is another robot's, or has notes."""
    require_writable(path, kind, inputs)
    own = _OWN_COLUMNS[kind]
    with writing_to(path) as target:
        if would_lose(target) and {*columns_of(target), *own} != {*names, *own}:
            raise not_replaced(path, f"{kind.value} for this task")


def require_plottable(plot: Path | None, inputs: Inputs) -> None:
    """The same for a figure, if one is asked for."""
    if plot is None:
        return
    if plot.suffix.lower() not in _FIGURES:
        raise InputError(f"{plot}: --plot needs a name that ends in .png, .pdf or .svg")
    require_writable(plot, _FIGURES[plot.suffix.lower()], inputs)


def require_demo_folder(folder: Path, bag: bool) -> None:
    """Refuse a folder in which a demo would replace anything but an earlier demo's files."""
    require_writable_folder(folder)
    summary = folder / "summary.json"
    require_writable(summary, Kind.SUMMARY)
    files = {"log.csv": Kind.LOG, "picture.png": Kind.PNG, "animation.gif": Kind.GIF}
    for name, kind in (files | ({"demo.mcap": Kind.MCAP} if bag else {})).items():
        require_writable(folder / name, kind)
        if would_lose(folder / name) and not summary.exists():
            raise not_replaced(folder / name, "an earlier demo's")
