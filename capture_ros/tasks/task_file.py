"""Task files: one YAML description of a robot, which builds each algorithm's specification."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import Field, field_validator, model_validator

from capture_ros.files.references import Reference
from capture_ros.files.schema import Name, NonNegative, Schema, validate
from capture_ros.files.signals import require_among
from capture_ros.files.yaml_file import read_yaml
from capture_ros.regions.spec import RegionSpec
from capture_ros.tasks.costs import CostSpec, ready_made
from capture_ros.trajectories.spec import ClosedLoopSpec
from capture_ros.world.constraints import Constraints

_ROBOT_IN_TASKS = re.compile(r"^\s*capture_ros\.tasks\.(?=\w+\.\w+\s*:)")


class SpaceSection(Schema):
    """The `space` key: where the robot can be. With none of the first three, anywhere.

    Attributes:
        bounds: The lower and upper side of a box, for configuration names.
        maze: A built-in maze's name, or a maze file.
        custom: A `Space` of the user's.
        tolerance: A configuration this close to a face, in its own units, is in contact.
    """

    bounds: dict[Name, tuple[float, float]] = Field(default_factory=dict)
    maze: Name | None = None
    custom: Reference | None = None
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


class TaskFile(RegionSpec, ClosedLoopSpec, Constraints, CostSpec):
    """Every key of a task: those of the four specifications, and the parts that it refers to.

    `docs/files.md` describes each.
    """

    model: Reference | None = None
    space: SpaceSection = SpaceSection()

    plant: Reference | None = None
    exploration: int = Field(default=20_000, ge=1)
    mission: Reference | None = None
    view: Reference | None = None

    @field_validator("space", mode="before")
    @classmethod
    def _reference_is_a_custom_space(cls, value: Any) -> Any:
        return value if isinstance(value, Mapping | SpaceSection | list) else {"custom": value}

    @model_validator(mode="after")
    def _names_agree(self) -> "TaskFile":
        require_among(self.state, limits=self.limits, position=self.position)
        require_among(self.action, controls=self.controls)
        require_among(self.configuration, **{"space.bounds": self.space.bounds})
        if self.space.maze and len(self.configuration) != 2:
            raise ValueError("configuration: a maze needs two names, for x and y")
        for name, term in ready_made(self).items():
            term.build(name, self)  # only to refuse bad settings now
        return self


def read_task_file(path: Path) -> TaskFile:
    """Read the task file at `path`, and import nothing. Raises InputError for a bad one."""
    return validate(TaskFile, _migrated(read_yaml(path)), path)


def _migrated(value: Any) -> Any:
    """Version 0.1.0 kept the built-in robots in `tasks`, and stored task files name them there."""
    if isinstance(value, dict):
        return {key: _migrated(entry) for key, entry in value.items()}
    return _ROBOT_IN_TASKS.sub("capture_ros.robots.", value) if isinstance(value, str) else value
