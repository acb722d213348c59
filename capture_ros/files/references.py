"""The Python objects that a task file names."""

import hashlib
import importlib
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from capture_ros.errors import InputError


def _import_file(path: Path) -> ModuleType:
    """Run a file once for each version of its text. It may import the files beside it."""
    name = f"_capture_{hashlib.sha256(bytes(path) + path.read_bytes()).hexdigest()[:16]}"
    if name not in sys.modules:
        module = ModuleType(name)
        module.__file__ = str(path)
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        sys.modules[name] = module
        try:
            exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), module.__dict__)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def resolve(reference: str, task_path: Path, key: str) -> Any:
    """Import `file.py:name`, relative to the task file, or `package.module:name`."""
    where = f"{task_path}: {key}"
    source, _, name = (part.strip() for part in reference.rpartition(":"))
    if not source or not name:
        raise InputError(f"{where}: write '{reference}' as file.py:name or package.module:name")
    try:
        if source.endswith(".py"):
            module = _import_file((task_path.parent / source).resolve())
        else:
            module = importlib.import_module(source)
    except Exception as error:
        raise InputError(f"{where}: {source} failed to load: {error!r}") from error
    if not hasattr(module, name):
        raise InputError(f"{where}: {source} does not define '{name}'")
    return getattr(module, name)
