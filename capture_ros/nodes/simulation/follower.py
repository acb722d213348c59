"""The `follower` node: a careless controller, to try the shield on."""

import math
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped

from capture_ros.demo.rover.methods import careless_follower
from capture_ros.files.clocks import SECOND
from capture_ros.files.samples import nanoseconds
from capture_ros.nodes.base import StackNode
from capture_ros.nodes.command_topics import CommandFormat
from capture_ros.nodes.convert import sensors
from capture_ros.nodes.robot_node import INPUT
from capture_ros.sim.settings import SiteSettings
from capture_ros.sim.sites import Site
from capture_ros.sim.trip import GOAL_RADIUS


class FollowerNode(StackNode[SiteSettings]):
    """Answers each `true_pose` on `cmd_vel_in`, at full speed, until it reaches the site's goal.

    Args:
        site: In place of the one that its parameters name.
        **options: Further options for rclpy's `Node`.
    """

    schema = SiteSettings

    def __init__(self, site: Site | None = None, **options: Any) -> None:
        super().__init__("follower", **options)
        self._site = site or self.settings.site(self.task)
        self._follower = careless_follower(self.task, self._site)
        self._has_arrived = False
        self._format = CommandFormat(self.task.spec, "cmd_vel")
        self._commands = self.create_publisher(self._format.form, INPUT, 1)
        self.listen(PoseStamped, "true_pose", self._on_pose, 1)
        self.ready()

    def _on_pose(self, message: PoseStamped) -> None:
        self.health.heard()
        pose = sensors.planar(sensors.matrix(message.pose.position, message.pose.orientation))
        self._has_arrived |= math.dist(pose[:2], self._site.goal[:2]) <= GOAL_RADIUS
        if not self._has_arrived:
            action = self._follower.step(nanoseconds(message.header.stamp) / SECOND, np.array(pose))
            self._commands.publish(self._format.message(action, message.header))
