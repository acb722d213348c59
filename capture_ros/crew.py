"""How many threads a job that recurs, such as a plan, should take. No result depends on it."""

import os
import sys
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.np.ufunc import parallel

_STAT = Path("/proc/stat")
_WINDOW = 0.25  # seconds over which the load is measured
_SLACK = 0.3  # the share of a core that others may use, and it still counts as free
_LEAST_SHARE = 150e-6  # seconds of work that are worth waking a thread for
_Result = TypeVar("_Result")


def _spare_seconds() -> float:
    """The time so far that this process's cores have spent idle, or on it. NaN if unknown."""
    try:
        ours = {f"cpu{core}" for core in os.sched_getaffinity(0)}
        rows = [line.split(maxsplit=6) for line in _STAT.read_text().splitlines()]
    except (AttributeError, OSError):  # not Linux
        return float("nan")
    ticks = sum(int(row[4]) + int(row[5]) for row in rows if row[0] in ours)
    return ticks / os.sysconf("SC_CLK_TCK") + time.process_time() if ticks else float("nan")


def with_threads(most: int, job: Callable[..., _Result], *arguments: Any) -> _Result:
    """`job(*arguments)`, whose kernels take at `most` so many threads."""
    allowed = _pool()._get_num_threads()
    if allowed <= most:
        return job(*arguments)
    parallel._set_num_threads(most)
    try:
        return job(*arguments)
    finally:
        parallel._set_num_threads(allowed)


@cache
def _pool() -> Any:
    """numba's, started. Its public functions take two locks, which cost a tenth of a small plan."""
    numba.get_num_threads()
    return parallel


class Crew:
    """Runs a job on as many threads as it kept busy last time, if their cores are free.

    A sleeping thread takes tens of microseconds to wake. On a core that another program wants, it
    may take milliseconds.
    """

    def __init__(self) -> None:
        self._size = 1
        self._free = sys.maxsize
        self._since = time.perf_counter()
        self._spare = _spare_seconds()

    def run(self, job: Callable[..., _Result], *arguments: Any) -> _Result:
        """The result of `job(*arguments)`."""
        began = time.perf_counter()
        size = min(self._size, self._free_cores(began)) if self._size > 1 else 1
        result = with_threads(size, job, *arguments)
        work = (time.perf_counter() - began) * size
        self._size = min(max(int(work / _LEAST_SHARE), 1), numba.config.NUMBA_NUM_THREADS)
        return result

    def _free_cores(self, now: float) -> int:
        """How many cores other programs have lately left free."""
        elapsed = now - self._since
        if elapsed >= _WINDOW:
            spare = _spare_seconds()
            cores = (spare - self._spare) / elapsed
            self._since = now
            self._spare = spare
            self._free = max(1, int(cores + _SLACK)) if cores >= 0 else sys.maxsize
        return self._free
