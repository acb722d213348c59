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
from capture_ros.nodes.claims import require_free
from capture_ros.nodes.launch_plan import LAYOUT_NOTICE, LaunchPlan, typed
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

    values = plan.viewer(parameters)
    # Whatever becomes of it, the robot's own nodes go on.
    viewer = Node(
        package="capture_ros",
        executable="viewer",
        name=f"{plan.name}_viewer",
        parameters=[_exactly(values)],
        **shared,
    )

    def rviz(layout: str) -> Node:
        clock = {"use_sim_time": bool(values.get("use_sim_time"))}
        arguments = ["-d", layout]
        return Node(
            package="rviz2", executable="rviz2", arguments=arguments, parameters=[clock], **shared
        )

    actions = [_once_layout_is_known(viewer, rviz), *nodes, viewer]
    if "frame" in values:
        return actions
    notice = "RViz starts once the robot's frame is known; give frame:= to start it now"
    return [LogInfo(msg=notice), *actions]


def _once_layout_is_known(viewer: Node, start: Callable[[str], Node]) -> Action:
    """An action that will `start` one more node, when the `viewer` prints its layout's path."""

    def on_output(event: Any) -> Node | None:
        notice = re.search(f"{LAYOUT_NOTICE}(.+)", event.text.decode(errors="replace"))
        return start(notice[1]) if notice else None

    return RegisterEventHandler(OnProcessIO(target_action=viewer, on_stdout=on_output))


def _exactly(values: dict[str, Any]) -> dict[str, ParameterValue]:
    """Parameters whose types launch does not guess again."""
    return {key: ParameterValue(value, value_type=type(value)) for key, value in values.items()}


def _stop_if_refused(event: Any, context: LaunchContext) -> None:
    """Half a stack is not left running. An error here ends the launch with a status of 1."""
    if event.returncode == _REFUSED and not context.is_shutdown:
        raise InputError(f"{event.action.node_name} refused to start, so the whole launch stops")
