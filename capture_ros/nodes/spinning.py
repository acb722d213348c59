"""Starting, running and stopping rclpy."""

import os
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import rclpy
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.logging import get_logger
from rclpy.signals import SignalHandlerOptions

from capture_ros.caches import is_writable

STEADY = Clock(clock_type=ClockType.STEADY_TIME)  # for timers that must run while sim time stands


@contextmanager
def ros_executor(arguments: list[str]) -> Iterator[SingleThreadedExecutor]:
    """Start rclpy with command-line `arguments`, and give an executor.

    Its nodes are destroyed on leaving. Signals stay the caller's to handle.
    """
    if not is_writable(_log_folder()):  # rcl would refuse to start; the console has the log too
        arguments = [*arguments, "--ros-args", "--disable-external-lib-logs"]
    rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
    executor = SingleThreadedExecutor()
    try:
        yield executor
    finally:
        destroy_nodes(executor)
        executor.shutdown(timeout_sec=0)
        rclpy.try_shutdown()


def destroy_nodes(executor: SingleThreadedExecutor) -> None:
    """Destroy all the nodes of `executor`."""
    for node in executor.get_nodes():
        node.destroy_node()
        executor.remove_node(node)


def _log_folder() -> Path:
    """Where ROS 2 writes each node's log."""
    home = os.environ.get("ROS_HOME") or "~/.ros"
    return Path(os.path.expanduser(os.environ.get("ROS_LOG_DIR") or f"{home}/log"))  # noqa: PTH111


def spin_once(executor: SingleThreadedExecutor) -> None:
    """Run one callback of `executor`. No fault ends a node, nor a reply to a caller now gone."""
    try:
        executor.spin_once(timeout_sec=0.1)
    except Exception:
        report_fault()


def report_fault() -> None:
    """Log the exception that is being handled."""
    get_logger("capture_ros").error(traceback.format_exc(), throttle_duration_sec=1)
