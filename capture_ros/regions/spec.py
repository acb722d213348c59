"""The specification of regions: a robot's signals, and the settings of the method."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field, model_validator

from capture_ros.files.schema import Finite, Name, Positive, Schema
from capture_ros.files.signals import Signals, require_among, require_distinct

MAX_PARTICLES = 1024
_HEADINGS = ("heading", "yaw", "theta", "psi")


class RegionSettings(Schema):
    """How prediction regions are built."""

    particles: int = Field(
        default=16, ge=1, le=MAX_PARTICLES, description="Particles for each prediction"
    )
    k: int = Field(default=4, ge=1, description="The score is the distance to the k-th nearest")
    steps: int = Field(default=1, ge=1, le=100, description="Steps ahead that are calibrated")
    compact: bool = Field(
        default=False, description="Small regions, in place of even coverage within each kind"
    )
    distil: bool = Field(
        default=False, description="Calibrate and run a compiled stand-in for the model"
    )
    queries: int = Field(
        default=200_000, ge=1000, le=2_000_000, description="Steps of the model that it learns from"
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


class Ceiling(Schema):
    """The most that a state may reach. A number alone stands for `at`."""

    at: Finite = Field(description="The limit, in the state's units")
    alpha: float = Field(
        default=0.01, gt=0, lt=1, description="The chance that a step passes the state's bound"
    )

    @model_validator(mode="before")
    @classmethod
    def _number_is_the_limit(cls, value: Any) -> Any:
        return value if isinstance(value, Mapping | Ceiling) else {"at": value}


class RegionSpec(Signals):
    """What regions need to know of a robot, apart from its model and its space.

    Attributes:
        configuration: The state names that regions are over.
        pose: The state names that motion does not depend on: two or three positions, in metres,
            and then a heading if there is one.
        world_frame: Pairs of other states that are the x and y of a vector in the pose's frame,
            and so turn with the heading. The rest are in the robot's own frame.
        footprint: The robot's outline, in metres in its own frame.
        regions: How they are built.
        ceilings: The states that get a calibrated upper bound, and the limit that a plan keeps.
    """

    configuration: tuple[Name, ...] = ()
    pose: tuple[Name, ...] = ()
    world_frame: tuple[tuple[Name, Name], ...] = ()
    footprint: tuple[tuple[Finite, Finite], ...] = ()
    regions: RegionSettings = RegionSettings()
    ceilings: dict[Name, Ceiling] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _ceilings_agree(self) -> "RegionSpec":
        require_among(self.state, ceilings=self.ceilings)
        for name in self.ceilings.keys() & {*self.angles, *self.pose}.union(*self.world_frame):
            raise ValueError(f"ceilings: '{name}' wraps, or moves with the pose; give it 'limits'")
        if self.ceilings and self.sensor:
            raise ValueError("ceilings: cannot be calibrated through a sensor; leave one key out")
        return self

    @model_validator(mode="after")
    def _configuration_agrees(self) -> "RegionSpec":
        require_distinct(self.configuration)
        require_among(self.state, configuration=self.configuration)
        require_among(self.configuration, **{"regions.scale": self.regions.scale})
        if self.regions.scale and len(self.regions.scale) < len(self.configuration):
            raise ValueError(f"regions.scale: give a length for each of {list(self.configuration)}")
        if self.sensor:
            for name in {*self.configuration, *self.pose} - self.sensor.noise.keys():
                raise ValueError(f"sensor.noise: add '{name}', as regions rest on its measurements")
            if self.footprint:
                raise ValueError("sensor: a shield takes the odometry as it is; leave the key out")
        return self

    @property
    def has_heading(self) -> bool:
        """Whether `pose` ends in a heading, which it does if its last name is an angle."""
        return bool(self.pose) and self.pose[-1] in self.angles

    @model_validator(mode="after")
    def _pose_agrees(self) -> "RegionSpec":
        vectors = [name for pair in self.world_frame for name in pair]
        require_distinct([*self.pose, *vectors])
        require_among(self.state, pose=self.pose, world_frame=vectors)
        positions = self.pose[:-1] if self.has_heading else self.pose
        if self.pose and not self.has_heading and self.pose[-1].lower() in _HEADINGS:
            raise ValueError(f"angles: add '{self.pose[-1]}', the heading of the pose")
        if self.pose and (len(positions) not in (2, 3) or {*positions} & {*self.angles}):
            raise ValueError("pose: give two or three positions, and then a heading from 'angles'")
        if vectors and not self.has_heading:
            raise ValueError("world_frame: these turn with a heading, so give one in 'pose'")
        if self.footprint and (len(self.footprint) < 3 or not self.pose):
            raise ValueError("footprint: give three or more corners [x, y], and a 'pose'")
        in_plane = {*self.pose[:2]} & {*self.configuration}
        if self.has_heading and (len(in_plane) == 1 or {*vectors} & {*self.configuration}):
            raise ValueError(
                f"configuration: regions turn with the pose, so list both or neither of "
                f"{list(self.pose[:2])}, and nothing from world_frame"
            )
        return self
