"""What a launch file starts: its arguments, and each node's parameters.

A packaged `ros2` runs under the system's Python, whatever environment is active. So this module,
and all that it imports, needs nothing but PyYAML.
"""

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from capture_ros.errors import InputError
from capture_ros.files.params_file import CONFIG, read_params

FRAME_NOTICE = "Publishing in the frame "  # a node prints this, and then the frame's name
LAYOUT_NOTICE = "The layout for RViz is "  # the viewer prints this, and then a path
_SERVERS = ("region_server", "roa_verifier", "trajectory_checker")
_WATCHED_RATES = {"peg": 3.0}  # steps a second under RViz, of a demo that is too quick to see

# For each argument that is a parameter: its type, the nodes that take it, and its description.
_PARAMETERS: dict[str, tuple[type, tuple[str, ...], str]] = {
    "use_sim_time": (bool, (), "Stamp messages with /clock, which a plant then publishes"),
    "task": (str, (), "A built-in task, or a task file"),
    "maze": (str, (), "A built-in maze or a file, in place of the task's"),
    "seed": (int, (), "Seed of every random draw"),
    "frame": (str, (), "The frame of messages, markers and RViz; by default, the input's"),
    "method": (str, ("region_server", "planner", "navigator"), "As in capture demo --method"),
    "episodes": (int, ("plant",), "Episodes to run; 0 for no end"),
    "lockstep": (bool, ("plant",), "Step as soon as each command arrives"),
    "fitted": (str, (*_SERVERS, "shield"), "A fitted file"),
    "alpha": (float, ("region_server", "trajectory_checker", "shield"), "The miscoverage rate"),
    "clearance": (float, ("shield",), "Metres to keep between the tube and any obstacle"),
    "sensors": (str, ("shield",), "Those of scan, points and map to wait for and use, as A,B"),
    "adapt": (bool, ("region_server", "trajectory_checker"), "Adapt after a change"),
    "drift": (str, ("plant", "rover"), "Changes to the plant, of those that it offers, as A,B"),
    "autostart": (bool, ("planner", "rover"), "Head for the task's goal without being asked"),
    "map": (str, ("rover",), "A Nav2 map file, in place of the built-in course"),
    "start": (str, ("rover",), "Where the rover starts, as X,Y,HEADING"),
    "goal": (str, ("rover",), "Where it is sent, as X,Y,HEADING"),
    "mount": (str, ("rover",), "Where its laser is, as X,Y,HEADING"),
    "axes": (str, ("roa_verifier",), "The two states of the slice in RViz, as X,Y"),
    "at": (str, ("roa_verifier",), "Where the slice holds the rest, as NAME=VALUE,..."),
}
_NOT_FOR = {
    "labyrinth": {"task"},
    "peg": {"task", "maze", "drift"},
    "quadrotor": {"task", "maze", "drift", "fitted"},
    "shield": {"maze"},
    "drive": {"maze"},
    "rover": {"task", "maze", "frame"},
}
_ROVER_CHOICES = {
    "robot": ("", "nimble, heavy, icy, car or omni"),
    "method": ("planner", "planner; or shield, for a careless follower behind it"),
}
_SENSORS = {"exact": "labyrinth", "camera": "labyrinth-camera"}
# A launch with a shield takes TOPIC_topic for each of these. Nav2's own launch takes `map`.
_TOPICS = {
    "cmd_vel_in": "The commands to check; with Nav2, cmd_vel_smoothed",
    "scan": "The topic of a LaserScan",
    "points": "The topic of a PointCloud2",
    "map": "The topic of an OccupancyGrid",
}
_OTHERS = {
    "namespace": ("", "The namespace of every node, topic and service"),
    "params_file": ("", "Parameters to lay over the demo's own"),
    "log_level": ("info", "debug, info, warn, error or fatal"),
    "use_respawn": ("false", "Start a node again when it dies"),
    "rviz": ("false", "Start RViz"),
}
_FLAGS = {
    **dict.fromkeys(["true", "yes", "on", "1"], True),
    **dict.fromkeys(["false", "no", "off", "0"], False),
}
_EXPECTED = {bool: "true or false", int: "a whole number", float: "a number"}


def typed(name: str, text: str, form: type) -> Any:
    """The argument `name:=text` as the type `form`. Raises InputError if it is not one."""
    try:
        return _FLAGS[text.strip().lower()] if form is bool else form(text)
    except (KeyError, ValueError):
        raise InputError(f"{name}:={text}: give {_EXPECTED[form]}") from None


