"""Calibration on first use, kept in the user's cache."""

import hashlib
import json
import logging
from contextlib import suppress
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from capture_ros import __version__
from capture_ros.demo.settings import ServerSettings
from capture_ros.errors import InputError
from capture_ros.planning.methods import method_named
from capture_ros.regions import RegionPredictor, fit_regions, load_regions, save_regions
from capture_ros.tasks import Task

_SEED = 20_000  # far from the seeds that people type, so that their logs are held out
_logger = logging.getLogger(__name__)


def served_regions(task: Task, settings: ServerSettings) -> RegionPredictor:
    """The fitted file that the settings name, or else the method's own calibration."""
    if settings.fitted:
        predictor = load_regions(Path(settings.fitted).expanduser(), task.system)
    else:
        predictor = calibrated(task, settings.method)
    return predictor.at_alpha(settings.alpha) if settings.alpha else predictor


def cache_folder(task: Task) -> Path:
    """A folder of its own for each space, and each version of the code beside the task file."""
    digest = hashlib.sha256(json.dumps([__version__, task.system.describe()]).encode())
    for path in [task.path, *sorted(task.path.parent.glob("*.py"))]:
        digest.update(path.read_bytes())
    return user_cache_path("capture_ros") / f"{task.path.parent.name}-{digest.hexdigest()[:12]}"


def calibrated(task: Task, method_name: str) -> RegionPredictor:
    """The method's calibration. All methods share one log, which is collected once."""
    method, folder = method_named(method_name), cache_folder(task)
    steps = method.steps or task.spec.regions.steps
    fitted, log_path = folder / f"{method.grouping}-{steps}.npz", folder / "log.csv"
    with suppress(InputError):
        return load_regions(fitted, task.system)
    from capture_ros.files.log_files import read_logs, write_log
    from capture_ros.tasks.collect import collect

    try:
        log = read_logs([log_path], task.spec)
    except InputError:
        _logger.info("Calibrating on first use. The result is kept in %s", folder)
        log = collect(task, task.spec.exploration, _SEED)
        write_log(log_path, log, task.spec)
    _logger.info("Fitting the regions")
    rng = np.random.default_rng(_SEED)
    predictor = fit_regions(task.system, log, rng, steps=steps, grouping=method.grouping)
    save_regions(fitted, predictor)
    return predictor
