"""Launch descriptions: of a demo, made from its parameter file, and of the servers alone."""

from pathlib import Path
from typing import Any

from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.utilities import type_utils
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from capture_ros.files.params_file import CONFIG, read_params
from launch import LaunchContext, LaunchDescription

# For each argument that is a parameter: its type, the nodes that take it, and its description.
_PARAMETERS: dict[str, tuple[type, tuple[str, ...], str]] = {
    "use_sim_time": (bool, (), "Stamp messages with /clock, which a plant then publishes"),
    "task": (str, (), "A built-in task, or a task file"),
    "maze": (str, (), "easy, medium, hard or a maze file"),
    "seed": (int, (), "Seed of every random draw"),
    "method": (str, ("region_server", "planner", "navigator"), "As in capture demo --method"),
    "episodes": (int, ("plant",), "Episodes to run; 0 for no end"),
    "lockstep": (bool, ("plant",), "Step as soon as each command arrives"),
    "fitted": (str, ("region_server", "roa_verifier", "trajectory_checker"), "A fitted file"),
    "alpha": (float, ("region_server", "trajectory_checker"), "In place of the fit's own"),
    "adapt": (bool, ("region_server", "trajectory_checker"), "Widen after an alarm"),
    "drift": (str, ("plant",), "Changes to the labyrinth: any of disturbance,friction,delay"),
    "autostart": (bool, ("planner",), "Head for the task's goal without being asked"),
    "axes": (str, ("roa_verifier",), "The two states of the slice in RViz, as X,Y"),
    "at": (str, ("roa_verifier",), "Where the slice holds the rest, as NAME=VALUE,..."),
}
_NOT_FOR = {
    "labyrinth": {"task"},
    "peg": {"task", "maze", "drift"},
    "quadrotor": {"task", "maze", "drift", "fitted"},
}
_OTHERS = {
    "namespace": ("", "The namespace of every node, topic and service"),
    "params_file": ("", "Parameters to lay over the demo's own"),
    "log_level": ("info", "debug, info, warn, error or fatal"),
    "use_respawn": ("false", "Start a node again when it dies"),
    "rviz": ("false", "Start RViz"),
}


def demo_launch(demo: str) -> LaunchDescription:
    """One process for each node in `config/DEMO.yaml`."""
    defaults = [CONFIG / f"{demo}.yaml"]
    return _launch(demo, list(read_params(defaults)), defaults, _NOT_FOR[demo])


def server_launch(layout: str, *nodes: str) -> LaunchDescription:
    """Servers for a user's task, with the RViz layout `config/LAYOUT.rviz`."""
    return _launch(layout, list(nodes), [], set())


def _launch(
    layout: str, nodes: list[str], defaults: list[Path], unused: set[str]
) -> LaunchDescription:
    """An argument that is left empty leaves its parameter as the files have it."""
    names = [
        name
        for name, (_, owners, _) in _PARAMETERS.items()
        if name not in unused and {*(owners or nodes)} & {*nodes}
    ]
    arguments = {**_OTHERS, **{name: ("", _PARAMETERS[name][2]) for name in names}}
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=text)
        for name, (default, text) in arguments.items()
    ]
    start = OpaqueFunction(function=_nodes, args=[layout, nodes, defaults, names])
    return LaunchDescription([*declared, start])


def _nodes(
    context: LaunchContext, layout: str, wanted: list[str], defaults: list[Path], names: list[str]
) -> list[Node]:
    given = context.launch_configurations
    files = [*defaults, *([Path(given["params_file"])] if given["params_file"] else [])]
    shared: dict[str, Any] = {
        "package": "capture_ros",
        "namespace": given["namespace"],
        "output": "screen",
        "ros_arguments": ["--log-level", given["log_level"]],
    }
    # Merged here, because ROS 2 ranks entries by their section, and not by their file.
    merged, nodes = read_params(files, given["namespace"], wanted), []
    respawn = type_utils.get_typed_value(given["use_respawn"], bool)
    for node in wanted:
        values = merged[node]
        for name in names:
            form, owners, _ = _PARAMETERS[name]
            if given[name] and node in (owners or wanted):
                values[name] = (
                    type_utils.get_typed_value(given[name], bool)
                    if form is bool
                    else form(given[name])
                )
        typed = {
            key: ParameterValue(value, value_type=type(value)) for key, value in values.items()
        }
        nodes.append(
            Node(
                executable=node,
                name=node,
                parameters=[typed],
                respawn=respawn,
                respawn_delay=1.0,
                **shared,
            )
        )
    if type_utils.get_typed_value(given["rviz"], bool):
        shown = ["-d", str(CONFIG / f"{layout}.rviz")]
        nodes.append(Node(executable="rviz2", arguments=shown, **{**shared, "package": "rviz2"}))
    return nodes