def labyrinth_task(sensor: str) -> str:
    """The built-in task of the labyrinth with this `sensor`. Raises InputError if there is none."""
    if sensor not in _SENSORS:
        raise InputError(f"sensor: '{sensor}' is not one of {', '.join(_SENSORS)}")
    return _SENSORS[sensor]


def _as_chosen(nodes: dict[str, dict[str, Any]], given: Mapping[str, str]) -> dict[str, Any]:
    """The parameters of the rover's `nodes`, for the robot and the method that are `given`."""
    if given["robot"]:
        nodes = {node: {**own, "task": f"rover-{given['robot']}"} for node, own in nodes.items()}
    if given["method"] == "shield":
        shared = ("task", "map", "start", "goal", "use_sim_time")
        nodes["follower"] = {key: value for key, value in nodes["rover"].items() if key in shared}
        del nodes["planner"]
    elif given["method"] not in ("", "planner"):
        raise InputError(f"method:={given['method']}: give planner or shield")
    return nodes


@dataclass(frozen=True)
class LaunchPlan:
    """The launch file `name`, its `nodes`, and the files that hold their `defaults`."""

    name: str
    nodes: tuple[str, ...]
    defaults: tuple[Path, ...] = ()

    @classmethod
    def of_demo(cls, demo: str) -> "LaunchPlan":
        """The plan of a `demo`: each node in `config/DEMO.yaml`."""
        path = CONFIG / f"{demo}.yaml"
        return cls(demo, tuple(read_params([path])), (path,))

    @property
    def arguments(self) -> dict[str, tuple[str, str]]:
        """The default and the description of each argument."""
        own = {name: ("", text) for name, (_, _, text) in _PARAMETERS.items() if self._takers(name)}
        topics = {f"{topic}_topic": (topic, text) for topic, text in _TOPICS.items()}
        if self.name == "rover":
            return _OTHERS | _ROVER_CHOICES | own
        if self.name == "labyrinth":
            own["sensor"] = "", "exact; or camera, which is noisy and late"
        return _OTHERS | own | (topics if "shield" in self.nodes else {})

    def _takers(self, argument: str) -> list[str]:
        """The nodes whose parameter this argument sets."""
        if argument in _NOT_FOR.get(self.name, ()):
            return []
        owners = _PARAMETERS[argument][1]
        # A planner in front of a shield takes the shield's arguments.
        roles = {"planner": "shield"} if "shield" in self.nodes else {}
        return [node for node in self.nodes if roles.get(node, node) in owners or not owners]

    def remappings(self, given: Mapping[str, str]) -> list[tuple[str, str]]:
        """Each topic that the launch arguments which are `given` rename, with its new name."""
        topics = [topic for topic in _TOPICS if f"{topic}_topic" in self.arguments]
        names = {topic: given[f"{topic}_topic"] for topic in topics}
        return [(topic, name) for topic, name in names.items() if name not in ("", topic)]

    def parameters(self, given: Mapping[str, str], namespace: str) -> dict[str, dict[str, Any]]:
        """Each node's parameters, in a `namespace`, under the launch arguments that are `given`.

        An argument that is empty leaves its parameter as the files have it.
        """
        files = [*self.defaults]
        if given["params_file"]:
            files.append(Path(given["params_file"]).expanduser())
        # Merged here, because ROS 2 ranks entries by their section, and not by their file.
        merged = read_params(files, namespace, self.nodes)
        for name, (form, _, _) in _PARAMETERS.items():
            for node in self._takers(name):
                if given[name]:
                    merged[node][name] = typed(name, given[name], form)
        if self.name == "labyrinth" and given["sensor"]:
            for own in merged.values():
                own["task"] = labyrinth_task(given["sensor"])
        if self.name in _WATCHED_RATES and typed("rviz", given["rviz"], bool):
            merged["plant"].setdefault("rate", _WATCHED_RATES[self.name])
        return _as_chosen(merged, given) if self.name == "rover" else merged

    def viewer(self, parameters: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
        """The viewer's parameters, beside nodes that have these `parameters`."""
        shared = {
            key: value
            for own in reversed([*parameters.values()])
            for key, value in own.items()
            if value and key in ("task", "maze", "frame", "use_sim_time")
        }
        return shared | {"layout": self.name}

    def ignored(self, names: Iterable[str]) -> list[str]:
        """A complaint for each of `names` that looks like an argument, but is none of these."""
        complaints = []
        for name in sorted({*names} - self.arguments.keys()):
            if name in _PARAMETERS:
                complaints.append(f"Ignored {name}:=, which {self.name}.launch.py does not take")
            elif close := difflib.get_close_matches(name, self.arguments, n=1, cutoff=0.8):
                complaints.append(f"Ignored {name}:=; did you mean {close[0]}?")
        return complaints
