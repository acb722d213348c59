"""Digests that tell whether a task, or this package, is the one that was tested."""

import ast
import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from capture_ros import __version__
from capture_ros.files.disk import read_bytes
from capture_ros.files.yaml_file import read_yaml
from capture_ros.tasks.task import Task

_PACKAGE = Path(__file__).parent.parent
# These decide nothing that a robot does; or colcon writes them, so that only its install has them.
_INCIDENTAL = ("cli", "viz", "reports", "certify", "msg", "srv", "action", "__init__.py")


def task_digest(task: Task) -> str:
    """The SHA-256 of the values of a `task`'s keys, of its maze, and of its own Python files.

    Those are the files that it refers to, and any beside them that they import. The task file's
    place, comments and order of keys do not count.
    """
    keys = task.spec.model_dump(mode="json", exclude={"messages": True, "space": {"maze"}})
    maze = read_yaml(task.maze_path) if task.maze_path else None
    total = hashlib.sha256(json.dumps([keys, maze], sort_keys=True, default=str).encode())
    files = [*dict.fromkeys(_referred_files(task))]
    for file in files:
        source = read_bytes(file)
        total.update(b"\n".join(source.splitlines()))
        files += [one for one in _imported_beside(file, source) if one not in files]
    return total.hexdigest()


def _referred_files(task: Task) -> Iterator[Path]:
    """This package's own are left to `release`."""
    spec = task.spec
    costs = [spec.costs[name] for name in sorted(spec.costs)]
    parts = (spec.model, spec.space.custom, spec.plant, spec.mission, spec.rollout)
    for reference in (*parts, spec.success, spec.failure, *costs):
        location = reference.rpartition(":")[0].strip() if isinstance(reference, str) else ""
        if location.endswith(".py"):
            if (task.source.folder / location).is_file():
                yield task.source.folder / location
        elif location and location.partition(".")[0] != _PACKAGE.name:
            with suppress(ImportError):
                module = find_spec(location)
                if module and module.has_location and module.origin:
                    yield Path(module.origin)


def _imported_beside(file: Path, source: bytes) -> list[Path]:
    names = set()
    with suppress(SyntaxError, ValueError):  # which loading the file reports
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names |= {getattr(node, "module", None), *(alias.name for alias in node.names)}
    paths = (file.parent / f"{name.rpartition('.')[2]}.py" for name in filter(None, names))
    return sorted(path for path in paths if path.is_file())


@cache
def release() -> str:
    """This package's version, and a digest of the code in it that decides what a robot does."""
    total = hashlib.sha256()
    for path in sorted(_PACKAGE.rglob("*.py")):
        if path.relative_to(_PACKAGE).parts[0] not in _INCIDENTAL:
            total.update(path.read_bytes())
    return f"{__version__}+{total.hexdigest()[:12]}"
