"""Launch descriptions: of a demo, made from its parameter file, and of the servers alone."""

import re
from collections.abc import Callable
from typing import Any

from launch.actions import DeclareLaunchArgument, LogInfo, OpaqueFunction, RegisterEventHandler
from launch.event_handlers import OnProcessIO
from launch.logging import get_logger
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.utilities import prefix_namespace

from capture_ros.errors import InputError
from capture_ros.files.params_file import CONFIG
from capture_ros.nodes.claims import require_free
from capture_ros.nodes.launch_plan import FRAME_NOTICE, LaunchPlan, typed
from launch import Action, LaunchContext, LaunchDescription

_REFUSED = 2  # the exit status of a node that was given bad input


def demo_launch(demo: str) -> LaunchDescription:
    """The launch of a `demo`: one process for each node in `config/DEMO.yaml`."""
    return _description(LaunchPlan.of_demo(demo))


def server_launch(layout: str, *nodes: str) -> LaunchDescription:
    """The launch of `nodes` for a user's task, with the RViz `layout` `config/LAYOUT.rviz`."""
    return _description(LaunchPlan(layout, nodes))


def _description(plan: LaunchPlan) -> LaunchDescription:
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=text)
        for name, (default, text) in plan.arguments.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=_processes, args=[plan])])


def _processes(context: LaunchContext, plan: LaunchPlan) -> list[Action]:
    """All of the launch's nodes. If any name is taken, none is started."""
    given = context.launch_configurations
    for complaint in plan.ignored(word.partition(":=")[0] for word in context.argv):
        get_logger("capture_ros").warning(complaint)
    # A launch file that includes this one may have pushed a namespace of its own.
    namespace = prefix_namespace(given.get("ros_namespace"), given["namespace"])
    require_free(namespace, plan.nodes)
    shared: dict[str, Any] = {
        "namespace": given["namespace"],
        "output": "screen",
        "ros_arguments": ["--log-level", given["log_level"]],
        "remappings": plan.remappings(given),
    }
    parameters = plan.parameters(given, namespace)
    nodes = [
        Node(
            package="capture_ros",
            executable=node,
            name=node,
            parameters=[_exactly(values)],
            respawn=typed("use_respawn", given["use_respawn"], bool),
            respawn_delay=1.0,
            on_exit=_stop_if_refused,
            **shared,
        )
        for node, values in parameters.items()
    ]
    if not typed("rviz", given["rviz"], bool):
        return nodes

    def rviz(frame: str) -> Node:
        arguments = ["-d", str(CONFIG / f"{plan.name}.rviz"), "-f", frame]
        clock = {"use_sim_time": any(one.get("use_sim_time") for one in parameters.values())}
        return Node(
            package="rviz2", executable="rviz2", arguments=arguments, parameters=[clock], **shared
        )

    if frames := [values["frame"] for values in parameters.values() if values.get("frame")]:
        return [*nodes, rviz(frames[0])]
    return [*_once_frame_is_known(nodes, rviz), *nodes]


def _once_frame_is_known(nodes: list[Node], start: Callable[[str], Node]) -> list[Action]:
    """Actions that `start` one more node, when the first of the `nodes` prints its frame."""
    frames: list[str] = []

    def on_output(event: Any) -> Node | None:
        notice = re.search(f"{FRAME_NOTICE}(.+)", event.text.decode(errors="replace"))
        if frames or not notice or event.action not in nodes:
            return None
        frames.append(notice[1])
        return start(notice[1])

    return [
        LogInfo(msg="RViz starts once the robot's frame is known; give frame:= to start it now"),
        RegisterEventHandler(OnProcessIO(on_stdout=on_output)),
    ]


def _exactly(values: dict[str, Any]) -> dict[str, ParameterValue]:
    """Parameters whose types launch does not guess again."""
    return {key: ParameterValue(value, value_type=type(value)) for key, value in values.items()}


def _stop_if_refused(event: Any, context: LaunchContext) -> None:
    """Half a stack is not left running. An error here ends the launch with a status of 1."""
    if event.returncode == _REFUSED and not context.is_shutdown:
        raise InputError(f"{event.action.node_name} refused to start, so the whole launch stops")
