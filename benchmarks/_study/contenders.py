"""Every way to treat uncertainty in the study. In each condition, all share one log and model."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks._common import demo_settings
from benchmarks._study.plants import PLANTS
from capture_ros.arrays import Array
from capture_ros.files.logs import Log
from capture_ros.parallel import in_parallel
from capture_ros.planning import Planner, PlannerSettings, Problem, RiskTerm, Rollouts
from capture_ros.planning.methods import METHODS
from capture_ros.regions import (
    Parameter,
    RegionPredictor,
    System,
    fit_regions,
    load_regions,
    save_regions,
)
from capture_ros.regions.calibration import Grouping
from capture_ros.tasks import Task, load_task
from capture_ros.tasks.first_use import cache_folder

_SEED, _EPISODE = 30_000, 40
Knobs = dict[str, float]


class Gaussian(System):
    """LUCCa's score: the Mahalanobis distance from the planar Gaussian that fits the particles."""

    def score(self, particles: Array, scales: Array, k: int, points: Array) -> Array:
        """The variances have the same floor as every other contender's scale."""
        x, y = (particles[:, axis] for axis in self.axes)
        mean_x, mean_y = x.mean(axis=1), y.mean(axis=1)
        products = np.einsum("tln,tln->tn", x - mean_x[:, None], y - mean_y[:, None])
        rho = products / (x.shape[1] * scales[:, 0] * scales[:, 1])
        u, v = (points[:, 0] - mean_x) / scales[:, 0], (points[:, 1] - mean_y) / scales[:, 1]
        return np.sqrt(np.maximum(u * u - 2 * rho * u * v + v * v, 0) / (1 - rho * rho))


class _HardMargin(RiskTerm):
    """Charges 1 for each step at which the mean path is within the margin of a hazard."""

    def step_risks(self, rollouts: Rollouts, settings: PlannerSettings) -> Array:
        return rollouts.clearance < settings.margin


class Contender(NamedTuple):
    """The planner's `method`, which sets the cost of a hazard, and how its regions are fitted."""

    method: str
    grouping: Grouping = "local"
    k: int | None = None
    form: type[System] = System
    hard: bool = False


CONTENDERS = {
    "capture": Contender("capture"),
    # As published: one step ahead, and hit or miss.
    "one-step": Contender("one-step"),
    "uncalibrated": Contender("one-step", "uncalibrated"),
    "global": Contender("one-step", "global"),
    "gaussian": Contender("one-step", "unlabelled", form=Gaussian),
    "no-label": Contender("one-step", "unlabelled"),
    "k=1": Contender("one-step", k=1),
    # The demo's methods of these names, which have our several steps and graded risk.
    "uncalibrated+": Contender("capture", "uncalibrated"),
    "global+": Contender("capture", "global"),
    "soft-margin": Contender("margin"),
    "hard-margin": Contender("margin", hard=True),
}


def _system(task: Task, contender: Contender) -> System:
    own = task.spec.regions
    steps = 1 if contender.method == "one-step" else own.steps
    regions = own.model_copy(update={"k": contender.k or own.k, "steps": steps})
    return contender.form(
        task.spec.model_copy(update={"regions": regions}), task.space, task.system.model
    )


def _path(condition: str, name: str) -> Path:
    own = "capture" if CONTENDERS[name].method == "margin" else name
    return cache_folder(load_task("labyrinth")) / condition / f"{own}.npz"


def _fit(condition: str) -> None:
    task, rng = load_task("labyrinth"), np.random.default_rng(_SEED)
    plant = PLANTS[condition](task)
    log = Log.from_episodes(plant.explore(rng) for _ in range(task.spec.exploration // _EPISODE))
    ours = fit_regions(task.system, log, np.random.default_rng(_SEED))
    model = ours.with_history.system.model
    model.parameters = {name: Parameter(*[one.value] * 3) for name, one in model.parameters.items()}
    for name, contender in CONTENDERS.items():
        if contender.method != "margin":
            system = replace(_system(task, contender), model=model)
            fitted = fit_regions(
                system, log, np.random.default_rng(_SEED), grouping=contender.grouping
            )
            save_regions(_path(condition, name), fitted)


def calibrate(conditions: list[str]) -> None:
    """Log each condition on the `medium` board, and fit every contender, unless that is done."""
    missing = [
        (one,) for one in conditions if not all(_path(one, name).exists() for name in CONTENDERS)
    ]
    if missing:
        in_parallel(_fit, missing, "Calibrating")


@cache
def _fitted(condition: str, name: str) -> RegionPredictor:
    return load_regions(_path(condition, name), load_task("labyrinth").system)


@cache
def shipped() -> object:
    """The demo's planner settings, which every contender starts from."""
    return demo_settings("labyrinth").planner


def planner_for(task: Task, problem: Problem, condition: str, name: str, knobs: Knobs) -> Planner:
    """A contender on any board. Without `knobs`, it has the demo's settings."""
    contender, settings = CONTENDERS[name], shipped()
    predictor = RegionPredictor(_system(task, contender), *_fitted(condition, name).calibrations)
    renamed = {"risk": contender.method, "speed": "speed"}
    weights = settings.weights | {renamed[key]: knobs[key] for key in renamed.keys() & knobs}
    own = {key: knobs[key] for key in knobs.keys() & type(settings).model_fields}
    settings = settings.model_copy(update={**own, "weights": weights})
    risk = _HardMargin("margin") if contender.hard else METHODS[contender.method]
    risk = replace(risk, grouping=contender.grouping)
    return Planner(predictor.at_alpha(knobs.get("alpha", 0.1)), problem, settings, risk)
