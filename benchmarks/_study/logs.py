"""A log of each changed robot on the `medium` board, and the fits to it, kept in the cache."""

import hashlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from benchmarks._study import plants
from capture_ros.files.log_files import read_logs, write_log
from capture_ros.files.logs import Log
from capture_ros.regions import RegionPredictor, System, load_regions, save_regions
from capture_ros.robots.labyrinth import plant, rig
from capture_ros.tasks import load_task
from capture_ros.tasks.first_use import cache_folder

SEED = 30_000
_EPISODE = 40  # steps
_CHANGED_STEPS = 20_000


def logged(condition: str) -> Log:
    """The exploration of the robot in a `condition`. The nominal one's is as long as the demo's."""
    task = load_task("labyrinth")
    sources = b"".join(Path(module.__file__).read_bytes() for module in (plant, rig, plants))
    version = hashlib.sha256(sources).hexdigest()[:12]
    path = user_cache_path("capture_ros") / f"logs-{version}" / f"{condition}.parquet"
    if not path.exists():
        robot, rng = plants.plant_in(condition, task), np.random.default_rng(SEED)
        steps = task.spec.exploration if condition == "nominal" else _CHANGED_STEPS
        log = Log.from_episodes(robot.explore(rng) for _ in range(steps // _EPISODE))
        write_log(path, log, task.spec)
    return read_logs(path, task.spec)


def kept(
    condition: str, name: str, system: System, fit: Callable[[], RegionPredictor]
) -> RegionPredictor:
    """The regions of a `system` under this `condition` and `name`, which `fit` makes only once."""
    path = cache_folder(load_task("labyrinth")) / condition / f"{name}.npz"
    if not path.exists():
        save_regions(path, fit())
    return load_regions(path, system)
