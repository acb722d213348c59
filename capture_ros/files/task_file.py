"""Task files: one YAML description of a robot."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, StringConstraints, field_validator, model_validator

from capture_ros.files.fields import FIELD
from capture_ros.files.obstacles import Obstacle
from capture_ros.files.schema import Finite, NonNegative, Positive, Schema, validate
from capture_ros.files.yaml_file import read_yaml

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
MOST_PARTICLES = 1024
MOST_ROLLOUTS = 500_000
_OVER_A_TURN = 2 * np.pi + 0.1  # so that [0, 6.3] is still one turn


class SpaceSection(Schema):
    """Where the robot can be: within `bounds`, in a `maze`, in a space of the user's, or free."""

    bounds: dict[Name, tuple[float, float]] = Field(default_factory=dict)
    maze: Name | None = None
    custom: Name | None = None
    tolerance: NonNegative = 1e-4

    @model_validator(mode="after")
    def _consistent(self) -> "SpaceSection":
        if sum(map(bool, (self.bounds, self.maze, self.custom))) > 1:
            raise ValueError("give only one of bounds, maze and custom")
        for name, (lower, upper) in self.bounds.items():
            if not upper - lower > 2 * self.tolerance:
                raise ValueError(
                    f"bounds.{name} is {[lower, upper]}; give [lower, upper], "
                    "more than twice the tolerance apart"
                )
        return self


class RegionSettings(Schema):
    """How prediction regions are built."""

    particles: int = Field(
        default=16, ge=1, le=MOST_PARTICLES, description="Particles for each prediction"
    )
    k: int = Field(default=4, ge=1, description="The score is the distance to the k-th nearest")
    steps: int = Field(default=1, ge=1, le=100, description="Steps ahead that are calibrated")
    compact: bool | None = Field(
        default=None, description="Small regions, in place of even coverage within each kind"
    )
    scale: dict[Name, Positive] = Field(
        default_factory=dict,
        description="Lengths that count as equal, one for each configuration name",
    )

    @model_validator(mode="after")
    def _enough_particles(self) -> "RegionSettings":
        if self.k > self.particles:
            raise ValueError(f"k is {self.k}; it can be at most particles, {self.particles}")
        return self


