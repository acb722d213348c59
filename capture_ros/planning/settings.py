"""The planner's settings."""

from typing import Annotated

from pydantic import Field, model_validator

from capture_ros.files.schema import NonNegative, Positive, Schema

_MAX_STEPS = 1_000_000


class PlannerSettings(Schema):
    """How MPPI samples and weighs its rollouts."""

    samples: int = Field(default=512, ge=8, le=65536, description="Rollouts for each plan")
    horizon: int = Field(default=20, ge=1, le=200, description="Steps in each rollout")
    temperature: NonNegative = Field(
        default=0.0,
        description="A rollout that costs this much more counts 1/e as much; 0 to choose it for "
        "each plan",
    )
    noise: NonNegative = Field(
        default=0.4, description="Sampling noise, as a share of half of each control's range"
    )
    discount: Annotated[float, Field(gt=0, le=1)] = Field(
        default=0.7, description="How much of its risk a step passes on to the next"
    )
    margin: Positive = Field(
        default=0.01, description="Distance that the `margin` method keeps from hazards"
    )
    pace: Positive = Field(
        default=0.03, description="Progress each second below which the robot counts as held up"
    )
    patience: Positive = Field(
        default=1.0, description="Seconds held up after which risk weighs 1/e as much"
    )
    caution: Positive = Field(
        default=1.0,
        description="Over 1, multiplies the weight of risk; under 1, divides that of progress",
    )
    weights: dict[str, NonNegative] = Field(
        default_factory=dict, description="The weight of each cost term, by name; 1 if left out"
    )

    @model_validator(mode="after")
    def _fits_in_memory(self) -> "PlannerSettings":
        if self.samples * self.horizon > _MAX_STEPS:
            raise ValueError(
                f"samples times horizon is {self.samples * self.horizon:,}; "
                f"lower one, as it can be at most {_MAX_STEPS:,}"
            )
        return self
