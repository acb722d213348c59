"""Collecting a calibration log from a task's plant."""

from itertools import chain, count
from pathlib import Path

import numpy as np

from capture_ros.arrays import Array, checked
from capture_ros.errors import InputError
from capture_ros.files.logs import Log
from capture_ros.parallel import in_parallel
from capture_ros.tasks.task import Task, load_task

_BATCH = 2000  # steps from one seed, so that the log does not depend on the number of workers
_MOST_VALUES = 20_000_000  # in a log, which must fit in memory and be read back as CSV


def _explore(
    path: Path, maze: Path | None, steps: int, seed: list[int]
) -> list[tuple[Array, Array]]:
    task, episodes = load_task(path, maze), []
    plant, spec = task.plant(), task.spec
    for index in count():
        states, actions = plant.explore(np.random.default_rng([*seed, index]))
        states = checked(states, spec.state, f"the state from {spec.plant}")
        actions = checked(actions, spec.action, f"the action from {spec.plant}")
        if not len(states) == len(actions) + 1 > 1:
            raise InputError(f"{spec.plant} must explore T actions and T + 1 states, with T > 0")
        episodes.append((states[: steps + 1], actions[:steps]))
        steps -= len(actions)
        if steps <= 0:
            break
    return episodes


def collect(task: Task, steps: int, seed: int) -> Log:
    """Explore for `steps` transitions on every core, with a progress bar on stderr.

    Raises InputError for a log of over 20 million values, counting `episode` and `t`.
    """
    most = _MOST_VALUES // (2 + len(task.spec.state) + len(task.spec.action))
    if not 1 <= steps <= most:
        raise InputError(f"steps: {steps:,} cannot be logged; ask for 1 to {most:,} at a time")
    task.plant()  # its faults are clearer here than in a worker
    sizes = [min(_BATCH, steps - done) for done in range(0, steps, _BATCH)]
    jobs = [(task.path, task.maze_path, size, [seed, 1, batch]) for batch, size in enumerate(sizes)]
    batches = in_parallel(_explore, jobs, "Exploring")
    return Log.from_episodes(chain.from_iterable(batches))
