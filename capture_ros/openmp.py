"""Keeps the threaded kernels quick when other programs want the cores too.

An idle OpenMP thread spins for milliseconds. On a busy machine, a kernel then waits for a thread
that has spun away its turn, and a plan takes many times as long. So idle threads are made to sleep
soon, and `crew.py` gives work that must be punctual only the cores that are free.
"""

import os
import sys
from importlib.machinery import ExtensionFileLoader, ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

import numba

from capture_ros.program import SPINS

_POOL = "numba.np.ufunc.omppool"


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
