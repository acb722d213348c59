"""Timing contenders side by side, and whole commands."""

import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

_ROUNDS = 5
# A child's `ru_maxrss` starts at its parent's, so the command reports its own peak.
_REPORTING = """
import atexit, pathlib, sys
from capture_ros.cli.main import main
atexit.register(lambda: print(pathlib.Path("/proc/self/status").read_text(), file=sys.stderr))
main()
"""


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


def peak_megabytes(status: str, measure: str = "VmHWM") -> float:
    """Resident memory, from a process's status in /proc: by default, its peak."""
    return int(status.partition(f"{measure}:")[2].split()[0]) * 1024 / 1e6


def run_command(*arguments: object) -> tuple[float, float]:
    """The seconds and the peak MB of `capture ARGUMENTS`."""
    command, began = [sys.executable, "-c", _REPORTING, *map(str, arguments)], time.perf_counter()
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 0, done.stderr
    return time.perf_counter() - began, peak_megabytes(done.stderr)
