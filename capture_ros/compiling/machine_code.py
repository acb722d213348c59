"""From LLVM's text to machine code in this process, by numba's compiler and a cache on disk.

The cache goes by the text itself, so no change to a model, a helper or a constant leaves it stale.
"""

import pickle
import time
from contextlib import suppress
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

import numba
from llvmlite import binding
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from capture_ros.caches import is_writable, spare_cache, user_cache

ENTRY = "THE_ENTRY_POINT"  # what the text calls its function
_WORTH_KEEPING = 0.25  # seconds of compiling


class MachineCode(NamedTuple):
    """A function's `address`, which is valid while its `library` is kept."""

    address: int
    library: Any


@lru_cache(maxsize=64)
@global_compiler_lock  # type: ignore[untyped-decorator]
def machine_code(text: str) -> MachineCode:
    """The code of the function that is called ENTRY in a module's `text`."""
    codegen = cpu_target.target_context.codegen()
    digest = sha256(f"{text}{codegen.magic_tuple()}{numba.__version__}".encode()).hexdigest()
    name = f"rollout_{digest[:32]}"  # all functions share one engine, so each needs its own
    folder = _folder()
    library = folder and _stored(codegen, folder / name)
    if not library:
        began = time.process_time()
        library = codegen.create_library(name)
        library.enable_object_caching()
        module = binding.parse_assembly(text.replace(ENTRY, name))
        module.triple = binding.get_process_triple()
        library.add_llvm_module(module)
        library.finalize()
        if folder and time.process_time() - began > _WORTH_KEEPING:
            _store(library, folder / name)
    return MachineCode(library.get_pointer_to_function(name), library)


def _folder() -> Path | None:
    root = user_cache() if is_writable(user_cache()) else spare_cache()
    return root and root / "rollouts"


def _stored(codegen: Any, path: Path) -> Any:
    """The library in a file; or None, if that is missing or damaged."""
    with suppress(OSError):
        data = path.read_bytes()
        if sha256(data[32:]).digest() == data[:32]:
            return codegen.unserialize_library(pickle.loads(data[32:]))
    return None


def _store(library: Any, path: Path) -> None:
    """If this fails, or two processes write at once, only a later start is slower."""
    data = pickle.dumps(library.serialize_using_object_code())
    with suppress(OSError):
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(sha256(data).digest() + data)
