"""The parameters of the simulated rover. The loop without ROS 2 reads the same ones."""

from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field, field_validator

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.files.archive import digest
from capture_ros.files.map_file import read_map
from capture_ros.runtime.settings import NodeSettings
from capture_ros.sim.sites import Site, built_in_site, map_site
from capture_ros.tasks import Task


def _pose(text: str) -> Array:
    """X,Y,HEADING as three numbers. A heading that is left out is 0."""
    try:
        numbers = np.array(text.strip("[]() ").split(","), float)
    except ValueError:
        numbers = np.empty(0)
    if len(numbers) not in (2, 3) or not np.isfinite(numbers).all():
        raise ValueError(f"'{text}' is not X,Y or X,Y,HEADING, in metres and radians")
    return np.append(numbers, 0.0)[:3]


class SiteSettings(NodeSettings):
    """Where the rover drives. These are all that the `follower` node takes."""

    map: str = Field(default="", description="A Nav2 map file; if empty, the built-in course")
    start: str = Field(default="", description="X,Y,HEADING, in place of the site's own")
    goal: str = Field(default="", description="X,Y,HEADING, in place of the site's own")

    @field_validator("start", "goal", "mount", mode="before", check_fields=False)
    @classmethod
    def _is_a_pose(cls, value: object) -> str:
        text = str(value).strip()
        if text:
            _pose(text)
        return text

    def decisive(self) -> dict[str, Any]:
        """As for any node, with a digest of the map's cells in place of its file's name."""
        values = super().decisive()
        if self.map:
            cells, *placement = read_map(Path(self.map).expanduser())
            values["map"] = digest(f"{cells.shape} {placement}".encode() + cells.tobytes())
        return values

    def site(self, task: Task) -> Site:
        """The site for the robot of `task`. Raises InputError for a bad map, start or goal."""
        footprint = np.array(task.spec.footprint)
        if not len(footprint):
            raise InputError(f"{task.source}: footprint: is missing, so this is no rover")
        radius = np.hypot(*footprint.T).max()
        site = map_site(Path(self.map).expanduser(), radius) if self.map else built_in_site()
        lower, upper = site.bounds

        def on_floor(name: str, text: str) -> Array:
            pose = _pose(text)
            is_inside = ((lower < pose[:2]) & (pose[:2] < upper)).all()
            if not is_inside or site.course.clearance(pose, footprint) <= 0:
                raise InputError(f"{name}: the robot does not fit at {text}; choose free floor")
            return pose

        start = on_floor("start", self.start) if self.start else site.start
        goal = on_floor("goal", self.goal) if self.goal else site.goal
        return Site(site.course, start, goal)


class RoverSettings(SiteSettings):
    """The `rover` node."""

    mount: str = Field(default="", description="The laser's X,Y,HEADING on the robot")
    autostart: bool = Field(default=True, description="Send the goal without being asked")
    drift: str = Field(default="", description="grip, to halve the floor's grip part-way")
    drift_step: int = Field(default=50, ge=0, description="Steps in motion before the drift")

    @property
    def laser_pose(self) -> Array:
        """The laser's x, y and heading on the robot."""
        return _pose(self.mount or "0,0")
