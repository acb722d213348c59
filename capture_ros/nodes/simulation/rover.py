"""The `rover` node: a simulated robot that speaks only standard topics."""

import math
from collections import deque
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import LaserScan

from capture_ros.arrays import Array
from capture_ros.demo.rover.view import RoverView
from capture_ros.errors import InputError
from capture_ros.files.clocks import SECOND, to_stamp
from capture_ros.nodes.base import LATCHED, StackNode
from capture_ros.nodes.command_topics import CommandFormat
from capture_ros.nodes.markers import MarkerTopic
from capture_ros.nodes.simulation import rover_messages as messages
from capture_ros.nodes.simulation.rover_messages import BASE, LASER, MAP, ODOMETRY
from capture_ros.nodes.spinning import STEADY
from capture_ros.sim.robot import describe_ending
from capture_ros.sim.settings import RoverSettings
from capture_ros.sim.sites import Site
from capture_ros.sim.trip import Trip
from capture_ros.tasks import Outcome

_PARTS = 10  # of a period, in each of which another command may be in force
_POST_DATING = SECOND // 2  # of map to odom, as by AMCL, so that what is stamped now can be placed
_LONGEST_CATCH_UP = 20  # periods; after a longer stall, the time between is skipped


class RoverNode(StackNode[RoverSettings]):
    """Drives on `cmd_vel`, and publishes `odom` and `scan` each period, with tf if there is tf2.

    Args:
        site: In place of the one that its parameters name.
        episode: With the seed, this fixes the noise.
        is_lockstep: Whether its owner calls `advance`, `publish` and `tick`, in place of a timer.
        **options: Further options for rclpy's `Node`.

    Attributes:
        trip: The simulator.
    """

    schema = RoverSettings
    exclusive_topics = ("odom",)

    def __init__(
        self, site: Site | None = None, episode: int = 0, is_lockstep: bool = False, **options: Any
    ) -> None:
        super().__init__("rover", **options)
        self.frame = MAP
        self.knows_frame = True
        self.health.needs_input = False
        site = site or self.settings.site(self.task)
        self.trip = Trip(self.task, site, self.settings, episode)
        self._period = to_stamp(self.task.spec.period)
        self._is_the_clock = self.get_parameter("use_sim_time").value
        self._commands: deque[tuple[int, Array]] = deque(maxlen=1000)
        self._sends_goal = self.settings.autostart
        self._sent_goals: deque[PoseStamped] = deque(maxlen=10)
        self._sent = np.empty(0)

        self._transforms = self._broadcaster()
        self._odometry = self.create_publisher(Odometry, "odom", 10)
        self._scans = self.create_publisher(LaserScan, "scan", 10)
        self._poses = self.create_publisher(PoseStamped, "true_pose", 1)
        self._goals = self.create_publisher(PoseStamped, "goal_pose", 1)
        self._ticks = self.create_publisher(Clock, "/clock", 1) if self._is_the_clock else None
        self._view = RoverView(self.task, site)
        self._robot_markers = MarkerTopic(self, "robot")
        MarkerTopic(self, "scene", LATCHED).show(self._view.walls, 0)
        self._format = CommandFormat(self.task.spec, "cmd_vel")
        self.listen(self._format.form, "cmd_vel", self._on_command)
        self.listen(PoseStamped, "goal_pose", self._on_goal)
        self._now = self._period if self._is_the_clock else self.get_clock().now().nanoseconds
        if not is_lockstep:
            self.create_timer(self.task.spec.period, self._on_timer, clock=STEADY)
        self.ready()

    def _broadcaster(self) -> Any:
        """A broadcaster of transforms, once the static one is out; None without tf2."""
        mount = self.settings.laser_pose
        try:
            import tf2_ros
        except ImportError:
            if mount.any():
                raise InputError("mount: needs tf2_ros; install it, or leave this out") from None
            return None
        laser = messages.transform(self.header(), BASE, LASER, mount)
        tf2_ros.StaticTransformBroadcaster(self).sendTransform(laser)
        return tf2_ros.TransformBroadcaster(self)

    def _on_command(self, message: Any) -> None:
        action = self._format.action(message)
        heard = self._now if self._is_the_clock else self.get_clock().now().nanoseconds
        self._commands.append((heard, action))
        self.health.heard()

    def _on_goal(self, message: PoseStamped) -> None:
        if message not in self._sent_goals:
            self._sends_goal = False

    def _on_timer(self) -> None:
        due = 1
        if not self._is_the_clock:
            due = (self.get_clock().now().nanoseconds - self._now) // self._period
        self.health.deadline(due <= 1)
        if not 0 <= due <= _LONGEST_CATCH_UP:
            self._now += (due - 1) * self._period
            due = 1
        for _ in range(due):
            self.advance()
            self.publish()
        self.tick()

    def _in_force(self, stamp: int) -> Array:
        timeout = (self.task.spec.command_timeout or math.inf) * SECOND
        for heard, action in reversed(self._commands):
            if 0 <= stamp - heard < timeout:
                return action
        return self.trip.plant.safe_action()

    def advance(self) -> None:
        """Simulate one period, under the commands that came for it."""
        trip = self.trip
        was_running = trip.truth().outcome == Outcome.RUNNING
        stamps = self._now + self._period * (2 * np.arange(_PARTS) + 1) // (2 * _PARTS)
        trip.step(np.array([*map(self._in_force, stamps.tolist())]))
        self._now += self._period
        if trip.has_touched:
            self.get_logger().warning("The robot touched an obstacle", throttle_duration_sec=1)
        if was_running and self._sends_goal and trip.truth().outcome == Outcome.SUCCESS:
            self._sends_goal = False
            self.get_logger().info(describe_ending(trip.truth()))

    def publish(self) -> None:
        """Publish what the robot senses now."""
        trip = self.trip
        header = self.header(self._now)
        if self._transforms:
            ahead = self.header(self._now + _POST_DATING)
            localised = messages.transform(ahead, MAP, ODOMETRY, trip.odometry_frame)
            moved = messages.transform(header, ODOMETRY, BASE, trip.state[:3])
            self._transforms.sendTransform([localised, moved])
        self._scans.publish(messages.scan(header, LASER if self._transforms else BASE, trip.scan))
        self._odometry.publish(messages.odometry(header, trip.state))
        # A planner may start late, so the goal is repeated until the robot moves.
        if self._sends_goal and not (trip.has_moved and trip.goal is self._sent):
            self._sent = trip.goal
            self._sent_goals.append(messages.pose(header, ODOMETRY, trip.goal))
            self._goals.publish(self._sent_goals[-1])
        self._poses.publish(messages.pose(header, MAP, trip.plant.pose))
        self._robot_markers.show(lambda: self._view.robot(trip.plant.pose), self._now)

    def tick(self) -> None:
        """Publish its time on /clock, if it is the clock."""
        if self._ticks:
            self._ticks.publish(Clock(clock=self.header(self._now).stamp))
