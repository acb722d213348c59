"""The `plant` node."""

import time
from typing import Any

from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import Header

from capture_ros import msg
from capture_ros.files.clocks import to_stamp
from capture_ros.nodes import convert
from capture_ros.nodes.base import LATCHED, StackNode
from capture_ros.nodes.listening import QUEUE
from capture_ros.nodes.markers import MarkerTopic
from capture_ros.nodes.simulation.command_sources import CommandSources
from capture_ros.nodes.spinning import STEADY
from capture_ros.runtime import Watchdog
from capture_ros.runtime.settings import PlantSettings
from capture_ros.sim.robot import SimulatedRobot, describe_ending
from capture_ros.tasks import Outcome

_LATEST_TICK = 1.5  # periods after the last, from which a tick counts as missed


class PlantNode(StackNode[PlantSettings]):
    """Steps the simulator, behind a watchdog. An episode stands still until its first command.

    Attributes:
        robot: The simulator.
        finished: Whether the last episode has ended.
    """

    exclusive_topics = ("state",)

    def __init__(self, **options: Any) -> None:
        super().__init__("plant", **options)
        self._sources = CommandSources(self)
        self.robot = SimulatedRobot.from_settings(self.task, self.settings)
        self.finished = False
        self._watchdog = Watchdog(self.robot)
        self._view = self.task.view()
        self._stepped_since_tick = False
        self._last_tick = time.monotonic()
        self.health.period = self.settings.interval(self.task)
        self._states = self.create_publisher(msg.State, "state", QUEUE)
        self._joints = self.create_publisher(JointState, "joint_states", 1)
        self._clock_ticks = None
        if self.get_parameter("use_sim_time").value:
            self._clock_ticks = self.create_publisher(Clock, "/clock", 1)
        self._robot_markers = MarkerTopic(self, "robot")
        self._scene_markers = MarkerTopic(self, "scene", LATCHED)
        self._show_scene()
        self.listen(msg.Command, "command", self._on_command)
        self.create_timer(self.health.period, self._on_tick, clock=STEADY)
        self.ready(", and waiting for the first command")

    def _show_scene(self) -> None:
        percept = self.robot.observe().percept
        self._scene_markers.show(lambda: self._view.scene() + self._view.surroundings(percept))

    def _on_command(self, message: msg.Command) -> None:
        actions = convert.planned_actions(message, self.task.spec)
        self._sources.note_command(message.episode, message.step)
        if self.finished or self._sources.in_conflict:
            return
        stamp = to_stamp(message.step * self.task.spec.period)
        answered = self.robot.observe()._replace(run=message.episode, stamp=stamp)
        if not self._watchdog.offer(answered, actions):
            return
        self.health.heard()
        if self.settings.lockstep and self._watchdog.age == 0:
            self._stepped_since_tick = True
            self._watchdog.act()
            self._after_step()

    def _on_tick(self) -> None:
        interval = time.monotonic() - self._last_tick
        self._last_tick += interval
        if self.finished:
            return
        age = self._watchdog.age
        if self.settings.lockstep or age is None:
            if not self._stepped_since_tick:  # a planner that starts late must still hear the state
                self._publish()
            self._stepped_since_tick = False
            return
        self.health.deadline(age == 0 and interval < _LATEST_TICK * self.health.period)
        if self._sources.in_conflict:
            self.robot.stop()
        elif not self._watchdog.act():
            self.get_logger().warning("No command; taking the safe action", throttle_duration_sec=5)
        self._after_step()

    def _after_step(self) -> None:
        """Publish the new state, and begin the next episode if this one has ended."""
        self._publish()
        now = self.robot.observe()
        if now.outcome == Outcome.RUNNING:
            return
        self.get_logger().info(describe_ending(now))
        self.finished = now.run + 1 == self.settings.episodes
        if not self.finished:
            self.robot.reset(now.run + 1)
            if len(now.waypoints) or now.world:
                self._show_scene()
            self._publish()

    def header(self, stamp: int | None = None) -> Header:
        """A header for `stamp`, or else for now. In simulated time, the plant is the clock."""
        if stamp is None and self._clock_ticks:
            stamp = to_stamp(self.robot.steps * self.task.spec.period)
        return super().header(stamp)

    def _publish(self) -> None:
        header = self.header()
        robot = self.robot
        if self._clock_ticks:
            self._clock_ticks.publish(Clock(clock=header.stamp))
        message = convert.state_message(header, robot.observe(), robot.true_state, robot.spec)
        self._sources.note_state(message.episode, message.step)
        self._states.publish(message)
        if self._joints.get_subscription_count():
            self._joints.publish(convert.joint_message(header, robot.plant.joints()))
        self._robot_markers.show(lambda: self._view.robot(robot.true_state))
