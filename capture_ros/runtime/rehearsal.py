"""Running each of a shield's or a driver's kernels once, so that no real step waits for one."""

import numpy as np

from capture_ros.files.clocks import to_stamp
from capture_ros.runtime.driver import Driver
from capture_ros.runtime.shield import Shield
from capture_ros.tasks.task_file import TaskFile
from capture_ros.world import OccupancyMap, Scan

_ANGLES = np.linspace(-np.pi, np.pi, 90, endpoint=False)


def rehearse(controller: Shield | Driver, spec: TaskFile) -> None:
    """Step a `controller`, which is of no further use, among walls that close in on it.

    `spec` is its task's.
    """
    state = np.zeros(len(spec.state))
    radius = float(np.hypot(*np.transpose(spec.footprint)).max())
    fastest = np.array([spec.controls.get(name, (0, 1))[1] for name in spec.action], float)
    goals = [np.array([2.0, 0.0]), np.array([2.0, 0.0, 1.0]), np.array([[0.0, 0.0], [2.0, 0.0]])]
    for index, distance in enumerate(radius * np.array([20, 20, 20, 2, 1.1, 0.9])):
        time = index * max(spec.period, 0.15)  # so that there is a window to score
        ranges = np.full(len(_ANGLES), distance)
        ring = np.column_stack([ranges * np.cos(_ANGLES), ranges * np.sin(_ANGLES), ranges**0])
        scans = [
            Scan(_ANGLES, ranges, 30 * radius, "scan", to_stamp(time)),
            Scan.from_points(ring, frame="points", stamp=to_stamp(time), footprint=spec.footprint),
        ]
        if index == 2:
            controller.set_map(OccupancyMap(np.zeros((40, 40), bool), radius, (-20 * radius,) * 2))
        aim = fastest if isinstance(controller, Shield) else goals[index % len(goals)]
        controller.step(time, state, aim, scans)
