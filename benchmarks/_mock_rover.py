"""The rover of `_rovers.py` in real time, on standard topics, with a laser among walls."""

import math
import time
from array import array
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from geometry_msgs.msg import TwistStamped
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import LaserScan

from benchmarks._rovers import ROVER, drive
from capture_ros.regions import fit_regions, save_regions
from capture_ros.sim.course import Course
from capture_ros.tasks import load_task

TICK = 0.05  # seconds
_REACH = 8.0  # metres


def fitted_rover(folder: Path, period: float = 0.1, seed: int = 0) -> dict[str, Path]:
    """The parameters `task` and `fitted`, from ten minutes of its driving. Topics are relative."""
    task, fitted = folder / f"rover_{period}.yaml", folder / f"rover_{period}.npz"
    text = ROVER.read_text().replace("  /", "  ").replace("period: 0.1", f"period: {period}")
    task.write_text(text)
    rng = np.random.default_rng(seed)
    log = drive(round(600 / period), rng, period)
    save_regions(fitted, fit_regions(load_task(task).system, log, rng))
    return {"task": task, "fitted": fitted}


class MockRover:
    """Obeys its last command for ever, from the origin of a `course`, while `node` is spun.

    Attributes:
        state: x, y, heading, speed and turn.
        commands: When each came, on `time.monotonic`, with its drive and steer.
        edits: For `odom` or `scan`, a function that gives the message to publish, or None.
        published: For each of those, when it was last published, on `time.monotonic`.
    """

    def __init__(self, node: Node, course: Course, beams: int = 360) -> None:
        self._node = node
        self._angles = np.linspace(-np.pi, np.pi, beams, endpoint=False)
        self.course = course
        self.state = np.zeros(5)
        self.commands: list[tuple[float, float, float]] = [(0.0, 0.0, 0.0)]
        self.edits: dict[str, Callable[[Any], Any]] = {}
        self.published: dict[str, float] = {}
        self._publishers = {
            "odom": node.create_publisher(Odometry, "odom", 10),
            "scan": node.create_publisher(LaserScan, "scan", qos_profile_sensor_data),
        }
        node.create_subscription(TwistStamped, "cmd_vel", self._on_command, 100)
        self.laser(self.state[:3])  # to load its kernel
        self._moved = time.monotonic()
        node.create_timer(TICK, self._on_tick)

    @property
    def action(self) -> tuple[float, float]:
        """The drive and the steer that are in force."""
        return self.commands[-1][1:]

    def _on_command(self, message: TwistStamped) -> None:
        self.commands.append((time.monotonic(), message.twist.linear.x, message.twist.angular.z))

    def _on_tick(self) -> None:
        state = self.state
        while self._moved + TICK / 2 < time.monotonic():  # a busy machine skips ticks
            self._moved += TICK
            state[3:] += [0.2, 0.3] * (self.action - state[3:])
            state[2] += TICK * state[4]
            state[:2] += TICK * state[3] * np.array([np.cos(state[2]), np.sin(state[2])])
        stamp = self._node.get_clock().now().to_msg()
        for topic, message in ("odom", self._odometry()), ("scan", self.laser(state[:3])):
            message.header.stamp = stamp
            if edited := self.edits.get(topic, lambda message: message)(message):
                self._publishers[topic].publish(edited)
                self.published[topic] = time.monotonic()

    def _odometry(self) -> Odometry:
        message = Odometry(child_frame_id="base_link")
        message.header.frame_id = "odom"
        pose, twist = message.pose.pose, message.twist.twist
        pose.position.x, pose.position.y, heading, twist.linear.x, twist.angular.z = (
            self.state.tolist()
        )
        pose.orientation.z, pose.orientation.w = math.sin(heading / 2), math.cos(heading / 2)
        return message

    def laser(self, pose: Any) -> LaserScan:
        """What a laser at `pose` (3,) sees, in the frame base_link."""
        message = LaserScan(angle_min=-np.pi, range_min=0.05, range_max=_REACH)
        message.header.frame_id = "base_link"
        message.angle_increment = 2 * np.pi / len(self._angles)
        message.ranges = array("f", self.course.ranges(pose, self._angles, _REACH))
        return message
