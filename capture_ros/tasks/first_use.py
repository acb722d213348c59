"""Calibration on first use, kept in the user's cache."""

import fcntl
import hashlib
import json
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np

from capture_ros import __version__
from capture_ros.caches import user_cache, writable_cache
from capture_ros.errors import InputError
from capture_ros.files.logs import Log
from capture_ros.planning.methods import method_named
from capture_ros.regions import RegionPredictor, fit_regions, load_regions, save_regions
from capture_ros.tasks.task import Task

_SEED = 20_000  # far from the seeds that people type, so that their logs are held out
_logger = logging.getLogger(__name__)


def cache_folder(task: Task) -> Path:
    """Where calibrations of `task` are written: in the user's cache, unless that is read-only."""
    return writable_cache() / _folder_name(task)


def _folder_name(task: Task) -> str:
    """A name for each space, and each version of the code and MJCF beside the task file."""
    if task.path is None:
        raise InputError("only a task file is calibrated on first use; call fit_regions")
    digest = hashlib.sha256(json.dumps([__version__, task.system.describe()]).encode())
    beside = task.path.parent
    for path in [task.path, *sorted(beside.glob("*.py")), *sorted(beside.glob("*.xml"))]:
        digest.update(path.read_bytes())
    return f"{task.path.parent.name}-{digest.hexdigest()[:12]}"


def fitted_or_calibrated(task: Task, fitted: str, method_name: str = "capture") -> RegionPredictor:
    """The regions of `task` in the file `fitted`; or, if that is empty, as `calibrated` gives them.

    `method_name` is only for the latter.
    """
    if fitted:
        return load_regions(Path(fitted).expanduser(), task.system)
    return calibrated(task, method_name)


def calibrated(task: Task, method_name: str) -> RegionPredictor:
    """The calibration of `task` for the planner's method `method_name`, from the cache or new.

    All methods share one log, which is collected once, from the task's plant.

    Raises:
        InputError: There is no such method; or nothing is cached, and the task has no plant.
    """
    method = method_named(method_name)
    folder = cache_folder(task)
    steps = method.steps or task.spec.regions.steps
    name = f"{method.grouping}-{steps}.npz"
    # A home that has become read-only may still hold what was kept before.
    folders = [*dict.fromkeys([user_cache() / folder.name, folder])]
    with _in_turn(folder):
        for cached in folders:
            with suppress(InputError):
                return load_regions(cached / name, task.system)
        log = _exploration_log(task, folders)
        _logger.info("Fitting the regions")
        rng = np.random.default_rng(_SEED)
        predictor = fit_regions(task.system, log, rng, steps=steps, grouping=method.grouping)
        _keep(folder / name, lambda path: save_regions(path, predictor))
    return predictor


@contextmanager
def _in_turn(folder: Path) -> Iterator[None]:
    """Wait for any process that works in `folder`, so that nodes launched together fit once."""
    with ExitStack() as held:
        with suppress(OSError):  # without the lock, work is only repeated
            folder.mkdir(parents=True, exist_ok=True)
            handle = os.open(folder, os.O_RDONLY)
            held.callback(os.close, handle)
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield


def _exploration_log(task: Task, folders: list[Path]) -> Log:
    """The log in any of `folders`, or else a new one, which is kept in the last."""
    from capture_ros.files.log_files import read_logs, write_log
    from capture_ros.tasks.collect import collect

    for folder in folders:
        with suppress(InputError):
            return read_logs([folder / "log.csv"], task.spec)
    _logger.info("Calibrating on first use. The result is kept in %s", folders[-1])
    log = collect(task, task.spec.exploration, _SEED)
    _keep(folders[-1] / "log.csv", lambda path: write_log(path, log, task.spec))
    return log


def _keep(path: Path, write: Callable[[Path], None]) -> None:
    """Replace a file of the cache. If that fails, only the next start is slower."""
    try:
        path.unlink(missing_ok=True)
        write(path)
    except (InputError, OSError) as error:
        _logger.warning("Not kept for next time: %s", error)
