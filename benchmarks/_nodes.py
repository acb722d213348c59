"""Nodes as processes of their own, and a node that calls them."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import rclpy

from benchmarks._timing import peak_megabytes


class Stack:
    """Processes in one namespace, with a `node` to watch them from."""

    def __init__(self) -> None:
        rclpy.init(args=[])
        self.node = rclpy.create_node("bench", namespace=f"/bench_{os.getpid()}")
        self.executor = rclpy.executors.SingleThreadedExecutor()
        self.executor.add_node(self.node)
        self.processes: dict[str, subprocess.Popen[bytes]] = {}

    def start(
        self, name: str, *arguments: str, prefix: Sequence[str] = (), **parameters: object
    ) -> None:
        """Start a node, with further ROS `arguments`. A `prefix` stands in for `python -m`."""
        command = [*(prefix or (sys.executable, "-m")), "capture_ros.nodes.main", name]
        command += ["--ros-args", *arguments]
        command += ["-r", f"__ns:={self.node.get_namespace()}"]
        command += [part for key in parameters for part in ("-p", f"{key}:={parameters[key]}")]
        self.processes[name] = subprocess.Popen(command, stdout=sys.stderr)

    def spin(self, seconds: float, done: Callable[[], object] = lambda: False) -> None:
        """Until `done`. The executor's `spin_until_future_complete` grows slower with each call."""
        deadline = time.monotonic() + seconds
        while not done() and (left := deadline - time.monotonic()) > 0:
            self.executor.spin_once(min(left, 1))

    def caller(self, form: Any, name: str) -> Callable[..., Any]:
        """A function from a request's fields to its reply, which must not be a refusal."""
        client = self.node.create_client(form, name)
        assert client.wait_for_service(180)
        time.sleep(1)  # for the reply's topic to be matched

        def call(**fields: object) -> Any:
            future = client.call_async(form.Request(**fields))
            self.spin(60, future.done)
            assert getattr(future.result(), "ok", future.done()), future.result()
            return future.result()

        return call

    def megabytes(self, name: str, measure: str = "VmHWM") -> float:
        """A node's resident memory: by default, its peak."""
        return peak_megabytes(Path(f"/proc/{self.processes[name].pid}/status").read_text(), measure)

    def stop(self, name: str) -> None:
        """Stop a node."""
        process = self.processes.pop(name)
        process.terminate()
        process.wait()

    def close(self) -> None:
        """Stop them all."""
        for name in list(self.processes):
            self.stop(name)
        self.node.destroy_node()
        rclpy.try_shutdown()


@contextmanager
def service(
    node: str, form: Any, name: str, **parameters: object
) -> Iterator[tuple[Callable[..., Any], Callable[[], float]]]:
    """One node: a function that calls its service, and one for its peak MB."""
    with closing(Stack()) as stack:
        stack.start(node, **parameters)
        yield stack.caller(form, f"{node}/{name}"), lambda: stack.megabytes(node)
