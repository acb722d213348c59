"""Planning under a task's `ceilings`."""

import logging
from collections.abc import Mapping
from functools import cache

import numpy as np

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.planning.problem import CostTerm, Rollouts
from capture_ros.regions.predictor import RegionPredictor
from capture_ros.regions.upper_bound import bound_of

_NAME = "ceiling"
_BARRIER = 1e6  # finite, so that when every action is over a ceiling, the least risky is taken
# Later steps are open loop, so their risks are higher than they will be when their turn comes.
_DISCOUNTS = 0.25 ** np.arange(4)
_logger = logging.getLogger(__name__)


class Ceilings:
    """The cost term that keeps plans of a `horizon` under the ceilings of a `predictor`'s task.

    Raises:
        InputError: No step that is both planned and calibrated feels a plan's first action.
    """

    def __init__(self, predictor: RegionPredictor, horizon: int) -> None:
        self._spec = predictor.system.spec
        self._bounded = predictor.calibration.upper_bounds.keys()
        late = predictor.fit.dead_time
        self._steps = slice(late, late + len(_DISCOUNTS))
        if self._spec.ceilings and late >= min(predictor.calibration.steps, horizon):
            raise InputError(
                f"ceilings: commands act {late} periods late; fit with more --steps than that, "
                "and plan with a longer horizon than that"
            )
        for name in self._spec.ceilings.keys() - self._bounded:
            _warn_of_no_bound(name)

    def added_to(self, terms: Mapping[str, CostTerm]) -> Mapping[str, CostTerm]:
        """`terms`, and this one if the task has a ceiling. Raises InputError for its name's use."""
        if not self._spec.ceilings:
            return terms
        if not isinstance(terms.get(_NAME, self), Ceilings):
            raise InputError(f"the cost term '{_NAME}' has the name of one of the planner's own")
        return {**terms, _NAME: self}

    def hold(self, rollouts: Rollouts, sample: int) -> bool:
        """Whether the first action of a `sample` of the `rollouts` has a bound under each."""
        return all(
            name in self._bounded and self._risks(rollouts, name)[0, sample] < 1
            for name in self._spec.ceilings
        )

    def __call__(self, rollouts: Rollouts) -> Array:
        """The `rollouts`' discounted risks (n,), and a barrier where the first is too high."""
        total = np.zeros(rollouts.controls.shape[2])
        for name in self._spec.ceilings:
            risks = self._risks(rollouts, name)
            total += _DISCOUNTS[: len(risks)] @ risks + _BARRIER * (risks[0] >= 1)
        return total

    def _risks(self, rollouts: Rollouts, name: str) -> Array:
        """Each step's chance (steps, n) of passing a ceiling, over its alpha.

        They begin at the step that the first action moves. They are infinite if the log was too
        short for any bound, which blocks the plan.
        """
        ceiling = self._spec.ceilings[name]
        regions = rollouts.regions.first(self._steps.stop)
        if name not in self._bounded:
            values = regions.forecast.particles[self._steps, self._spec.state.index(name)]
            return (values > ceiling.at).mean(axis=1) / ceiling.alpha
        bound = bound_of(regions, name)
        risks = bound.risks(regions, ceiling)[self._steps] / ceiling.alpha
        is_unbounded = np.isinf(bound.scores.threshold(ceiling.alpha, self._steps.start))
        return np.where(is_unbounded, np.inf, risks)


@cache  # an adapting stack makes a new planner at every step
def _warn_of_no_bound(name: str) -> None:
    _logger.warning(
        "These regions were fitted with no ceiling on %s, so only the model's particles are kept "
        "under it, and no plan is safe; fit them again",
        name,
    )
