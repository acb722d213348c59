"""The files that a report is made from, by name and digest."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from capture_ros.errors import InputError
from capture_ros.files.disk import BAG_SUFFIXES
from capture_ros.files.log_files import Logs
from capture_ros.files.references import ObjectReference
from capture_ros.tasks import Task
from capture_ros.tasks.task import BUILT_IN

_BLOCK = 2**20


class Input(NamedTuple):
    """Something that a page was made from.

    Attributes:
        role: What it is, as in "Task".
        name: It has no absolute path.
        digests: The SHA-256 of its file, under "", or of each file of a bag. None if it has none.
        note: More about it.
    """

    role: str
    name: str
    digests: dict[str, str]
    note: str = ""

    @classmethod
    def of(cls, role: str, source: object) -> "Input":
        """For a `source` in this `role`: a file, a bag's folder, or data that is in no file.

        Raises:
            InputError: The file cannot be read.
        """
        if not isinstance(source, Path):
            return cls(role, "given in Python", {})
        require_rereadable(source)
        folder = source.parent if source.name == "metadata.yaml" else source
        try:
            if not folder.is_dir():
                return cls(role, shown(source), {"": _sha256(source)})
            files = sorted(
                file
                for file in folder.iterdir()
                if file.name.endswith(("metadata.yaml", *BAG_SUFFIXES))
            )
            return cls(role, shown(folder), {file.name: _sha256(file) for file in files})
        except OSError as error:
            raise InputError(
                f"{source}: cannot be read ({error.strerror}); check the path"
            ) from error


def require_rereadable(path: Path) -> None:
    """Raise InputError if `path` is a pipe or a device, which has no digest."""
    if os.path.exists(path) and not (path.is_file() or path.is_dir()):  # noqa: PTH110
        raise InputError(
            f"{path}: is not a plain file, and a report needs its digest; save it first"
        )


def _sha256(path: Path) -> str:
    total = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(_BLOCK):
            total.update(block)
    return total.hexdigest()


def shown(path: Path) -> str:
    """`path` from the current folder if it lies in that, and else only its last folder and name."""
    path = Path(os.path.abspath(path))  # noqa: PTH100, as a link keeps its own name
    here, home = Path.cwd(), Path.home()
    if path.is_relative_to(here) and here not in home.parents:
        return str(path.relative_to(here))
    return f"~/{path.name}" if path.parent == home else f"…/{path.parent.name}/{path.name}"


def task_name(task: Task) -> str:
    """What a page calls a `task`."""
    built_in = {path.absolute(): name for name, path in BUILT_IN.items()}
    return built_in.get(task.path) or shown(task.path) if task.path else "a task given in Python"


def task_inputs(task: Task, keys: Iterable[str]) -> Iterator[Input]:
    """The `task`, its maze, and the code that these `keys` of it refer to."""
    yield Input.of("Task", task.path)._replace(name=task_name(task))
    if task.maze_path:
        yield Input.of("Maze", task.maze_path)
    for key in keys:
        reference = task.spec.space.custom if key == "space" else getattr(task.spec, key)
        if not reference:
            continue
        role = f"Task's {key}"
        location, _, name = (part.strip() for part in reference.rpartition(":"))
        if isinstance(reference, ObjectReference):
            yield Input(role, f"{reference}, given in Python", {})
        elif location.endswith(".py"):
            file = task.source.folder / location
            found = Input.of(role, file) if file.is_file() else Input(role, shown(file), {})
            yield found._replace(name=f"{found.name}:{name}")
        else:
            yield Input(role, f"{location}:{name}", {}, "from an installed package")


def log_inputs(logs: Logs | None, were_fitted: bool) -> list[tuple[Input, Any]]:
    """Each file of `logs` by itself, as an input and as `read_logs` takes it. Arrays are one log.

    Raises:
        InputError: One cannot be read, or has the contents of another. If they `were_fitted` on,
            it is too late to refuse that, and their digests show it.
    """
    if isinstance(logs, Iterator):
        logs = list(logs)
    if logs is None or (isinstance(logs, list | tuple) and not logs):
        return []
    paths = (str, os.PathLike)
    has_paths = isinstance(logs, list | tuple) and any(isinstance(one, paths) for one in logs)
    sources: list[Any] = [*logs] if has_paths else [logs]  # type: ignore[misc]
    found = []
    seen: set[str] = set()
    for index, source in enumerate(sources, 1):
        source = Path(source) if isinstance(source, paths) else source
        entry = Input.of(f"Log {index}" if len(sources) > 1 else "Log", source)
        contents = {digest for name, digest in entry.digests.items() if name != "metadata.yaml"}
        if seen & contents and not were_fitted:
            raise InputError(f"{source}: is given twice, or is a copy of another log; give it once")
        seen |= contents
        found.append((entry, source))
    return found
