"""What a task forbids, for both the planner and the checker."""

import numpy as np
from pydantic import Field, model_validator

from capture_ros.files.schema import Name, NonNegative, Schema
from capture_ros.files.signals import require_distinct, require_ordered
from capture_ros.world.obstacles import Obstacle

_OVER_A_TURN = 2 * np.pi + 0.1  # so that [0, 6.3] is still one turn


class Constraints(Schema):
    """Limits on states, and obstacles. Each field is the task file's key of that name.

    Attributes:
        angles: The state names that wrap at ±π.
        failure: A reference to the function that says which states have failed.
        limits: The lower and upper limit of some states, by name.
        position: The state names that obstacles are over.
        radius: The robot's, by which every obstacle grows.
        obstacles: Those that are always there.
    """

    angles: tuple[Name, ...] = ()
    failure: Name | None = None
    limits: dict[Name, tuple[float, float]] = Field(default_factory=dict)
    position: tuple[Name, ...] = ()
    radius: NonNegative = 0.0
    obstacles: tuple[Obstacle, ...] = ()

    def allowed(self, name: str) -> tuple[float, float]:
        """The lower and upper `limits` of the state of this `name`.

        For an angle they are an arc, which may lie across ±π. A side that is left open ends at ±π,
        and a whole turn has no limits.
        """
        lower, upper = self.limits[name]
        if name not in self.angles:
            return lower, upper
        if upper - lower > _OVER_A_TURN:
            lower = max(lower, -np.pi)
            upper = min(upper, np.pi)
        return (-np.inf, np.inf) if upper - lower >= 2 * np.pi else (lower, upper)

    @model_validator(mode="after")
    def _obstacles_agree(self) -> "Constraints":
        require_distinct(self.position)
        require_ordered("limits", self.limits)
        for obstacle in self.obstacles:
            if obstacle.dimensions != len(self.position):
                raise ValueError(
                    f"position: list {obstacle.dimensions} state names, for the obstacle "
                    f"{list(obstacle.values)}"
                )
        return self
