"""Starting and stopping rclpy."""

from collections.abc import Iterator
from contextlib import contextmanager

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions


@contextmanager
def ros_executor(arguments: list[str]) -> Iterator[SingleThreadedExecutor]:
    """An executor whose nodes are destroyed on leaving. Signals stay the caller's to handle."""
    rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
    executor = SingleThreadedExecutor()
    try:
        yield executor
    finally:
        for node in executor.get_nodes():
            node.destroy_node()
        executor.shutdown(timeout_sec=0)
        rclpy.try_shutdown()
