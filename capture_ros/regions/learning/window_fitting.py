"""Fitting the window model. Held-out windows choose its structure, history and penalties."""

import math
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.regions.learning.correction import choose_penalties, fit_correction
from capture_ros.regions.learning.describing import with_products
from capture_ros.regions.learning.dynamics_fitting import Loss, fit_dynamics
from capture_ros.regions.learning.examples import Examples
from capture_ros.regions.learning.spread import (
    Spread,
    cloud_of,
    fit_spread,
    for_impacts,
    surprise,
)
from capture_ros.regions.learning.window_model import MeanModel, WindowModel
from capture_ros.regions.system import System

_TOLERANCE = 0.005  # of the held-out error, by which a simpler model may be worse
_ASYMMETRY = 0.03  # the same, for one that takes left and right to be alike
# Noise on the spread's features, and the held-out surprise that each level must save. A sharp
# spread is wrong on new kinds of motion, which a few held-out minutes seldom show.
_NOISES = (1.5, 0.6, 0.15)
_HANDICAPS = (0.0, 0.07, 0.08)
_OTHERS = 0.2  # how much other states' spreads count, beside the configuration's and the pose's
_MAX_REGRESSED = 8000  # windows
_MIN_ERROR = 1e-5  # of a state's usual change, which is about single precision's


class Structure(NamedTuple):
    """A kind of recurrent model.

    Attributes:
        history: How many periods before a start it sees.
        has_network: Whether a small network adds to its lags and gains.
        is_mirrored: Whether it also learns from each window's mirror image.
    """

    history: int
    has_network: bool = False
    is_mirrored: bool = False


