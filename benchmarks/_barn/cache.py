"""Results kept on disk, so that a benchmark that was cut short goes on where it stopped."""

import hashlib
import pickle
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TypeVar

from capture_ros.files.disk import atomic_write

_Result = TypeVar("_Result")
_ROOT = Path(__file__).parents[2]
_SIMULATORS = ("benchmarks/_barn", "capture_ros/sim", "capture_ros/robots/rover")
_PRODUCT = ("benchmarks/_barn", "capture_ros")


@cache
def code_digest(of_product: bool) -> str:
    """A checksum of the simulators' and rivals' code, or else of all the product's too."""
    digest = hashlib.sha256()
    for folder in _PRODUCT if of_product else _SIMULATORS:
        for pattern in ("*.py", "*.yaml"):
            for path in sorted((_ROOT / folder).rglob(pattern)):
                digest.update(path.read_bytes())
    return digest.hexdigest()


def kept(folder: Path, key: tuple[object, ...], compute: Callable[[], _Result]) -> _Result:
    """What `compute` gives: from `folder`, if it was run before for a `key` that prints alike."""
    path = folder / hashlib.sha256(repr(key).encode()).hexdigest()[:32]
    if path.exists():
        return pickle.loads(path.read_bytes())
    result = compute()
    folder.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as file:
        file.write(pickle.dumps(result))
    return result
