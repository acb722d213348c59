"""Independent jobs on every core."""

import signal
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any, TypeVar

from joblib import Parallel, cpu_count, delayed, parallel_config
from rich.console import Console
from rich.progress import track

_Result = TypeVar("_Result")


def in_parallel(
    function: Callable[..., _Result], jobs: Sequence[tuple[Any, ...]], label: str
) -> list[_Result]:
    """`function(*job)` for each job, in order, with a progress bar on stderr."""
    # Workers inherit the blocked signal, so that Ctrl-C reaches only us, and we stop them.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        with parallel_config(backend="loky", idle_worker_timeout=2):
            pool = Parallel(n_jobs=min(cpu_count(), len(jobs)), return_as="generator")
            results = pool(delayed(function)(*job) for job in jobs)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    with closing(results):
        return list(track(results, label, len(jobs), console=Console(stderr=True)))
