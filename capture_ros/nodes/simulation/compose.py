"""A demo's nodes in one process."""

import logging
import os
import time
from collections.abc import Callable
from typing import Any

from rclpy.executors import Executor
from rclpy.parameter import Parameter

from capture_ros.demo.recording import Recording
from capture_ros.demo.stack import StackSettings
from capture_ros.files.params_file import flatten
from capture_ros.nodes.claims import NamespaceTakenError, require_free
from capture_ros.nodes.main import node_class
from capture_ros.nodes.simulation.plant import PlantNode
from capture_ros.nodes.simulation.recorder import RecorderNode
from capture_ros.nodes.spinning import destroy_nodes, ros_executor, spin_once
from capture_ros.regions import RegionPredictor
from capture_ros.runtime import Observation
from capture_ros.runtime.settings import NODE_SETTINGS
from capture_ros.tasks import Task

_LAST_MESSAGES = 1.0  # seconds to wait for them
_logger = logging.getLogger(__name__)


def run_nodes(
    task: Task,
    predictor: RegionPredictor | None,
    settings: StackSettings,
    watch: Callable[[Observation], None],
    stopped: Callable[[], bool],
) -> Recording[Any]:
    """Run a demo through its nodes, in the root namespace unless any of ours is there already.

    Args:
        task: The demo's task.
        predictor: The regions to serve; None for a flight.
        settings: Which nodes to run, and their parameters.
        watch: Is shown each state that the plant publishes.
        stopped: Is asked between callbacks whether to leave.
    """
    with ros_executor(["--ros-args", "--log-level", "warn"]) as executor:
        try:
            require_free("/", NODE_SETTINGS)
            plant = _add_nodes(executor, "/", settings, predictor)
        except NamespaceTakenError:
            destroy_nodes(executor)  # another demo may have begun since the check
            namespace = f"/demo_{os.getpid()}"
            _logger.info("Other nodes are running, so this demo is under %s", namespace)
            plant = _add_nodes(executor, namespace, settings, predictor)
        recorder = RecorderNode(task, predictor is None, watch, namespace=plant.get_namespace())
        executor.add_node(recorder)
        while not plant.finished and not stopped():
            spin_once(executor)
        deadline = time.monotonic() + _LAST_MESSAGES
        last = plant.robot.observe()
        while plant.finished and not recorder.has(last) and time.monotonic() < deadline:
            spin_once(executor)
    return recorder.recording


def as_overrides(values: dict[str, Any]) -> list[Parameter]:
    """Nested `values` as a node's `parameter_overrides`."""
    return [Parameter(key, value=value) for key, value in flatten(values).items()]


def _add_nodes(
    executor: Executor, namespace: str, settings: StackSettings, predictor: RegionPredictor | None
) -> PlantNode:
    """Add each of the demo's nodes, and return its plant."""
    # Neither server is ever restarted here, so neither keeps its alarms for a later run.
    extras: dict[str, dict[str, Any]] = {
        "region_server": {"predictor": predictor},
        "trajectory_checker": {"restarts": False},
    }
    nodes = {}
    for name in settings.nodes:
        overrides = as_overrides(getattr(settings, name).model_dump())
        nodes[name] = node_class(name)(
            namespace=namespace, parameter_overrides=overrides, **extras.get(name, {})
        )
        executor.add_node(nodes[name])
    return nodes["plant"]
