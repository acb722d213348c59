"""What the verifier and the bands are told of a closed loop."""

from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from capture_ros.files.references import Reference
from capture_ros.files.schema import Finite, Name, NonNegative, Positive
from capture_ros.files.signals import Signals, require_among, require_distinct, require_ordered

MAX_ROLLOUTS = 500_000
_MAX_CONSTANTS = 6
Effort = Annotated[float, Field(gt=0, le=100)]  # a multiple of the usual training steps


class ClosedLoopSpec(Signals):
    """The signals, the rollouts and their criteria. Each field is the task's key of that name.

    Attributes:
        rollout: From starts (n, d) to n trajectories (T, d), with rows one period apart.
        starts: The lower and upper start of each state, but for quaternions.
        start_shape: Whether starts fill those ranges, or the ellipsoid within them.
        budget: Rollouts that a verifier trains on.
        success: From states (n, d) to n booleans.
        failure: The same, for states that end a run as a failure.
        horizon: Seconds that bands cover.
        noise: The sensor's standard deviation, for each state that has any.
        constants: The lower and upper value of each uncertain constant, which `rollout` takes as a
            keyword argument (n,).
    """

    rollout: Reference | None = None
    starts: dict[Name, tuple[Finite, Finite]] = Field(default_factory=dict)
    start_shape: Literal["box", "ellipsoid"] = "box"
    budget: int = Field(default=1000, ge=1, le=MAX_ROLLOUTS)
    success: Reference | None = None
    failure: Reference | None = None

    horizon: Positive | None = None
    noise: dict[Name, NonNegative] = Field(default_factory=dict)
    constants: dict[Name, tuple[Finite, Finite]] = Field(
        default_factory=dict, max_length=_MAX_CONSTANTS
    )

    def extended(self) -> "ClosedLoopSpec":
        """The same, with each of the `constants` as one more state, which starts in its range."""
        keys = {key: getattr(self, key) for key in ClosedLoopSpec.model_fields}
        keys["state"] = (*self.state, *self.constants)
        keys["starts"] = self.starts | self.constants
        return ClosedLoopSpec.model_construct(**{**keys, "constants": {}})

    @property
    def noise_levels(self) -> NDArray[np.float64]:
        """The standard deviation (d,) of the sensor's noise."""
        return np.array([self.noise.get(name, 0.0) for name in self.state])

    @model_validator(mode="after")
    def _starts_agree(self) -> "ClosedLoopSpec":
        require_among(self.state, starts=self.starts, noise=self.noise)
        require_ordered("starts", self.starts)
        for name, (lower, upper) in self.constants.items():
            if not name.isidentifier() or name.lower() == "role":
                raise ValueError(f"constants: rename '{name}', as an argument of the rollout")
            if not lower < upper:
                raise ValueError(f"constants.{name} is {[lower, upper]}; give [lower, upper]")
        columns = ("episode", "t", *self.state, *self.action, *self.constants)
        require_distinct([name.lower() for name in columns])
        return self
