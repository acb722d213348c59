"""One node as a process of its own."""

import signal
import sys
from importlib import import_module
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from typing import Any

from capture_ros.errors import InputError
from capture_ros.program import as_program

_SIMULATED = ("plant", "rover", "follower")


def node_class(name: str) -> Any:
    """The class of the node `name`."""
    package = "capture_ros.nodes.simulation" if name in _SIMULATED else "capture_ros.nodes"
    module = import_module(f"{package}.{name}")
    return getattr(module, f"{name.title().replace('_', '')}Node")


def _drives_a_robot() -> bool:
    """Whether the planner's parameters are for a wheeled robot's own topics, and not a plant's."""
    from rclpy.node import Node

    from capture_ros.tasks import load_task

    reader = Node(
        "planner",
        enable_rosout=False,
        start_parameter_services=False,
        automatically_declare_parameters_from_overrides=True,
    )
    given = {key: one.value for key, one in reader.get_parameters_by_prefix("").items()}
    reader.destroy_node()
    if not given.get("task"):
        return False
    spec = load_task(str(given["task"])).spec
    has_own_goal = spec.costs or spec.mission or "autostart" in given
    return bool(spec.footprint and spec.topics and (given.get("fitted") or not has_own_goal))


def _require_libraries() -> None:
    """`ros2` runs without them, so a node is the first to find that they are missing."""
    if missing := [name for name in ("numba", "pydantic", "shapely") if not find_spec(name)]:
        raise InputError(
            f"{sys.executable} lacks {', '.join(missing)}; activate the environment that has "
            "this package's libraries"
        )


def main(name: str) -> None:
    """Run the node `name`, with the ROS arguments of the command line, until a signal ends it."""
    with as_program(name, interrupted_status=0) as interrupts:
        # A terminal that closes must not leave a robot with its last command.
        if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
            signal.signal(signal.SIGHUP, signal.getsignal(signal.SIGTERM))
        _require_libraries()
        import numba

        from capture_ros.files.params_file import refuse_misspelt_node
        from capture_ros.nodes.launch_plan import FRAME_NOTICE
        from capture_ros.nodes.spinning import ros_executor, spin_once

        for flag, value in pairwise(sys.argv):
            if flag == "--params-file":
                refuse_misspelt_node(Path(value), name)
        with ros_executor(sys.argv) as executor:
            node = node_class("driver" if name == "planner" and _drives_a_robot() else name)()
            executor.add_node(node)
            if name != "planner":  # their idle threads would spin on the planner's cores
                numba.set_num_threads(1)
            with interrupts.deferred():
                while not (interrupts.requested or node.knows_frame):
                    spin_once(executor)
                if node.knows_frame:
                    print(f"{FRAME_NOTICE}{node.frame}", flush=True)
                while not interrupts.requested:
                    spin_once(executor)


if __name__ == "__main__":
    main(sys.argv[1])
