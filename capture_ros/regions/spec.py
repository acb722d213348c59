"""The specification of regions: a robot's signals, and the settings of the method."""

from pydantic import Field, model_validator

from capture_ros.files.schema import Finite, Name, Positive, Schema
from capture_ros.files.signals import Signals, require_among, require_distinct

MAX_PARTICLES = 1024


class RegionSettings(Schema):
    """How prediction regions are built."""

    particles: int = Field(
        default=16, ge=1, le=MAX_PARTICLES, description="Particles for each prediction"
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
    """

    configuration: tuple[Name, ...] = ()
    pose: tuple[Name, ...] = ()
    world_frame: tuple[tuple[Name, Name], ...] = ()
    footprint: tuple[tuple[Finite, Finite], ...] = ()
    regions: RegionSettings = RegionSettings()

    @model_validator(mode="after")
    def _configuration_agrees(self) -> "RegionSpec":
        require_distinct(self.configuration)
        require_among(self.state, configuration=self.configuration)
        require_among(self.configuration, **{"regions.scale": self.regions.scale})
        if self.regions.scale and len(self.regions.scale) < len(self.configuration):
            raise ValueError(f"regions.scale: give a length for each of {list(self.configuration)}")
        return self
