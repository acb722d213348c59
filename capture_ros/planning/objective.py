"""Rolling control sequences out from one state, and scoring them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array, kernel, weighted_sums
from capture_ros.errors import InputError
from capture_ros.planning.controls import Controls
from capture_ros.planning.problem import CostTerm, Hazard, Rollouts
from capture_ros.regions.batch import RegionBatch
from capture_ros.regions.forecast import Forecast
from capture_ros.regions.model import Inputs
from capture_ros.regions.predictor import RegionPredictor
from capture_ros.regions.space import INFEASIBLE


class Evaluation(NamedTuple):
    """n `rollouts`, each term's unweighted `costs` (terms, n), and their weighted `totals` (n,).

    A total that is not finite is +inf.
    """

    rollouts: Rollouts
    costs: Array
    totals: Array


@dataclass(eq=False)
class Objective:
    """What one plan minimises. `Planner.objective` makes it.

    Attributes:
        predictor: Gives the particles and their regions.
        controls: Turns sampled controls into actions.
        terms: The cost terms by name.
        weights: Their weights (terms,), in the same order.
        hazards: What the rollouts are measured against.
        state: The state (d,) that every rollout starts from.
        past: (K, d + m). The states before it, oldest first, each with the action after it.
    """

    predictor: RegionPredictor
    controls: Controls
    terms: Mapping[str, CostTerm]
    weights: Array
    hazards: Sequence[Hazard]
    state: Array
    past: Array

    def __post_init__(self) -> None:
        system = self.predictor.with_history.system
        self._last_action = self.past[-1, len(self.state) :]
        self._start = start = self.state[:, None]
        no_actions = np.empty((0, len(self._last_action), 1))
        self._recalled, inputs = self.predictor.recalling(start, no_actions, self.past[..., None])
        self._local = system.local(inputs)
        self._settled = system.model.settled(self._after_dead_time(inputs), self._last_action)
        self._feasible = system.space.locate(self.state.take(system.axes)[None]).kinds != INFEASIBLE

    def _after_dead_time(self, inputs: Inputs) -> Array:
        """The state (d,) that is expected when the first new action takes effect."""
        dead_time = self._recalled.system.model.dead_time
        if not dead_time:
            return self.state
        unused = np.zeros((dead_time, len(self._last_action), 1))
        forecast = self._recalled.forecast(
            inputs._replace(actions=unused), np.random.default_rng(0)
        )
        return forecast.path[-1, :, 0].astype(float)

    def evaluate(
        self, controls: Array, rng: np.random.Generator, rough: bool = False
    ) -> Evaluation:
        """Roll out n sequences of `controls` (T, m, n), with noise from `rng`, and score them.

        If they are only to be ranked, `rough` saves time: their paths may be in single precision,
        and with no hazards their particles are not stored.

        Raises:
            InputError: A cost term raised, or returned something other than an array (n,).
        """
        samples = controls.shape[2]
        system = self._recalled.system
        calibration = self._recalled.calibration
        start, _, previous = self._local
        inputs = Inputs(start, self.controls.actions(self._settled, controls), previous)
        keep = not rough or bool(self.hazards)
        forecast = Forecast.run_from(
            system, self._start, inputs, calibration.particles, calibration.steps, rng, keep
        )
        forecast.is_rough = rough
        regions = RegionBatch(forecast, calibration, self._feasible.repeat(samples))
        rollouts = Rollouts(controls, regions, self.hazards, self._last_action)
        costs = np.empty((len(self.terms), samples))
        for row, (name, term) in enumerate(self.terms.items()):
            try:
                cost = term(rollouts)
            except InputError:
                raise
            except Exception as error:
                raise InputError(f"the cost term '{name}' raised {error!r}") from error
            if getattr(cost, "shape", None) != (samples,):
                raise InputError(f"the cost term '{name}' must return an array of shape (n,)")
            costs[row] = cost
        return Evaluation(rollouts, costs, _totals(self.weights, costs))


@kernel
def _totals(weights: Array, costs: Array) -> Array:
    """Each rollout's cost (n,); infinite if that is not finite. A weight of 0 leaves a term out."""
    totals = weighted_sums(weights.reshape(1, -1), costs)[0]
    return np.where(np.isfinite(totals), totals, np.inf)
