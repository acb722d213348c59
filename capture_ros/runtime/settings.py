"""The nodes' parameters. The loop without ROS 2 reads the same ones."""

from typing import Literal

from pydantic import Field, field_validator

from capture_ros.files.schema import NonNegative, Positive, Schema
from capture_ros.planning import PlannerSettings
from capture_ros.planning.methods import METHODS
from capture_ros.tasks import Task, load_task

_SHIPPED = "A fitted file; if empty, the one beside the task file"


class NodeSettings(Schema):
    """What every node of a stack shares."""

    task: str = Field(description="A built-in task, or a task file")
    maze: str = Field(default="", description="A built-in maze or a file, in place of the task's")
    seed: int = Field(default=0, ge=0, lt=2**63, description="Seed of every random draw")
    frame: str = Field(
        default="", description="The frame of messages and markers; if empty, the input's, or map"
    )

    def load_task(self) -> Task:
        """The task, in its maze. Raises InputError if either cannot be read."""
        return load_task(self.task, self.maze)


class MethodSettings(NodeSettings):
    """What the nodes that calibrate or use regions share."""

    method: str = Field(default="capture", description=f"One of {', '.join(METHODS)}")

    @field_validator("method")
    @classmethod
    def _known_method(cls, name: str) -> str:
        if name not in METHODS:
            raise ValueError(f"'{name}' is not one of {', '.join(METHODS)}")
        return name


class PlantSettings(NodeSettings):
    """The `plant` node."""

    episodes: int = Field(default=0, ge=0, description="Episodes to run; 0 for no end")
    lockstep: bool = Field(
        default=False, description="Step as soon as each command arrives, and never without one"
    )
    rate: NonNegative = Field(
        default=0.0, le=1000, description="Steps each second, unless in lockstep; 0 for real time"
    )
    drift: str = Field(
        default="", description="Changes to the plant, of those that it offers, as A,B"
    )
    drift_step: int = Field(default=100, ge=0, description="Steps before the drift sets in")

    def interval(self, task: Task) -> float:
        """Seconds on the clock from one step of `task` to the next."""
        return 1 / self.rate if self.rate else task.spec.period


class MonitorSettings(NodeSettings):
    """What the servers that watch their coverage share."""

    alpha: NonNegative = Field(
        default=0.0, lt=1, description="The miscoverage rate; 0 for the fit's own"
    )
    adapt: bool = Field(
        default=True, description="After an alarm, widen until the coverage returns"
    )


class RegionServerSettings(MonitorSettings, MethodSettings):
    """The `region_server` node."""

    fitted: str = Field(default="", description="A fitted file; if empty, calibrate on first use")

    @property
    def adapts(self) -> bool:
        """Whether to widen after an alarm, which the baseline methods never do."""
        return self.adapt and METHODS[self.method].adapts


class PlannerNodeSettings(MethodSettings, PlannerSettings):
    """The `planner` node."""

    autostart: bool = Field(
        default=True, description="Head for the task's goal without being asked"
    )


class VerifierSettings(NodeSettings):
    """The `roa_verifier` node."""

    fitted: str = Field(default="", description=_SHIPPED)
    most_states: int = Field(default=1000, ge=1, description="The most states in one request")
    axes: str = Field(default="", description="The two states of the slice in RViz, as X,Y")
    at: str = Field(default="", description="Where the slice holds the rest, as NAME=VALUE,...")


class CheckerSettings(MonitorSettings):
    """The `trajectory_checker` node."""

    fitted: str = Field(default="", description=_SHIPPED)


class NavigatorSettings(NodeSettings):
    """The `navigator` node."""

    method: Literal["guarded", "unguarded"] = Field(
        default="guarded", description="guarded or unguarded"
    )
    timeout: Positive = Field(default=0.5, le=60, description="Seconds to wait for a server")


NODE_SETTINGS: dict[str, type[NodeSettings]] = {
    "plant": PlantSettings,
    "predictor": NodeSettings,
    "region_server": RegionServerSettings,
    "planner": PlannerNodeSettings,
    "roa_verifier": VerifierSettings,
    "trajectory_checker": CheckerSettings,
    "navigator": NavigatorSettings,
}
