"""Finding a model's dead time, along with its parameters, from every state that was measured.

A delay shows first in rates and actuators, which the configuration alone would hide.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.regions.dead_time import delayed_by_history, longest_dead_time
from capture_ros.regions.forecast import Forecast
from capture_ros.regions.model import Inputs, ParticleModel
from capture_ros.regions.search import CoordinateSearch
from capture_ros.regions.system import System
from capture_ros.regions.tuning import energy_scores
from capture_ros.regions.windows import Windows

SWEEPS = 9
_STEPS = 4  # of a window
_MAX_WINDOWS = 300
_MIN_WINDOWS = 50  # in which a fit looks for a dead time
_TELLING = 0.1  # of the windows
_PENALTY = 12.0  # for a parameter's whole range, in windows' worth of loss
_CHANCE = 5.0  # windows' worth of loss, by which a fit may seem better by luck
_CLEAR_GAIN = 0.2  # of loss, which is about a fifth off one state's errors
_EXACT = 1e-3  # of a state's usual change; smaller errors count alike


class ModelFit(NamedTuple):
    """The `values` of a model's parameters, and its `dead_time` in periods."""

    values: Mapping[str, float]
    dead_time: int = 0

    def __str__(self) -> str:
        values = (f"{name} {value:.3g}" for name, value in self.values.items())
        return ", ".join([f"periods of dead time {self.dead_time}", *values])

    @classmethod
    def of(cls, model: ParticleModel) -> "ModelFit":
        """Those that a `model` has now."""
        return cls({name: one.value for name, one in model.parameters.items()}, model.dead_time)

    def prompt(self, system: System) -> System:
        """A `system` with these values and no dead time, for inputs that are delayed already."""
        return replace(system, model=system.model.with_values(self.values).with_dead_time(0))


Loss = Callable[[ModelFit], float]


class WindowLoss:
    """How badly a fit of a `system`'s model predicts some `windows`, of which `rng` draws a few.

    It is the sum, over the measured states, of the logarithm of their energy score. So it needs no
    scale, and rewards the right spread too.

    Attributes:
        count: How many windows it rests on.
    """

    def __init__(self, system: System, windows: Windows, rng: np.random.Generator) -> None:
        spec = system.spec
        memory = longest_dead_time(spec.period) + 1
        windows = replace(windows.sample(_MAX_WINDOWS, rng), steps=_STEPS, memory=memory)
        self.count = len(windows)
        self._system = system
        self._inputs = windows.inputs
        self._axes = axes = spec.sensor_axes
        self._outcomes = windows.outcomes[:, axes]
        self._shares = windows.valid / np.maximum(windows.valid.sum(axis=1, keepdims=True), 1)
        self._weights = windows.valid.sum(axis=1) / windows.valid.sum()
        changes = wrap(self._outcomes[0] - self._inputs.starts[axes], spec.is_angle[axes, None])
        self._floor = _EXACT * np.abs(changes).mean(axis=1) + 1e-30

    def __call__(self, fit: ModelFit) -> float:
        """The loss of a `fit`; NaN if its model breaks down."""
        system = self._system
        particles = forecast_under(fit, system, self._inputs).particles[:, self._axes]
        is_angle = system.is_angle[self._axes, None, None]
        errors = wrap(particles - self._outcomes[:, :, None], is_angle).astype(np.float32, "C")
        steps, size, count, samples = errors.shape
        scores = energy_scores(errors.reshape(-1, 1, count, samples)).reshape(steps, size, samples)
        means = np.einsum("hkn,hn->hk", scores, self._shares)
        return float(self._weights @ np.log(means + self._floor).sum(axis=1))

    def prefers(self, new: ModelFit, old: ModelFit) -> bool:
        """Whether a `new` fit is clearly better than an `old` one."""
        return self(old) - self(new) > max(_CLEAR_GAIN, _CHANCE / self.count)


def forecast_under(fit: ModelFit, system: System, inputs: Inputs) -> Forecast:
    """The open-loop forecast of a `fit` of a `system`, from `inputs` that have a history.

    Every call draws the same noise, so that fits can be compared.
    """
    effective = delayed_by_history(inputs, fit.dead_time)
    count = system.spec.regions.particles
    rng = np.random.default_rng(0)
    return Forecast.run(fit.prompt(system), effective, count, len(inputs.actions), rng)


class ModelSearch:
    """Searches for a better fit than the `start`, a sweep at a time.

    A lag can stand in for part of a dead time, so the parameters are searched for under a few.

    Args:
        system: Has the parameters' ranges.
        loss: Of a fit.
        start: Where to begin.
        count: How many windows the loss rests on.
    """

    def __init__(self, system: System, loss: Loss, start: ModelFit, count: int) -> None:
        parameters = system.model.parameters
        self._names = list(parameters)
        self._loss = loss
        dead_times = range(longest_dead_time(system.spec.period) + 1)
        likeliest = min(dead_times, key=lambda one: loss(start._replace(dead_time=one)))
        tried: Iterable[int] = [start.dead_time, max(likeliest - 1, 0), likeliest]
        values = np.array([start.values[name] for name in parameters], float)
        lower, upper = np.reshape([one[1:] for one in parameters.values()], (-1, 2)).T
        self._searches = {
            one: CoordinateSearch(
                partial(self._loss_of, one), values, lower, upper, _PENALTY / count
            )
            for one in dict.fromkeys(tried)
        }
        self._first = start.dead_time

    def _fit(self, dead_time: int, values: Array) -> ModelFit:
        return ModelFit(dict(zip(self._names, values.tolist(), strict=True)), dead_time)

    def _loss_of(self, dead_time: int, values: Array) -> float:
        return self._loss(self._fit(dead_time, values))

    @property
    def has_rivals(self) -> bool:
        """Whether any other dead time than the start's is in question."""
        return len(self._searches) > 1

    def sweep(self) -> None:
        """Try a step in each parameter, under each dead time."""
        for search in self._searches.values():
            search.sweep()

    def best(self) -> ModelFit:
        """The best fit so far. It keeps the start's dead time, unless another is clearly better."""
        dead_time = min(
            self._searches,
            key=lambda one: self._searches[one].lowest + _CLEAR_GAIN * (one != self._first),
        )
        return self._fit(dead_time, self._searches[dead_time].values)


def find_dead_time(system: System, windows: Windows) -> int:
    """The periods by which the robot in `windows` answers later than the model of a `system`."""
    windows = replace(windows, memory=longest_dead_time(system.spec.period) + 1)
    windows = windows.take(windows.has_history)
    if len(windows) < _MIN_WINDOWS or not system.spec.action:
        return 0
    loss = WindowLoss(system, _telling(windows), np.random.default_rng(0))
    search = ModelSearch(system, loss, ModelFit.of(system.model), loss.count)
    for _ in range(SWEEPS * search.has_rivals):
        search.sweep()
    return search.best().dead_time


def _telling(windows: Windows) -> Windows:
    """The `windows` whose commands in flight differ most. Under steady ones, no delay shows."""
    actions = windows.log.actions
    units = np.maximum(actions.std(axis=0), 1e-30)
    changes = sum(
        (np.abs(actions[windows.rows] - actions[windows.rows - ago]) / units).sum(axis=1)
        for ago in range(1, windows.memory)
    )
    count = max(_MIN_WINDOWS, int(_TELLING * len(windows)))
    return windows.take(np.sort(np.argsort(changes)[-count:]))
