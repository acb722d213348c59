"""The launch description of a demo, made from its parameter file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.utilities import type_utils
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from capture_ros.files.params_file import CONFIG, read_params
from launch import LaunchContext, LaunchDescription

# For each argument that is a parameter: its type, the node that takes it, and its description.
_PARAMETERS: dict[str, tuple[type, str | None, str]] = {
    "use_sim_time": (bool, None, "Stamp messages with /clock, which the plant then publishes"),
    "maze": (str, None, "easy, medium, hard or a maze file"),
    "method": (str, None, "capture, one-step, global, uncalibrated or margin"),
    "seed": (int, None, "Seed of every random draw"),
    "episodes": (int, "plant", "Episodes to run; 0 for no end"),
    "lockstep": (bool, "plant", "Step as soon as each command arrives"),
    "fitted": (str, "region_server", "A fitted file, in place of calibration on first use"),
    "autostart": (bool, "planner", "Head for the task's goal without being asked"),
}
_OTHERS = {
    "namespace": ("", "The namespace of every node, topic and service"),
    "params_file": ("", "Parameters to lay over the demo's own"),
    "log_level": ("info", "debug, info, warn, error or fatal"),
    "rviz": ("false", "Start RViz"),
}


def demo_launch(demo: str, extra: Sequence[str] = ()) -> LaunchDescription:
    """One process for each node in `config/DEMO.yaml`. An empty argument leaves its parameter."""
    names = [name for name in _PARAMETERS if name != "maze" or name in extra]
    arguments = {**_OTHERS, **{name: ("", _PARAMETERS[name][2]) for name in names}}
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=text)
        for name, (default, text) in arguments.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=_nodes, args=[demo, names])])


def _nodes(context: LaunchContext, demo: str, names: list[str]) -> list[Node]:
    given, defaults = context.launch_configurations, CONFIG / f"{demo}.yaml"
    files = [defaults, *([Path(given["params_file"])] if given["params_file"] else [])]
    shared: dict[str, Any] = {
        "package": "capture_ros",
        "namespace": given["namespace"],
        "output": "screen",
        "ros_arguments": ["--log-level", given["log_level"]],
    }
    # Merged here, because ROS 2 ranks entries by their section, and not by their file.
    merged, nodes = read_params(files, given["namespace"]), []
    for node in read_params([defaults]):
        values = merged[node]
        for name in names:
            form, owner, _ = _PARAMETERS[name]
            if given[name] and owner in (None, node):
                values[name] = type_utils.get_typed_value(given[name], form)
        typed = {
            key: ParameterValue(value, value_type=type(value)) for key, value in values.items()
        }
        nodes.append(Node(executable=node, name=node, parameters=[typed], **shared))
    if type_utils.get_typed_value(given["rviz"], bool):
        layout = ["-d", str(CONFIG / f"{demo}.rviz")]
        nodes.append(Node(executable="rviz2", arguments=layout, **{**shared, "package": "rviz2"}))
    return nodes
