"""The parameters of a demo's nodes. The loop without ROS 2 reads the same ones."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field, field_validator

from capture_ros.errors import InputError
from capture_ros.files.params_file import nest, read_params
from capture_ros.files.schema import NonNegative, Schema, validate
from capture_ros.planning import PlannerSettings
from capture_ros.planning.methods import METHODS
from capture_ros.tasks import Task, load_task


class NodeSettings(Schema):
    """What every node of a stack shares."""

    task: str = Field(default="labyrinth", description="A built-in task, or a task file")
    maze: str = Field(default="", description="A built-in maze or a file, in place of the task's")
    method: str = Field(default="capture", description=f"One of {', '.join(METHODS)}")
    seed: int = Field(default=0, ge=0, lt=2**63, description="Seed of every random draw")
    frame: str = Field(default="map", description="The fixed frame of messages and markers")

    @field_validator("method")
    @classmethod
    def _known_method(cls, name: str) -> str:
        if name not in METHODS:
            raise ValueError(f"'{name}' is not one of {', '.join(METHODS)}")
        return name

    def load_task(self) -> Task:
        """The task, in its maze."""
        return load_task(self.task, self.maze)


class PlantSettings(NodeSettings):
    """The `plant` node."""

    episodes: int = Field(default=0, ge=0, description="Episodes to run; 0 for no end")
    lockstep: bool = Field(
        default=False, description="Step as soon as each command arrives, and never without one"
    )
    rate: NonNegative = Field(
        default=0.0, le=1000, description="Steps each second, unless in lockstep; 0 for real time"
    )

    def interval(self, task: Task) -> float:
        """Seconds on the clock from one step to the next."""
        return 1 / self.rate if self.rate else task.spec.period


class ServerSettings(NodeSettings):
    """The `region_server` node."""

    fitted: str = Field(default="", description="A fitted file; if empty, calibrate on first use")
    alpha: float = Field(
        default=0.0,
        ge=0,
        lt=1,
        allow_inf_nan=False,
        description="The regions' miscoverage rate; 0 for the calibration's own",
    )


class PilotSettings(NodeSettings, PlannerSettings):
    """The `planner` node."""

    autostart: bool = Field(
        default=True, description="Head for the task's goal without being asked"
    )


NODE_SETTINGS: dict[str, type[NodeSettings]] = {
    "plant": PlantSettings,
    "predictor": NodeSettings,
    "region_server": ServerSettings,
    "planner": PilotSettings,
}


@dataclass(frozen=True)
class StackSettings:
    """The settings of each node."""

    plant: PlantSettings
    predictor: NodeSettings
    region_server: ServerSettings
    planner: PilotSettings

    @classmethod
    def read(cls, paths: list[Path], overrides: Mapping[str, Any]) -> "StackSettings":
        """Read parameter files, later over earlier. An override goes to every node that has it."""
        values = {node: nest(flat) for node, flat in read_params(paths).items()}
        for node in values.keys() - NODE_SETTINGS.keys():
            raise InputError(f"{paths[-1]}: '{node}' is not one of {', '.join(NODE_SETTINGS)}")
        nodes: dict[str, Any] = {}
        for node, schema in NODE_SETTINGS.items():
            values.get(node, {}).pop("use_sim_time", None)
            validate(schema, values.get(node, {}), f"{paths[-1]}: {node}")
            own = {key: value for key, value in overrides.items() if key in schema.model_fields}
            nodes[node] = validate(schema, {**values.get(node, {}), **own}, "the command line")
        return cls(**nodes)
