"""What part each of a task's states plays in a learned model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from capture_ros.arrays import Array
from capture_ros.regions.spec import RegionSpec


@dataclass(frozen=True, eq=False)
class Layout:
    """Indices into the d states.

    Attributes:
        integrated: The q states that are integrals of a rate: the pose first, and then any other
            configuration names and angles. A heading stands third, after x and y.
        direct: The other s states, such as speeds, which the model follows directly.
        context: Those of the integrated states that motion may depend on, being outside the pose.
        is_angle: (d,). Whether each state wraps.
        is_planar: Whether the pose has a heading, so that the first two rates turn with it.
        period: In seconds.
    """

    integrated: Array
    direct: Array
    context: Array
    is_angle: Array
    is_planar: bool
    period: float

    @classmethod
    def of(cls, spec: RegionSpec) -> "Layout":
        """The layout of the states in `spec`."""
        planar = (*spec.pose[:2], spec.pose[-1]) if spec.has_heading else ()
        integrated = [*dict.fromkeys([*planar, *spec.pose, *spec.configuration, *spec.angles])]
        return cls(
            spec.axes(integrated),
            spec.axes(name for name in spec.state if name not in integrated),
            spec.axes(name for name in integrated if name not in spec.pose),
            spec.is_angle,
            spec.has_heading,
            spec.period,
        )

    @cached_property
    def order(self) -> Array:
        """The integrated states, and then the direct ones: the order of a model's outputs."""
        return np.concatenate([self.integrated, self.direct])

    @cached_property
    def rates(self) -> slice:
        """The rates among a model's latent states, which are [direct, rates, slips]."""
        return slice(len(self.direct), len(self.order))

    @property
    def context_size(self) -> int:
        """How many numbers hold through a window: a constant, and two for each angle."""
        return 1 + len(self.context) + int(self.is_angle[self.context].sum())

    @property
    def latent_size(self) -> int:
        """How many latent states there are."""
        return len(self.direct) + 2 * len(self.integrated)
