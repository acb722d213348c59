"""The demo through the camera, on boards that its calibration has not seen."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from benchmarks._common import demo_settings
from benchmarks._study.boards import Course
from benchmarks._study.logs import SEED, kept, logged
from benchmarks._study.trials import Result, outcomes
from capture_ros.conformal import Proportion
from capture_ros.demo.loop import run_loop
from capture_ros.files.logs import Log, label_changes
from capture_ros.parallel import in_parallel
from capture_ros.regions import RegionPredictor, check_coverage, fit_regions
from capture_ros.runtime import Observation
from capture_ros.tasks import load_task
from capture_ros.tasks.sensor import SimulatedSensor

_TASK = "labyrinth-camera"


class Seen(NamedTuple):
    """An episode's `result` and `alarms`, and how its regions did, one step ahead.

    They covered the `true` position, and the `measured` one, at this median `area` in mm².
    """

    result: Result
    alarms: int
    true: Proportion
    measured: Proportion
    area: float


@cache
def _fitted() -> RegionPredictor:
    """From the study's log of the `medium` board, as the camera would have shown it."""
    task = load_task(_TASK)

    def fit() -> RegionPredictor:
        log, rng = logged("nominal"), np.random.default_rng(SEED)
        runs = np.split(log.states, np.flatnonzero(label_changes(log.runs))[1:])
        shown = np.vstack([[*map(SimulatedSensor(task.spec, rng).read, run)] for run in runs])
        return fit_regions(task.system, Log(shown, log.actions, log.runs, log.episodes, log.roles))

    return kept("nominal", "camera", task.system, fit)


def _episode(board: Course, seed: int) -> Seen:
    settings = demo_settings("labyrinth", task=_TASK, maze=board.maze, seed=seed, episodes=1)
    task = settings.plant.load_task()
    predictor = RegionPredictor(task.system, *_fitted().calibrations)
    seen: list[Observation] = []
    recording = run_loop(task, predictor, settings, seen.append)
    log = np.array([now.state for now in seen]), np.array([now.applied for now in seen[1:]])
    measured = check_coverage(predictor.with_history, [log])
    result = Result(seen[-1].outcome, seen[-1].stamp / 1e9)
    area = 1e6 * measured.volume["median"]
    return Seen(result, len(recording.alarms), recording.covered(), measured.overall, area)


def through_camera(boards: list[Course], count: int, seed: int) -> dict[str, Any]:
    """The figures of `count` episodes over the `boards` in turn, with seeds from `seed` on."""
    _fitted()
    jobs = [(boards[index % len(boards)], seed + index) for index in range(count)]
    results, alarms, true, measured, areas = zip(
        *in_parallel(_episode, jobs, "camera"), strict=True
    )

    def pooled(parts: tuple[Proportion, ...]) -> float:
        return sum(one.hits for one in parts) / sum(one.count for one in parts)

    return {
        **outcomes(list(results)),
        "true_coverage": pooled(true),
        "measured_coverage": pooled(measured),
        "steps": sum(one.count for one in true),
        "median_area_mm2": float(np.median(areas)),
        "alarmed": int(np.count_nonzero(alarms)),
    }
