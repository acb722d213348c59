"""Timing contenders side by side, and nodes through their services."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

_ROUNDS = 5


def side_by_side(
    contenders: dict[str, Callable[[Any], object]], inputs: Sequence[Any]
) -> dict[str, Any]:
    """Each one's median and p99 in milliseconds, from interleaved rounds over the inputs."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for index in range(_ROUNDS):
        for name, contender in contenders.items():
            contender(inputs[0])
            for item in inputs[index::_ROUNDS]:
                began = time.perf_counter()
                contender(item)
                times[name].append(1e3 * (time.perf_counter() - began))
    return {name: tuple(np.percentile(own, [50, 99]).tolist()) for name, own in times.items()}


@contextmanager
def service(
    node: str, form: Any, name: str, **parameters: object
) -> Iterator[tuple[Callable[..., Any], Callable[[], float]]]:
    """A node in its own process: a function that calls its service, and one for its peak MB."""
    import rclpy

    namespace = f"/bench_{os.getpid()}"
    command = [
        sys.executable,
        "-m",
        "capture_ros.nodes.main",
        node,
        "--ros-args",
        "-r",
        f"__ns:={namespace}",
    ]
    command += [part for key, value in parameters.items() for part in ("-p", f"{key}:={value}")]
    process = subprocess.Popen(command, stdout=sys.stderr)
    rclpy.init(args=[])
    caller = rclpy.create_node("caller", namespace=namespace)
    client, executor = (
        caller.create_client(form, f"{node}/{name}"),
        rclpy.executors.SingleThreadedExecutor(),
    )
    executor.add_node(caller)

    def call(**fields: object) -> Any:
        future = client.call_async(form.Request(**fields))
        deadline = time.monotonic() + 60
        while not future.done() and time.monotonic() < deadline:
            executor.spin_once(1)  # spin_until_future_complete grows slower with each call
        assert future.result().ok, future.result().message
        return future.result()

    def peak() -> float:
        status = Path(f"/proc/{process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6

    try:
        assert client.wait_for_service(180)
        time.sleep(1)  # for the reply's topic to be matched
        yield call, peak
    finally:
        process.terminate()
        process.wait()
        caller.destroy_node()
        rclpy.try_shutdown()
