"""The `plant` node."""

import time
from typing import Any

from builtin_interfaces.msg import Time
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_msgs.msg import Header

from capture_ros import msg
from capture_ros.arrays import Array
from capture_ros.demo.settings import PlantSettings
from capture_ros.demo.simulation import Observation, Simulation
from capture_ros.nodes import convert
from capture_ros.nodes.base import LATCHED, QUEUE, StackNode
from capture_ros.nodes.command_sources import CommandSources
from capture_ros.nodes.markers import MarkerTopic
from capture_ros.nodes.spinning import STEADY
from capture_ros.tasks import Outcome

_OLDEST_PLAN = 1  # steps for which the last plan stands in for a late command
_LATEST_TICK = 1.5  # periods after the last, from which a tick counts as missed


class PlantNode(StackNode[PlantSettings]):
    """Steps the simulator. An episode stands still until its first command."""

    exclusive_topics = ("state",)

    def __init__(self, **options: Any) -> None:
        super().__init__("plant", **options)
        self._sources = CommandSources(self)
        self._simulation, self._view = Simulation(self.task, self.settings), self.task.view()
        self._simulation.begin(0)
        self._plan: tuple[int, Array] | None = None
        self._answered, self.finished, self._ticked = False, False, time.monotonic()
        self.health.period = self.settings.interval(self.task)
        self._states = self.create_publisher(msg.State, "state", QUEUE)
        self._joints = self.create_publisher(JointState, "joint_states", 1)
        self._clock_ticks = None
        if self.get_parameter("use_sim_time").value:
            self._clock_ticks = self.create_publisher(Clock, "/clock", 1)
        self._robot, self._scene = MarkerTopic(self, "robot"), MarkerTopic(self, "scene", LATCHED)
        self._show_scene()
        self.listen(msg.Command, "command", self._on_command)
        self.create_timer(self.settings.interval(self.task), self._on_tick, clock=STEADY)
        self.ready(", and waiting for the first command")

    @property
    def now(self) -> Observation:
        """The latest state."""
        return self._simulation.now

    def _show_scene(self) -> None:
        view, percept = self._view, self.now.percept
        self._scene.show(lambda: view.scene() + (view.surroundings(percept) if percept else []))

    def _on_command(self, message: msg.Command) -> None:
        now = self.now
        actions = convert.planned_actions(message, self.task.spec)
        self._sources.note_command(message.episode, message.step)
        oldest = max(now.step - _OLDEST_PLAN, self._plan[0] if self._plan else 0)
        if (
            self.finished
            or self._sources.in_conflict
            or message.episode != now.episode
            or not oldest <= message.step <= now.step
        ):
            return
        self.health.heard()
        self._plan = message.step, actions
        if self.settings.lockstep and message.step == now.step:
            self._answered = True
            self._advance(actions[0])

    def _on_tick(self) -> None:
        before, self._ticked = self._ticked, time.monotonic()
        if self.finished:
            return
        if self.settings.lockstep or self._plan is None:
            if not self._answered:  # a planner that starts late must still hear the state
                self._publish()
            self._answered = False
            return
        step, actions = self._plan
        age = self.now.step - step
        self.health.deadline(not age and self._ticked - before < _LATEST_TICK * self.health.period)
        if self._sources.in_conflict:
            self._advance(self._simulation.plant.safe_action())
        elif age > min(_OLDEST_PLAN, len(actions) - 1):
            self.get_logger().warning("No command; taking the safe action", throttle_duration_sec=5)
            self._advance(self._simulation.plant.safe_action())
        else:
            self._advance(actions[age])

    def _advance(self, action: Array) -> None:
        now = self._simulation.step(action)
        self._publish()
        if now.outcome == Outcome.RUNNING:
            return
        self.get_logger().info(now.ending(self.task.spec.period))
        self.finished = now.episode + 1 == self.settings.episodes
        if not self.finished:
            self._plan = None
            self._simulation.begin(now.episode + 1)
            if now.percept:
                self._show_scene()
            self._publish()

    def header(self) -> Header:
        """In simulated time, the plant is the clock."""
        header = super().header()
        if self._clock_ticks:
            elapsed = self._simulation.steps * self.task.spec.period
            seconds, nanoseconds = divmod(round(1e9 * elapsed), 10**9)
            header.stamp = Time(sec=seconds, nanosec=nanoseconds)
        return header

    def _publish(self) -> None:
        now, header = self.now, self.header()
        if self._clock_ticks:
            self._clock_ticks.publish(Clock(clock=header.stamp))
        self._sources.note_state(now.episode, now.step)
        self._states.publish(convert.state_message(header, now))
        if self._joints.get_subscription_count():
            self._joints.publish(convert.joint_message(header, self._simulation.plant.joints()))
        self._robot.show(lambda: self._view.robot(now.state))
