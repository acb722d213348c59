"""The nodes' parameters. The loop without ROS 2 reads the same ones."""

from typing import Any, Literal

from pydantic import Field, field_validator, model_validator

from capture_ros.files.params_file import flatten
from capture_ros.files.schema import Finite, NonNegative, Positive, Schema
from capture_ros.files.signals import require_among
from capture_ros.planning import PlannerSettings
from capture_ros.planning.methods import METHODS
from capture_ros.runtime.driver import DriverSettings
from capture_ros.runtime.shield import ShieldSettings
from capture_ros.tasks import Task, load_task

_SENSORS = ("scan", "points", "map")
_SHIPPED = "A fitted file; if empty, the one beside the task file"
# These name what a certificate identifies by its contents, or do not change what a mission does.
_INCIDENTAL = {
    *("task", "maze", "fitted", "certificate", "seed", "frame", "base_frame", "autostart"),
    *("episodes", "lockstep", "rate", "most_states", "axes", "at"),
}


class NodeSettings(Schema):
    """What every node of a stack shares."""

    task: str = Field(description="A built-in task, or a task file")
    maze: str = Field(default="", description="A built-in maze or a file, in place of the task's")
    seed: int = Field(default=0, ge=0, lt=2**63, description="Seed of every random draw")
    frame: str = Field(
        default="", description="The frame of messages and markers; if empty, the input's, or map"
    )
    certificate: str = Field(default="", description="A mission's, as `capture certify` writes it")

    def decisive(self) -> dict[str, Any]:
        """The parameters that bear on what the robot does, by their dotted names."""
        return flatten(self.model_dump(exclude=_INCIDENTAL))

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
        default=True, description="After a change, widen the predictions, and refit a given model"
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
    tolerance: NonNegative = Field(
        default=0.0, description="How near a waypoint counts as there; if 0, no corner is cut"
    )


class RobotNodeSettings(NodeSettings, ShieldSettings):
    """What the nodes on a wheeled robot's own topics share."""

    fitted: str = Field(
        default="", description="A fitted file; if empty, a task with a plant calibrates itself"
    )
    base_frame: str = Field(
        default="", description="The footprint's frame; if empty, the odometry's child frame"
    )
    sensors: str = Field(
        default="",
        description="Those of scan, points and map to wait for and use, as A,B; if empty, any",
    )
    min_height: Finite = Field(
        default=0.05, description="Lower points are floor; in metres in the footprint's frame"
    )
    max_height: Finite = Field(default=2.0, description="Higher points are no obstacle")
    occupied: int = Field(
        default=50, ge=1, le=100, description="The least value of a map's cell that is an obstacle"
    )

    @property
    def required_sensors(self) -> tuple[str, ...]:
        """The names in `sensors`."""
        return tuple(self.sensors.replace(",", " ").split())

    @model_validator(mode="after")
    def _sensors_agree(self) -> "RobotNodeSettings":
        require_among(_SENSORS, sensors=self.required_sensors)
        if self.min_height >= self.max_height:
            raise ValueError("min_height must be under max_height")
        return self


class ShieldNodeSettings(RobotNodeSettings):
    """The `shield` node."""

    input_timeout: Positive = Field(
        default=0.5, description="Seconds for which a command stays in force"
    )
    release: Positive = Field(
        default=2.0, description="Seconds with no command after which, at rest, it falls silent"
    )


class DriverNodeSettings(RobotNodeSettings, DriverSettings):
    """The `planner` node, on a wheeled robot's own topics."""

    give_up: Positive = Field(
        default=20.0,
        description="Seconds without progress that end a goal; a quarter as many, with no route",
    )


ROBOT_SETTINGS: dict[str, type[RobotNodeSettings]] = {
    "shield": ShieldNodeSettings,
    "planner": DriverNodeSettings,
}
NODE_SETTINGS: dict[str, type[NodeSettings]] = {
    "plant": PlantSettings,
    "predictor": NodeSettings,
    "region_server": RegionServerSettings,
    "planner": PlannerNodeSettings,
    "roa_verifier": VerifierSettings,
    "trajectory_checker": CheckerSettings,
    "navigator": NavigatorSettings,
}
