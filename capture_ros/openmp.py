"""Keeps the threaded kernels quick when other programs want the cores too.

An idle OpenMP thread spins for milliseconds. On a busy machine, a kernel then waits for a thread
that has spun away its turn, and a plan takes many times as long. So idle threads are made to sleep
soon, and work that must be punctual takes only the cores that are free.
"""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ExtensionFileLoader, ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

import numba

from capture_ros.program import SPINS

_POOL = "numba.np.ufunc.omppool"
_STAT = Path("/proc/stat")
_WINDOW = 0.25  # seconds over which the load is measured
_SLACK = 0.3  # the share of a core that others may use, and it still counts as free


class _PoolLoader(ExtensionFileLoader):
    """Loads numba's pool with a limit on spinning in the environment, and then takes that away.

    GNU OpenMP reads the limit once, as it is loaded. So it is too late if torch came first, whose
    pool the kernels then share. A second pool would be worse, as the two fight for the cores.
    """

    @classmethod
    def find_spec(cls, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == _POOL else None
        if spec and spec.origin:
            spec.loader = cls(name, spec.origin)
        return spec

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        if {"GOMP_SPINCOUNT", "OMP_WAIT_POLICY"} & os.environ.keys():  # the user has chosen
            return super().create_module(spec)
        os.environ["GOMP_SPINCOUNT"] = SPINS
        try:
            return super().create_module(spec)
        finally:
            del os.environ["GOMP_SPINCOUNT"]


def prefer_sleeping_pool() -> None:
    """Have numba take such a pool. Nothing is loaded until the first threaded kernel needs it."""
    # numba would take TBB wherever it is installed, and TBB has no such limit.
    # NUMBA_THREADING_LAYER still has the last word.
    if "NUMBA_THREADING_LAYER_PRIORITY" not in os.environ:
        numba.config.THREADING_LAYER_PRIORITY = ["omp", "tbb", "workqueue"]
    sys.meta_path.insert(0, _PoolLoader)


def _spare_seconds() -> float:
    """The time so far that this process's cores have spent idle, or on it. NaN if unknown."""
    try:
        ours = {f"cpu{core}" for core in os.sched_getaffinity(0)}
        rows = [line.split(maxsplit=6) for line in _STAT.read_text().splitlines()]
    except (AttributeError, OSError):  # not Linux
        return float("nan")
    ticks = sum(int(row[4]) + int(row[5]) for row in rows if row[0] in ours)
    return ticks / os.sysconf("SC_CLK_TCK") + time.process_time() if ticks else float("nan")


class _Load:
    """Counts the cores that other programs have lately left free."""

    def __init__(self) -> None:
        self._since = time.monotonic()
        self._spare = _spare_seconds()
        self._free = sys.maxsize

    def free_cores(self) -> int:
        now = time.monotonic()
        elapsed = now - self._since
        if elapsed >= _WINDOW:
            spare = _spare_seconds()
            cores = (spare - self._spare) / elapsed
            self._since = now
            self._spare = spare
            self._free = max(1, int(cores + _SLACK)) if cores >= 0 else sys.maxsize
        return self._free


_load = _Load()


@contextmanager
def on_free_cores() -> Iterator[None]:
    """Meanwhile, give this thread's kernels no more threads than there are free cores.

    It also serves as a decorator. No kernel's result depends on its number of threads.
    """
    allowed = numba.get_num_threads()
    numba.set_num_threads(min(allowed, _load.free_cores()))
    try:
        yield
    finally:
        numba.set_num_threads(allowed)
