"""What a robot gives the planner: controls, named cost terms and hazards."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple, Protocol

import numpy as np

from capture_ros.arrays import Array, kernel
from capture_ros.errors import InputError
from capture_ros.planning.controls import Controls
from capture_ros.regions.batch import RegionBatch
from capture_ros.regions.forecast import Forecast


class Encounter(NamedTuple):
    """The mean path's least `clearance` (T, n) from a hazard during each step; negative inside.

    `points` (T, c, n) are the hazard's nearest configurations, placed relative to the mean at the
    step's end as they lay relative to the path at its closest. They are of this `kind`.
    """

    clearance: Array
    points: Array
    kind: int


class Hazard(Protocol):
    """Configurations that end the task, such as a pit."""

    def __call__(self, forecast: Forecast) -> Encounter:
        """How close each rollout comes."""


@dataclass(frozen=True)
class CheckedHazard:
    """A user's own hazard, checked at the boundary, as the kernels do not check their indices."""

    inner: Hazard

    def __call__(self, forecast: Forecast) -> Encounter:
        """The inner hazard's answer, if it has the right form."""
        found, system = self.inner(forecast), forecast.system
        steps, _, samples = forecast.actions.shape
        shapes = (steps, samples), (steps, len(system.axes), samples)
        if not (
            isinstance(found, Encounter)
            and (np.shape(found.clearance), np.shape(found.points)) == shapes
            and 0 <= found.kind < len(system.space.kinds)
        ):
            name = getattr(self.inner, "__name__", type(self.inner).__name__)
            raise InputError(
                f"the hazard {name} must return an Encounter of a clearance {shapes[0]}, "
                f"points {shapes[1]} and a kind of stratum"
            )
        return found


@dataclass(frozen=True, eq=False)
class Rollouts:
    """A batch of n sampled plans of T steps, with their particles and calibrated regions."""

    controls: Array
    regions: RegionBatch
    hazards: Sequence[Hazard]

    @property
    def forecast(self) -> Forecast:
        """The actions (T, m, n), the particles (T, d, L, n) and their mean path (T + 1, d, n)."""
        return self.regions.forecast

    @cached_property
    def encounters(self) -> list[Encounter]:
        """One for each hazard."""
        return [hazard(self.forecast) for hazard in self.hazards]

    @cached_property
    def clearance(self) -> Array:
        """The clearance (T, n) from the nearest hazard."""
        if not self.hazards:
            return np.full(self.controls[:, 0].shape, np.inf, np.float32)
        least = reduce(np.minimum, [encounter.clearance for encounter in self.encounters])
        return np.asarray(least, np.float32)

    @cached_property
    def clear(self) -> Array:
        """Whether each rollout's mean path (n,) meets no hazard."""
        return self.steps_outside == len(self.controls)

    @cached_property
    def steps_outside(self) -> Array:
        """How many steps (n,) each rollout takes before its mean path meets a hazard."""
        return self.steps_clear()

    def steps_clear(self, distance: float = 0.0) -> Array:
        """How many steps (n,) each rollout takes before it is within `distance` of a hazard."""
        return _leading_above(self.clearance, distance)


CostTerm = Callable[[Rollouts], Array]
"""Scores the whole batch, and returns a cost (n,) for each rollout."""


@dataclass(frozen=True)
class Problem:
    """What to sample, what it costs, and what to keep clear of.

    `remaining` gives a state's distance from the goal. With it, the planner trades risk for
    progress: a robot that is held up by a narrow passage accepts more and more, until it goes
    through, on plans that may not be `safe`. Without it, the robot waits.
    """

    controls: Controls
    terms: Mapping[str, CostTerm]
    hazards: Sequence[Hazard] = ()
    remaining: Callable[[Array], float] | None = None


@kernel
def _leading_above(values: Array, limit: float) -> Array:
    counts = np.zeros(values.shape[1], np.int32)
    for step in range(len(values)):
        for i in range(len(counts)):
            counts[i] += (counts[i] == step) & (values[step, i] > limit)
    return counts
