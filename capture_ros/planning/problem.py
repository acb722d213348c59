"""What a robot gives the planner: controls, named cost terms and hazards.

Shapes: T steps, n samples, L particles, d states, m actions and c configuration names.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple, Protocol

import numpy as np

from capture_ros.arrays import Array, kernel
from capture_ros.errors import InputError
from capture_ros.lazy import lazy
from capture_ros.planning.controls import Controls
from capture_ros.regions.batch import RegionBatch
from capture_ros.regions.forecast import Forecast

_ALWAYS = np.ones(1, bool)


class Encounter(NamedTuple):
    """How close each rollout comes to one hazard.

    Attributes:
        clearance: The mean path's least distance (T, n) during each step; negative inside.
        points: The hazard's nearest configurations (T, c, n). Each is placed relative to the mean
            at the step's end as it lay relative to the path at its closest.
        kind: The kind of stratum that those lie in.
    """

    clearance: Array
    points: Array
    kind: int


class Hazard(Protocol):
    """Configurations that end the task, such as a pit."""

    def __call__(self, forecast: Forecast) -> Encounter:
        """How close each rollout of the `forecast` comes."""


@dataclass(frozen=True)
class CheckedHazard:
    """A user's own hazard, checked at the boundary, as the kernels do not check their indices."""

    inner: Hazard

    def __call__(self, forecast: Forecast) -> Encounter:
        """The inner hazard's answer for a `forecast`. Raises InputError if it is malformed."""
        encounter = self.inner(forecast)
        system = forecast.system
        steps, _, samples = forecast.actions.shape
        shapes = (steps, samples), (steps, len(system.axes), samples)
        if not (
            isinstance(encounter, Encounter)
            and (np.shape(encounter.clearance), np.shape(encounter.points)) == shapes
            and 0 <= encounter.kind < len(system.space.kinds)
        ):
            name = getattr(self.inner, "__name__", type(self.inner).__name__)
            raise InputError(
                f"the hazard {name} must return an Encounter of a clearance {shapes[0]}, "
                f"points {shapes[1]} and a kind of stratum"
            )
        return encounter


@dataclass(eq=False)
class Rollouts:
    """A batch of n sampled plans of T steps, with their particles and calibrated regions.

    Attributes:
        controls: What was sampled (T, m, n).
        regions: The region at every step of every sample.
        hazards: The problem's, the task's, and last the world of this call if there is one.
        last_action: The action (m,) that led to the state that they start from.
    """

    controls: Array
    regions: RegionBatch
    hazards: Sequence[Hazard]
    last_action: Array

    @property
    def forecast(self) -> Forecast:
        """The actions (T, m, n), the particles (T, d, L, n) and their mean path (T + 1, d, n)."""
        return self.regions.forecast

    @lazy
    def encounters(self) -> list[Encounter]:
        """How close the rollouts come to each of the hazards, in their order."""
        return [hazard(self.forecast) for hazard in self.hazards]

    @lazy
    def clearance(self) -> Array:
        """The clearance (T, n) from the nearest hazard."""
        if not self.hazards:
            return np.full(self.controls[:, 0].shape, np.inf, np.float32)
        nearest = reduce(np.minimum, [encounter.clearance for encounter in self.encounters])
        return np.asarray(nearest, np.float32)

    @lazy
    def clear(self) -> Array:
        """Whether each rollout's mean path (n,) meets no hazard."""
        if not self.hazards:
            return _ALWAYS.repeat(self.controls.shape[2])
        return self.steps_to_failure == len(self.controls)

    @lazy
    def steps_to_failure(self) -> Array:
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

    Attributes:
        controls: What is sampled, and its limits.
        terms: The cost terms, by the names that weights and plans use.
        hazards: Those that are the same at every step.
        remaining: Gives a state's (d,) distance from the goal. With it, the planner trades risk
            for progress: a robot that stalls at a narrow passage accepts more and more, until it
            goes through, on plans that may not be `safe`. Without it, the robot waits.
    """

    controls: Controls
    terms: Mapping[str, CostTerm]
    hazards: Sequence[Hazard] = ()
    remaining: Callable[[Array], float] | None = None


@kernel
def _leading_above(values: Array, limit: float) -> Array:
    """How many of the first rows of `values` (T, n) are above the limit, in each column."""
    counts = np.zeros(values.shape[1], np.int32)
    for step in range(len(values)):
        for i in range(len(counts)):
            counts[i] += (counts[i] == step) & (values[step, i] > limit)
    return counts
