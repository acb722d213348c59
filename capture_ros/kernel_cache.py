"""numba's disk cache of compiled kernels, made tolerant of full, read-only and damaged disks."""

import hashlib
import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from numba import config
from numba.core.caching import FunctionCache, NullCache
from numba.core.runtime import rtsys

from capture_ros.caches import spare_cache


class _KernelCache(FunctionCache):
    """A failed read falls back to compiling, and a failed write is ignored."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._sources = _sources_digest(function.__module__)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba's own first imports its whole compiler. Machine code needs only the runtime."""
        from numba.cpython import hashing  # noqa: F401  (which defines symbols too)

        rtsys.initialize(context)
        try:
            return self._load_overload(signature, context)
        except Exception:  # a file that was cut short fails in any of pickle's ways
            self._drop_index()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except Exception:
            self._drop_index()

    def _drop_index(self) -> None:
        """Numba writes the index first, so after a failure it may point to a stale kernel."""
        with suppress(OSError):
            Path(self._cache_file._index_path).unlink()

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        """Add the callees' sources: a kernel embeds their code, but numba watches only its file."""
        return super()._index_key(signature, codegen), self._sources


@cache
def _sources_digest(module_name: str) -> str:
    """A digest of a module, and of each that it takes kernels from, however indirectly."""
    modules = [sys.modules[module_name]]
    for module in modules:
        modules += {*_kernel_sources(module)} - {*modules}
    sources = sorted(Path(inspect.getfile(module)).read_bytes() for module in modules)
    return hashlib.sha256(b"".join(sources)).hexdigest()


def _kernel_sources(module: ModuleType) -> list[ModuleType]:
    """The modules of its own package that `module` imports, or imports a kernel from."""
    package = module.__name__.partition(".")[0]
    names = [
        value.__name__ if isinstance(value, ModuleType) else value.__module__
        for value in vars(module).values()
        if isinstance(value, ModuleType) or type(value).__module__.startswith("numba.")
    ]
    return [sys.modules[name] for name in names if name.startswith(f"{package}.")]


def kernel_cache(function: Callable[..., Any]) -> Any:
    """The disk cache for `function`: in numba's usual folder, else the spare one, else none."""
    with suppress(RuntimeError, OSError):  # numba found no folder that it may write to
        return _KernelCache(function)
    if spare := spare_cache():
        usual = config.CACHE_DIR
        config.CACHE_DIR = str(spare / "kernels")
        try:
            with suppress(RuntimeError, OSError):
                return _KernelCache(function)
        finally:
            config.CACHE_DIR = usual
    return NullCache()
