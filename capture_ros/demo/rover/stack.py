"""The settings of the rover demo."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from typing import Any

from capture_ros.demo.stack import read_settings
from capture_ros.errors import InputError
from capture_ros.files.params_file import CONFIG
from capture_ros.runtime.settings import ROBOT_SETTINGS, DriverNodeSettings, ShieldNodeSettings
from capture_ros.sim.settings import RoverSettings, SiteSettings
from capture_ros.tasks.task import BUILT_IN

METHODS = ("planner", "shield", "alone", "nav2", "margin", "cap")
ON_NODES = ("planner", "shield")
CALIBRATED = ("planner", "shield", "margin")
ROBOTS = [name.removeprefix("rover-") for name in BUILT_IN if name.startswith("rover-")]


@dataclass(frozen=True)
class RoverStack:
    """The settings of each node by its name, and of the demo as a whole."""

    rover: RoverSettings
    shield: ShieldNodeSettings
    planner: DriverNodeSettings
    method: str
    episodes: int
    real_time: bool

    @classmethod
    def read(cls, params: list[Path], options: Mapping[str, Any], real_time: bool) -> "RoverStack":
        """The demo's own parameters, under any files of `params`, under the command's `options`.

        With `real_time`, it follows the clock.

        Raises:
            InputError: There is no such robot or method, or a parameter is unknown or invalid.
        """
        options = {"method": METHODS[0], **options}
        for name, known in {"robot": ROBOTS, "method": METHODS}.items():
            if name in options and options[name] not in known:
                raise InputError(f"--{name}: '{options[name]}' is not one of {', '.join(known)}")
        method = options.pop("method")
        if "robot" in options:
            options["task"] = f"rover-{options['robot']}"
        schemas: dict[str, Any] = {"rover": RoverSettings, **ROBOT_SETTINGS}
        nodes = read_settings(schemas, [CONFIG / "rover.yaml", *params], options)
        return cls(**nodes, method=method, episodes=options["episodes"], real_time=real_time)

    @property
    def follower(self) -> SiteSettings:
        """The follower's settings, which are among the rover's."""
        return self.rover.subset(SiteSettings)

    def numbers(self) -> Iterator[int]:
        """Each episode's number."""
        return islice(count(), self.episodes or None)
