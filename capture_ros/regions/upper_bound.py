"""A calibrated upper bound on one state, such as a contact force or a motor's current.

A network reads the model's particles, and gives the log-odds that the state stays under each of K
levels. An outcome's score is the log-odds at its value, and the bound is the value at which they
reach the conformal threshold. So the bound follows a skewed or two-peaked outcome, as of an impact.

Shapes: T steps, H of them calibrated, n samples and F features.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from capture_ros.arrays import Array, kernel, wrap
from capture_ros.conformal import GroupedScores
from capture_ros.errors import InputError
from capture_ros.files.archive import require_shapes
from capture_ros.lanes import WIDTH, fill, spill
from capture_ros.regions.batch import RegionBatch
from capture_ros.regions.calibration import Calibration
from capture_ros.regions.distilling.network import Network, evaluate, workspace
from capture_ros.regions.forecast import Forecast
from capture_ros.regions.spec import Ceiling, RegionSpec
from capture_ros.regions.system import System

_CACHED = 16  # bounds, as several planners may take turns in one process
_OFFSET = 50.0  # of a score from its log-odds, as stored scores are never negative


def features_of(forecast: Forecast, axis: int) -> Array:
    """What the network is shown (F, T, n) of each step of a `forecast`, for the state at `axis`.

    In the frame of the start's pose: the mean before and after the step, its change, the spread,
    the action, the highest particle, and which calibrated step it is.
    """
    path = forecast.local_path
    particles = forecast.local_particles
    change = wrap(np.diff(path, axis=0), forecast.system.is_angle[:, None])
    highest = particles[:, axis].max(axis=1, keepdims=True)
    steps = np.arange(len(particles)).clip(max=forecast.window - 1)
    which = np.broadcast_to(steps[:, None, None], highest.shape)
    parts = path[:-1], path[1:], change, particles.std(axis=2), forecast.actions, highest, which
    return np.concatenate([part.swapaxes(0, 1) for part in parts], dtype=np.float32)


def stretched(features: Array, units: Array) -> Array:
    """`features` (F, n), and below them a copy that magnifies what is within their `units` (F,)."""
    return np.vstack([features, np.arcsinh(features / units[:, None])])


@dataclass(frozen=True, eq=False)
class UpperBound:
    """Bounds one state after each step. `bound_of` gives one.

    Attributes:
        axis: The state's index.
        levels: (K,). Rising values of the state, which span the log's.
        units: (F,). Of the features, for `stretched`.
        scaling: (2, 2F). The mean and the deviation that standardise the stretched features.
        network: Gives the log-odds of each level.
        scores: The calibration scores of each of the H steps ahead.
    """

    axis: int
    levels: Array
    units: Array
    scaling: Array
    network: Network
    scores: GroupedScores

    def arrays(self) -> dict[str, Array]:
        """What a fitted file keeps."""
        own = {"levels": self.levels, "units": self.units, "scaling": self.scaling}
        return {**own, **self.network._asdict(), **vars(self.scores)}

    @classmethod
    def read(
        cls, arrays: Mapping[str, Array], spec: RegionSpec, name: str, steps: int
    ) -> "UpperBound":
        """From `arrays`, for the state of this `name` in a `spec`, calibrated for so many `steps`.

        Raises:
            ValueError: They do not agree.
        """
        levels = arrays["levels"]
        features = 4 * len(spec.state) + len(spec.action) + 2
        width = len(arrays["first"])
        require_shapes(arrays, levels=(None,))
        require_shapes(
            arrays,
            np.float32,
            units=(features,),
            scaling=(2, 2 * features),
            first=(width, 2 * features + 1),
            middle=(None, width, width + 1),
            last=(len(levels), width + 2 * features + 1),
        )
        positive = np.concatenate([np.diff(levels), arrays["units"], arrays["scaling"][1]])
        if not (width and len(levels) > 1 and (positive > 0).all()):
            raise ValueError(f"its bound on '{name}' is out of order")
        network = Network(*(np.ascontiguousarray(arrays[field]) for field in Network._fields))
        scores = GroupedScores.read(arrays, steps)
        axis = spec.state.index(name)
        return cls(axis, levels, arrays["units"], arrays["scaling"], network, scores)

    def curves(self, features: Array) -> Array:
        """The score (K, T, n) of each level, which rises with it, from `features` (F, T, n)."""
        inputs = stretched(np.ascontiguousarray(features).reshape(len(features), -1), self.units)
        inputs = (inputs - self.scaling[0, :, None]) / self.scaling[1, :, None]
        curves = np.fmax(_outputs(self.network, inputs) + _OFFSET, 0)
        return np.maximum.accumulate(curves).reshape(-1, *features.shape[1:])

    def scores_of(self, curves: Array, values: Array | float) -> Array:
        """The scores (T, n) of `values`, on `curves` (K, T, n), which are level past their ends."""
        places = np.interp(values, self.levels, np.arange(len(self.levels)))
        places = np.broadcast_to(places, curves.shape[1:])
        below = places.astype(int).clip(max=len(self.levels) - 2)
        low, high = _around(curves, below)
        return low + (places - below) * (high - low)

    def _thresholds(self, regions: RegionBatch, alpha: float) -> Array:
        """(T, n); infinite outside the log's range. Later steps take the last calibrated one's."""
        steps = np.arange(len(regions.calibrated))
        thresholds = self.scores.thresholds(alpha).take(steps, mode="clip")
        return np.where(regions.calibrated, thresholds[:, None], np.inf)

    def values(self, regions: RegionBatch, alpha: float) -> Array:
        """The bound (T, n) after each step of `regions`, at this `alpha`; it may be infinite."""
        curves = self.curves(features_of(regions.forecast, self.axis))
        thresholds = self._thresholds(regions, alpha)
        within = (curves <= thresholds).sum(axis=0)
        below = (within - 1).clip(0, len(self.levels) - 2)
        low, high = _around(curves, below)
        share = ((thresholds - low) / np.maximum(high - low, 1e-9)).clip(0, 1)
        bounds = self.levels[below] + share * np.diff(self.levels)[below]
        return np.where(within == len(self.levels), np.inf, bounds)

    def risks(self, regions: RegionBatch, ceiling: Ceiling) -> Array:
        """About the chance (T, n) that each step of `regions` passes a `ceiling`.

        It is under the ceiling's alpha only where the bound is under the ceiling, and 1 where no
        threshold applies. Apart from that, it is the network's estimate, with no guarantee.
        """
        alpha, limit = ceiling.alpha, ceiling.at
        curves = self.curves(features_of(regions.forecast, self.axis))
        scores = self.scores_of(curves, limit) * (limit >= self.levels[0])
        margins = np.minimum(scores - self._thresholds(regions, alpha), _OFFSET)
        return alpha / (alpha + (1 - alpha) * np.exp(margins))


@kernel
def _outputs(network: Network, inputs: Array) -> Array:
    outputs = np.empty((len(network.last), inputs.shape[1]), np.float32)
    layers, table, results = workspace(network)
    for first in range(0, inputs.shape[1], WIDTH):
        fill(table, inputs, first)
        evaluate(network, layers, results)
        spill(results, outputs, first)
    return outputs


def _around(curves: Array, below: Array) -> Array:
    """The `curves` (K, T, n) at the levels `below` (T, n), and at the next: (2, T, n)."""
    return np.take_along_axis(curves, np.array([below, below + 1]), axis=0)


@lru_cache(maxsize=_CACHED)
def _bound(calibration: Calibration, system: System, name: str) -> UpperBound:
    if name not in calibration.upper_bounds:
        raise InputError(
            f"the regions have no bound on '{name}'; put it in the task's ceilings, and fit again"
        )
    return UpperBound.read(calibration.upper_bounds[name], system.spec, name, calibration.steps)


def bound_of(regions: RegionBatch, name: str) -> UpperBound:
    """The bound that `regions` have on the state of this `name`. Raises InputError if none."""
    return _bound(regions.calibration, regions.forecast.system, name)


def upper_bounds(regions: RegionBatch, name: str, alpha: float | None = None) -> Array:
    """The value (T, n) that a state stays under, after each of T steps of n queries.

    It is infinite where the log had too few steps for `alpha`, or none like the query's.

    Args:
        regions: The queries, as `RegionPredictor.predict` or `Rollouts.regions` gives them.
        name: A state that was among the task's `ceilings` when the regions were fitted.
        alpha: The chance that a step like the log's passes its bound. By default the ceiling's, or
            0.01 if the task no longer has one.

    Raises:
        InputError: That state has no bound, or `alpha` is not between 0 and 1.
    """
    bound = bound_of(regions, name)
    ceiling = regions.forecast.system.spec.ceilings.get(name, Ceiling(at=0))
    return bound.values(regions, ceiling.alpha if alpha is None else alpha)
