"""The Python objects that a task refers to: by a string, or by giving the object itself."""

import hashlib
import importlib
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any

from pydantic import BaseModel, WrapValidator

from capture_ros.errors import InputError
from capture_ros.files.schema import Name


class ObjectReference(str):
    """An object that a task gives directly. As a string, this is its name for messages.

    Attributes:
        target: The object.
    """

    target: Any


def _as_reference(value: Any, check_string: Callable[[Any], str]) -> str:
    if isinstance(value, ObjectReference):
        return value
    if isinstance(value, str | int | float | list | dict | None):
        return check_string(value)
    named = getattr(value, "func", value)  # a partial goes by its function's name
    reference = ObjectReference(getattr(named, "__name__", type(value).__name__))
    reference.target = value
    return reference


# The type of a key that takes `file.py:name`, `package.module:name` or the object itself.
Reference = Annotated[Name, WrapValidator(_as_reference)]


def holds_objects(spec: Any) -> bool:
    """Whether any reference in `spec`, at any depth, is an object that was given directly.

    Work on those stays in this process. A worker's copy of a closure would repeat the noise of a
    generator that it captured, and a handle to hardware cannot be copied at all.
    """
    if isinstance(spec, BaseModel | dict):
        return any(map(holds_objects, dict(spec).values()))
    return isinstance(spec, ObjectReference)


@dataclass(frozen=True)
class Source:
    """Where a task came from. As a string, it names the task in messages.

    Attributes:
        path: The task file, or None for a mapping.
        folder: The absolute folder that the task's file names are relative to.
    """

    path: Path | None
    folder: Path

    def __str__(self) -> str:
        return str(self.path or "the task")

    def resolve(self, reference: str | None, key: str) -> Any:
        """The object that `reference`, the value of the task's `key`, stands for.

        Raises:
            InputError: The reference is missing or malformed, its module fails to load, or the
                module lacks the name.
        """
        where = f"{self}: {key}"
        if isinstance(reference, ObjectReference):
            return reference.target
        if not reference:
            raise InputError(f"{where}: is missing; add '{key}: file.py:name'")
        location, _, name = (part.strip() for part in reference.rpartition(":"))
        if not location or not name:
            raise InputError(f"{where}: write '{reference}' as file.py:name or package.module:name")
        try:
            if location.endswith(".py"):
                module = _import_file((self.folder / location).resolve())
            else:
                module = importlib.import_module(location)
        except Exception as error:
            raise InputError(f"{where}: {location} failed to load: {error!r}") from error
        if not hasattr(module, name):
            raise InputError(f"{where}: {location} does not define '{name}'")
        return getattr(module, name)


def _import_file(path: Path) -> ModuleType:
    """Run a file once for each version of its text. It may import the files beside it."""
    code = path.read_bytes()
    name = f"_capture_{hashlib.sha256(bytes(path) + code).hexdigest()[:16]}"
    if name not in sys.modules:
        module = ModuleType(name)
        module.__file__ = str(path)
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        sys.modules[name] = module
        try:
            exec(compile(code, path, "exec", dont_inherit=True), module.__dict__)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
