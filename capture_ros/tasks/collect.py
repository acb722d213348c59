"""Collecting a calibration log from a task's plant."""

from dataclasses import replace
from itertools import chain, count, starmap

import numpy as np

from capture_ros.arrays import Array, checked
from capture_ros.errors import InputError
from capture_ros.files.logs import Log
from capture_ros.files.references import holds_objects
from capture_ros.parallel import has_cluster, in_parallel
from capture_ros.progress import tracked
from capture_ros.tasks.sensor import SimulatedSensor
from capture_ros.tasks.task import Task

_BATCH = 2000  # steps from one seed, so that the log does not depend on the number of workers
_MAX_VALUES = 20_000_000  # in a log, which must fit in memory and be read back as CSV


def _explore(task: Task, steps: int, seed: list[int]) -> list[tuple[Array, Array]]:
    """Episodes of `steps` transitions in all, each as states (T + 1, d) and actions (T, m)."""
    plant = task.plant()
    spec = task.spec
    episodes = []
    for index in count():
        rng = np.random.default_rng([*seed, index])
        states, actions = plant.explore(rng)
        states = checked(states, spec.state, f"the state from {spec.plant}")
        actions = checked(actions, spec.action, f"the action from {spec.plant}")
        if not len(states) == len(actions) + 1 > 1:
            raise InputError(f"{spec.plant} must explore T actions and T + 1 states, with T > 0")
        if spec.sensor:
            states = np.array([*map(SimulatedSensor(spec, rng).read, states)])
        episodes.append((states[: steps + 1], actions[:steps]))
        steps -= len(actions)
        if steps <= 0:
            break
    return episodes


def collect(task: Task, steps: int, seed: int = 0) -> Log:
    """Explore with the task's plant, under a progress bar on stderr.

    The log holds what the task's `sensor` showed, if it has one.

    Args:
        task: It explores on every core; or in this process, if it holds objects given directly.
        steps: How many transitions to log.
        seed: The same seed gives the same log, on any number of cores.

    Raises:
        InputError: The plant is missing or faulty, or the log would hold over 20 million values,
            counting `episode` and `t`.
    """
    max_steps = _MAX_VALUES // (2 + len(task.spec.state) + len(task.spec.action))
    if not 1 <= steps <= max_steps:
        raise InputError(f"steps: {steps:,} cannot be logged; ask for 1 to {max_steps:,} at a time")
    task.plant()  # its faults are clearer here than in a worker
    unbuilt = replace(task)  # without the cached parts, which need not pickle
    jobs = [
        (unbuilt, min(_BATCH, steps - done), [seed, 1, batch])
        for batch, done in enumerate(range(0, steps, _BATCH))
    ]
    if holds_objects(task.spec) and not has_cluster():
        batches = tracked(starmap(_explore, jobs), "Exploring", len(jobs))
    else:
        batches = in_parallel(_explore, jobs, "Exploring")
    return Log.from_episodes(chain.from_iterable(batches))
