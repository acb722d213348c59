"""Every way to treat uncertainty in the study. In each condition, all share one log and model."""

import copy
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from benchmarks._common import demo_settings
from benchmarks._study.hold import Hold, HoldCheck, HoldTube
from benchmarks._study.logs import SEED, kept, logged
from benchmarks._study.plants import PLANTS
from capture_ros.arrays import Array
from capture_ros.parallel import in_parallel
from capture_ros.planning import Planner, PlannerSettings, Problem, RiskTerm, Rollouts
from capture_ros.planning.methods import METHODS
from capture_ros.regions import (
    Parameter,
    RegionPredictor,
    System,
    fit_regions,
)
from capture_ros.regions.calibration import Grouping
from capture_ros.tasks import Task, load_task
from capture_ros.tasks.first_use import cache_folder

_HOLDS, _HOLD_ALPHA = 240, 0.1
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
    """The planner's `method`, which sets the cost of a hazard, and how its regions are fitted.

    One that `holds` is ours, behind the hard check of a hold.
    """

    method: str
    grouping: Grouping = "local"
    k: int | None = None
    form: type[System] = System
    hard: bool = False
    holds: bool = False


CONTENDERS = {
    "capture": Contender("capture"),
    "capture+hold": Contender("capture", holds=True),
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


@cache
def fitted(condition: str, name: str) -> RegionPredictor:
    """A contender's regions for the `medium` board. Each takes the model that ours fitted."""
    task, contender = load_task("labyrinth"), CONTENDERS[name]
    if name != "capture" and (contender.method == "margin" or contender.holds):
        return fitted(condition, "capture")
    system = _system(task, contender)

    def fit() -> RegionPredictor:
        model = system.model
        if name != "capture":
            model = copy.copy(fitted(condition, "capture").with_history.system.model)
            values = model.parameters.items()
            model.parameters = {key: Parameter(*[one.value] * 3) for key, one in values}
        own = replace(system, model=model)
        return fit_regions(own, logged(condition), SEED, grouping=contender.grouping)

    return kept(condition, name, system, fit)


def _fit_all(condition: str, names: list[str]) -> None:
    for name in names:
        fitted(condition, name)
        if CONTENDERS[name].holds:
            _hold(condition)


def calibrate(conditions: list[str], names: list[str]) -> None:
    """Log each of the `conditions`, and fit the contenders of these `names`, only once."""
    in_parallel(_fit_all, [(condition, names) for condition in conditions], "Calibrating")


@cache
def _hold(condition: str) -> tuple[Hold, HoldTube]:
    task = load_task("labyrinth")
    hold = Hold(fitted(condition, "capture").with_history.system.model, task.spec.period)
    path = cache_folder(task) / condition / "holds.npz"
    if not path.exists():
        errors = hold.errors(PLANTS[condition](task), _HOLDS, np.random.default_rng(SEED))
        np.savez(path, *errors)
    return hold, HoldTube.fit(*np.load(path).values())


def check_for(task: Task, condition: str, name: str) -> HoldCheck | None:
    """What stands between a contender's planner and the board of a `task`, if anything does."""
    if not CONTENDERS[name].holds:
        return None
    hold, tube = _hold(condition)
    return HoldCheck(hold.on(task), tube, task.space.maze, _HOLD_ALPHA, shipped().patience)


@cache
def shipped() -> object:
    """The demo's planner settings, which every contender starts from."""
    return demo_settings("labyrinth").planner


def planner_for(task: Task, problem: Problem, condition: str, name: str, knobs: Knobs) -> Planner:
    """A contender on any board. Without `knobs`, it has the demo's settings."""
    contender, settings = CONTENDERS[name], shipped()
    predictor = RegionPredictor(_system(task, contender), *fitted(condition, name).calibrations)
    renamed = {"risk": contender.method, "speed": "speed"}
    weights = settings.weights | {renamed[key]: knobs[key] for key in renamed.keys() & knobs}
    own = {key: knobs[key] for key in knobs.keys() & type(settings).model_fields}
    settings = settings.model_copy(update={**own, "weights": weights})
    risk = _HardMargin("margin") if contender.hard else METHODS[contender.method]
    risk = replace(risk, grouping=contender.grouping)
    return Planner(predictor.at_alpha(knobs.get("alpha", 0.1)), problem, settings, risk)