class _Residuals:
    """What a `mean` model leaves unexplained of some `examples`, and what may explain it."""

    def __init__(self, mean: MeanModel, examples: Examples) -> None:
        changes, self._descriptions = mean.predict(examples.inputs)
        self._rows = mean.rows
        self._valid = examples.valid
        self.values = examples.changes() - changes

    def design(self, step: int, samples: Array | slice = slice(None)) -> Array:
        rows = self._rows
        features = np.ascontiguousarray(self._descriptions[step, rows.effort :][:, samples])
        return with_products(features, rows.factors, rows.design)

    def regression(self, step: int) -> tuple[Array, Array]:
        """A design (F, n) and its residuals (d, n), of the windows that reach this step."""
        rows = np.flatnonzero(self._valid[step])
        rows = rows[:: len(rows) // _MAX_REGRESSED + 1]
        return self.design(step, rows), self.values[step][:, rows]

    def correct(self, correction: Array) -> None:
        for step, weights in enumerate(correction):
            self.values[step] -= weights @ self.design(step)

    def usual(self) -> Array:
        """The mean absolute residual (T, d). A step that no window reaches has none."""
        totals = (np.abs(self.values) * self._valid[:, None]).sum(axis=2)
        return totals / np.maximum(self._valid.sum(axis=1, keepdims=True), 1)

    def rows(self, usual: Array) -> tuple[Array, Array]:
        """Each valid step's features (n, F), and its residuals (n, d) over the `usual` ones."""
        features = self._descriptions[:, self._rows.of_spread]
        errors = (self.values / usual[..., None]).astype(np.float32)
        return features.swapaxes(1, 2)[self._valid], errors.swapaxes(1, 2)[self._valid]


class WindowLearner:
    """Learns window models of one log.

    Args:
        system: The robot.
        training: Windows to fit while choosing.
        held_out: Windows that choose.
        both: All of those, to which the choice is then fitted.
        history: The longest history, in periods, which all the windows have.
        rng: The source of every draw.
    """

    def __init__(
        self,
        system: System,
        training: Examples,
        held_out: Examples,
        both: Examples,
        history: int,
        rng: np.random.Generator,
    ) -> None:
        order = both.layout.order
        self._has_contact = len(system.space.kinds) > 1
        self._in_configuration = np.isin(order, system.axes)
        self._weights = np.where(
            self._in_configuration | np.isin(order, system.pose.axes), 1, _OTHERS
        )
        self._training = training
        self._held_out = held_out
        self._both = both
        self._longest = history
        self._rng = rng
        self._units = both.units()
        self._loss = Loss(held_out, self._units, Loss(both, self._units))
        self._trials: dict[Structure, MeanModel] = {}

    def trial(self, structure: Structure) -> MeanModel:
        """The model of this `structure`, fitted to the training windows alone."""
        if structure not in self._trials:
            self._trials[structure] = self._fit(structure, self._training)
        return self._trials[structure]

    def choose(self) -> Structure:
        """The simplest structure, with the shortest history, that is about as good as any."""
        plain = Structure(self._longest)
        richer = plain._replace(has_network=True)
        if self._training.layout.is_planar:  # a true symmetry is worth more than it shows here
            richer = self._first_good([richer._replace(is_mirrored=True), richer], _ASYMMETRY)
        best = self._first_good([plain, richer], _TOLERANCE)
        dead_time = self.trial(plain).dynamics.dead_time.max(initial=0)
        lengths = sorted({0, min(math.ceil(dead_time) + 2, self._longest), self._longest})
        return self._first_good([best._replace(history=length) for length in lengths], _TOLERANCE)

    def _first_good(self, structures: list[Structure], tolerance: float) -> Structure:
        motions = (self.trial(one).motion(self._held_out.inputs)[1] for one in structures)
        errors = np.nan_to_num([self._loss(motion)[0].sum() for motion in motions], nan=np.inf)
        return structures[int(np.argmax(errors <= (1 + tolerance) * errors.min()))]

    def _fit(self, structure: Structure, examples: Examples) -> MeanModel:
        history, has_network, is_mirrored = structure
        if is_mirrored:
            examples = examples.with_mirror_images()
        longest_delay = history or self._longest
        dynamics = fit_dynamics(
            examples, self._units, history, longest_delay, has_network, self._rng
        )
        return MeanModel(examples.layout, self._units, history, dynamics)

    def models(self, structure: Structure, steps: int) -> tuple[WindowModel, WindowModel]:
        """Models of a `structure` for so many `steps`: of the training windows, and of all."""
        mean = self.trial(structure)
        training = self._residuals(mean, self._training, steps, structure)
        held_out = _Residuals(mean, self._held_out.first_steps(steps))
        penalties = [
            choose_penalties(training.regression(step), held_out.regression(step))
            for step in range(steps)
        ]
        correction, usual = self._correct(training, penalties)
        held_out.correct(correction)
        rows = training.rows(usual)
        spreads = [self._fit_spread(*rows, noise) for noise in _NOISES]
        rows = held_out.rows(usual)
        surprises = [self._surprise(spread, *rows) for spread in spreads]
        best = int(np.argmin(np.add(surprises, _HANDICAPS)))
        trial = WindowModel(mean, correction, usual, spreads[best])

        mean = self._fit(structure, self._both)
        both = self._residuals(mean, self._both, steps, structure)
        correction, usual = self._correct(both, penalties)
        spread = self._fit_spread(*both.rows(usual), _NOISES[best])
        if self._has_contact:
            spread = for_impacts(spread, self._in_configuration)
        return trial, WindowModel(mean, correction, usual, spread)

    @staticmethod
    def _residuals(
        mean: MeanModel, examples: Examples, steps: int, structure: Structure
    ) -> _Residuals:
        examples = examples.first_steps(steps)
        return _Residuals(
            mean, examples.with_mirror_images() if structure.is_mirrored else examples
        )

    def _correct(self, residuals: _Residuals, penalties: list[Array]) -> tuple[Array, Array]:
        """Take a correction from the `residuals`; return it, and the usual error that is left."""
        weights = [
            fit_correction(*residuals.regression(step), chosen)
            for step, chosen in enumerate(penalties)
        ]
        correction = np.array(weights, np.float32)
        residuals.correct(correction)
        return correction, self._floored(residuals.usual())

    def _fit_spread(self, features: Array, errors: Array, noise: float) -> Spread:
        is_planar = self._both.layout.is_planar
        return fit_spread(features, errors, self._weights, is_planar, noise, self._rng)

    def _surprise(self, spread: Spread, features: Array, errors: Array) -> float:
        cloud = cloud_of(spread, features.T)
        surprises, _ = surprise(cloud, errors.T, self._both.layout.is_planar)
        return float(self._weights @ surprises.mean(axis=1) / self._weights.sum())

    def _floored(self, usual: Array) -> Array:
        """A state that is predicted exactly still needs a unit, and so does an unseen step."""
        layout = self._both.layout
        units = np.concatenate([self._units.rate_unit, self._units.state_unit[layout.direct]])
        return np.maximum.accumulate(np.maximum(usual, _MIN_ERROR * units)).astype(np.float32)