class TaskFile(Schema):
    """The keys of a task file. Each command reads those that it needs."""

    state: tuple[Name, ...] = Field(min_length=1)
    action: tuple[Name, ...] = ()
    angles: tuple[Name, ...] = ()
    quaternions: tuple[tuple[Name, Name, Name, Name], ...] = ()
    period: Positive

    topics: dict[Name, dict[Name, Annotated[str, Field(pattern=FIELD)]]] = Field(
        default_factory=dict
    )

    configuration: tuple[Name, ...] = ()
    model: Name | None = None
    space: SpaceSection = SpaceSection()
    regions: RegionSettings = RegionSettings()

    plant: Name | None = None
    exploration: int = Field(default=20_000, ge=1)
    mission: Name | None = None
    view: Name | None = None
    controls: dict[Name, tuple[Finite, Finite]] = Field(default_factory=dict)
    costs: dict[Name, Name] = Field(default_factory=dict)

    rollout: Name | None = None
    starts: dict[Name, tuple[Finite, Finite]] = Field(default_factory=dict)
    start_shape: Literal["box", "ellipsoid"] = "box"
    budget: int = Field(default=1000, ge=1, le=MOST_ROLLOUTS)
    success: Name | None = None
    failure: Name | None = None

    horizon: Positive | None = None
    noise: dict[Name, NonNegative] = Field(default_factory=dict)
    setpoint: tuple[Name, ...] = ()
    limits: dict[Name, tuple[float, float]] = Field(default_factory=dict)
    position: tuple[Name, ...] = ()
    radius: NonNegative = 0.0
    obstacles: tuple[Obstacle, ...] = ()

    def axes(self, names: Iterable[str]) -> NDArray[np.int64]:
        """Where each of `names` stands in the state."""
        return np.array([self.state.index(name) for name in names], np.int64)

    @property
    def noise_levels(self) -> NDArray[np.float64]:
        """The standard deviation (d,) of the sensor's noise."""
        return np.array([self.noise.get(name, 0.0) for name in self.state])

    @property
    def setpoint_actions(self) -> tuple[str, ...]:
        """The action that gives each of the `setpoint` names, or none if that cannot be told.

        Those named setpoint_NAME do. So do all the actions, if they are as many: by their names
        where those say which is which, as goal_x does, and else in order.
        """
        named = tuple(f"setpoint_{name}" for name in self.setpoint)
        if {*named} <= {*self.action}:
            return named
        if len(self.action) != len(self.setpoint):
            return ()
        matches = tuple(
            action for name in self.setpoint for action in self.action if name in action.split("_")
        )
        return matches if sorted(matches) == sorted(self.action) else self.action

    def allowed(self, name: str) -> tuple[float, float]:
        """The `limits` of a state. For an angle they are an arc, which may lie across ±π.

        A side of that which is left open ends at ±π, and a whole turn has no ends.
        """
        lower, upper = self.limits[name]
        if name not in self.angles:
            return lower, upper
        if upper - lower > _OVER_A_TURN:
            lower, upper = max(lower, -np.pi), min(upper, np.pi)
        return (-np.inf, np.inf) if upper - lower >= 2 * np.pi else (lower, upper)

    @cached_property
    def is_angle(self) -> NDArray[np.bool_]:
        """Whether each state (d,) wraps at ±π."""
        return np.isin(self.state, self.angles)

    @cached_property
    def quaternion_axes(self) -> NDArray[np.int64]:
        """Where each quaternion's names stand in the state: (quaternions, 4)."""
        return self.axes(name for group in self.quaternions for name in group).reshape(-1, 4)

    @field_validator("space", mode="before")
    @classmethod
    def _reference_is_a_custom_space(cls, value: Any) -> Any:
        return {"custom": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _names_agree(self) -> "TaskFile":
        columns = [name.lower() for name in ("episode", "t", *self.state, *self.action)]
        turning = [*self.angles, *(name for group in self.quaternions for name in group)]
        for names in (columns, self.configuration, turning, self.setpoint, self.position):
            for name in names:
                if names.count(name) > 1:
                    raise ValueError(
                        f"the name '{name}' is used twice; names must differ from each other "
                        "in more than letter case, and from 'episode' and 't'"
                    )
        mapped = [name for fields in self.topics.values() for name in fields]
        subsets = {
            "angles": (self.angles, self.state),
            "quaternions": (turning, self.state),
            "configuration": (self.configuration, self.state),
            **{
                key: (getattr(self, key), self.state)
                for key in ("starts", "noise", "setpoint", "limits", "position")
            },
            "controls": (self.controls, self.action),
            "topics": (mapped, ("episode", *self.state, *self.action)),
            "space.bounds": (self.space.bounds, self.configuration),
            "regions.scale": (self.regions.scale, self.configuration),
        }
        for key, (given, known) in subsets.items():
            for name in given:
                if name not in known:
                    raise ValueError(f"{key}: '{name}' is not one of {list(known)}")
        for key, ranges in (("starts", self.starts), ("limits", self.limits)):
            for name, (lower, upper) in ranges.items():
                if not lower <= upper:
                    raise ValueError(f"{key}.{name} is {[lower, upper]}; give [lower, upper]")
        for name in (*self.state, *self.action) if self.topics else ():
            if mapped.count(name) != 1:
                raise ValueError(f"topics: give '{name}' one field, of one topic")
        if self.setpoint != self.state and len(self.setpoint) == len(self.state):
            raise ValueError("setpoint: list all the names in the state's order, or only some")
        for obstacle in self.obstacles:
            if obstacle.dimensions != len(self.position):
                raise ValueError(
                    f"position: list {obstacle.dimensions} state names, for the obstacle "
                    f"{list(obstacle.values)}"
                )
        if self.regions.scale and len(self.regions.scale) < len(self.configuration):
            raise ValueError(f"regions.scale: give a length for each of {list(self.configuration)}")
        if self.space.maze and len(self.configuration) != 2:
            raise ValueError("configuration: a maze needs two names, for x and y")
        return self


def read_task_file(path: Path) -> TaskFile:
    """Read and check a task file. Nothing that it names is imported."""
    return validate(TaskFile, read_yaml(path), path)
