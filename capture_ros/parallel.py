"""Independent jobs on every core, or on a Dask cluster."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from capture_ros.errors import InputError
from capture_ros.progress import tracked

_Result = TypeVar("_Result")
_CLIENT: ContextVar[Any] = ContextVar("client", default=None)
_TIMEOUT = 20  # seconds to wait for a scheduler, and then for a worker


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    """Within this context, send jobs to the Dask scheduler at `address`; with None, stay local.

    Raises:
        InputError: Dask is not installed, or no scheduler or worker answers within 20 s.
    """
    if not address:
        yield
        return
    try:
        from distributed import Client
    except ModuleNotFoundError as error:
        raise InputError("--cluster needs Dask; run 'pip install distributed'") from error
    try:
        client = Client(address, timeout=_TIMEOUT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"--cluster: no Dask scheduler answers at {address}") from error
    with client:
        try:
            client.wait_for_workers(1, _TIMEOUT)
        except TimeoutError as error:
            raise InputError(f"--cluster: {address} has no worker; start one") from error
        token = _CLIENT.set(client)
        try:
            yield
        finally:
            _CLIENT.reset(token)


def has_cluster() -> bool:
    """Whether the caller is within `on_cluster`, with an address."""
    return _CLIENT.get() is not None


def _numbered(
    function: Callable[..., _Result], index: int, job: tuple[Any, ...]
) -> tuple[int, _Result]:
    return index, function(*job)


def as_finished(
    function: Callable[..., _Result], jobs: Sequence[tuple[Any, ...]]
) -> Iterator[tuple[int, _Result]]:
    """Yield the index and `function(*job)` of each of `jobs`, in the order that they finish.

    They run in other processes, so all must pickle: on the cluster if there is one, where a dead
    worker's jobs are run again, or else on every core.
    """
    if client := _CLIENT.get():
        from distributed import as_completed

        futures = [
            client.submit(_numbered, function, *pair, pure=False) for pair in enumerate(jobs)
        ]
        yield from (future.result() for future in as_completed(futures, loop=client.loop))
        return
    from joblib import Parallel, cpu_count, delayed, parallel_config

    # A pool that is left early, as by an interrupt or a test that has failed, warns of its jobs.
    warnings.filterwarnings("ignore", r"\d+ tasks (which|have)", module="joblib")
    with ExitStack() as workers:
        with _signals_held(), parallel_config(backend="loky", idle_worker_timeout=2, **_tethered()):
            pool = Parallel(n_jobs=min(cpu_count(), len(jobs)), return_as="generator_unordered")
            results = pool(delayed(_numbered)(function, *pair) for pair in enumerate(jobs))
            workers.callback(results.close)
        yield from results


@contextmanager
def one_worker() -> Iterator[Callable[..., Any]]:
    """Gives a function that runs `function(*arguments)` in one other process, until the exit."""
    from joblib.externals.loky import ProcessPoolExecutor

    def call(function: Callable[..., _Result], *arguments: Any) -> _Result:
        with _signals_held():
            future = pool.submit(function, *arguments)
        return future.result()

    pool = ProcessPoolExecutor(1, **_tethered())
    try:
        yield call
    finally:
        pool.shutdown(kill_workers=True)


def _tethered() -> dict[str, Any]:
    """A pool's arguments that end its workers with this process, even if that is killed."""
    return {"initializer": _end_with, "initargs": (os.getpid(),)}


def _end_with(parent: int) -> None:

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _signals_held() -> Iterator[None]:
    """A worker that is abandoned half started prints a traceback, so signals wait until the end.

    Workers inherit a blocked SIGINT, so that Ctrl-C reaches only us, and we stop them. Any thread
    may still take a signal, so the handlers are set aside too.
    """
    held: list[int] = []
    handlers = {}
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):
            handlers[number] = signal.signal(number, lambda caught, frame: held.append(caught))
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for caught in held:
            signal.raise_signal(caught)


def in_parallel(
    function: Callable[..., _Result], jobs: Sequence[tuple[Any, ...]], label: str
) -> list[_Result]:
    """`function(*job)` for each of `jobs`, in order, under a progress bar with this `label`."""
    results = tracked(as_finished(function, jobs), label, len(jobs))
    return [result for _, result in sorted(results)]
