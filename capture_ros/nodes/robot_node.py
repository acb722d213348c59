"""What the shield and the planner share on a wheeled robot's own topics."""

import math
import time
from abc import abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from rclpy.duration import Duration
from rclpy.qos import QoSProfile, ReliabilityPolicy

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.files.clocks import SECOND
from capture_ros.nodes.base import StackNode
from capture_ros.nodes.certification import ALARMED
from capture_ros.nodes.command_topics import command_formats
from capture_ros.nodes.decisions import DecisionReport
from capture_ros.nodes.markers import MarkerTopic
from capture_ros.nodes.odometry import Odometry
from capture_ros.nodes.robot_clock import RobotClock
from capture_ros.nodes.sensors import Pose, Sensors
from capture_ros.nodes.spinning import STEADY, report_fault
from capture_ros.regions import RegionPredictor, load_regions
from capture_ros.runtime import Decision, Shield, Verdict
from capture_ros.runtime.settings import RobotNodeSettings
from capture_ros.tasks.first_use import calibrated
from capture_ros.viz.shapes import Shape
from capture_ros.world import OccupancyMap, Scan

INPUT = "cmd_vel_in"
NEWEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)  # suits any publisher
_DRAWING_INTERVAL = SECOND // 7  # drawing takes longer than deciding
_LAST_DELIVERY = Duration(seconds=1)
_Settings = TypeVar("_Settings", bound=RobotNodeSettings)


class Senses(NamedTuple):
    """What a step has at `time` seconds: the `state` (d,), the `scans`, and when it `measured`."""

    time: float
    state: Array
    scans: list[Scan] | None
    measured: float


class RobotNode(StackNode[_Settings]):
    """Reads a robot's state and sensors, and publishes a decision in each `step`.

    Whatever goes wrong in a step, that decision is the stop.

    Args:
        name: The node's name.
        drawing: The name of its topic under `markers/`.
        output: The topic for its commands; by default, the task's action topic.
        **options: Further options for rclpy's `Node`.

    Attributes:
        shield: The library's check, of the present run.
        decision: The last one, or None.
        wanted: The action that it answered, if one was asked for.
        is_publishing: Whether decisions go to `output`. If not, others may command the robot.
    """

    shield: Shield

    def __init__(self, name: str, drawing: str, output: str = "", **options: Any) -> None:
        super().__init__(name, **options)
        spec = self.task.spec
        if not (spec.footprint and spec.has_heading and len(spec.pose) == 3):
            raise InputError(f"{self.task.source}: give a footprint, and a pose [x, y, heading]")
        formats = command_formats(spec)
        if len(formats) != 1:
            raise InputError(f"{self.task.source}: topics: map all the actions to one topic")
        self.format = formats[0]
        robots_topic = self.resolve_topic_name(self.format.topic)
        if robots_topic == self.resolve_topic_name(INPUT):
            raise InputError(
                f"{INPUT} is {robots_topic}, which the shield publishes; "
                "have the controller publish on another topic"
            )
        self._claims.take("source of", self.resolve_topic_name(output or robots_topic))
        self.stop_action = np.array([spec.stop_values[name] for name in spec.action])
        self.decision: Decision | None = None
        self.wanted: Array | None = None
        self.is_publishing = False
        self._obeyed = (-math.inf, self.stop_action)  # the last on the robot's topic, and when
        self._commands_robot = not output
        self._commands = self.create_publisher(self.format.form, output or self.format.topic, 1)
        self._markers = MarkerTopic(self, drawing)
        self._decided = self._drawn = 0  # in nanoseconds
        self.clock = RobotClock(self, spec.period, self.settings.timeout, self._restart)
        self.odometry = Odometry(self, self.clock)
        self.sensors = Sensors(self, self.clock, self.odometry)

    def start(self, regions: RegionPredictor | None) -> None:
        """Warm the kernels up on the `regions`, or on those that the settings name, and begin."""
        self.regions = regions or self._load_regions()
        self.certification.uses("regions", self.regions)
        self.rehearse()
        self.begin_run()
        self.certification.caveats.append(lambda: ALARMED if self.shield.alarm else "")
        self.report = DecisionReport(self, self.shield)
        self.listen(self.format.form, self.format.topic, self._on_obeyed, NEWEST)
        # The system's clock may be set back, and a timer on it would then wait.
        clock = self.get_clock() if self.clock.is_simulated else STEADY
        self.timer = self.create_timer(self.task.spec.period, self.step, clock=clock)
        self.ready(f". {self.report.limit()}")

    def _load_regions(self) -> RegionPredictor:
        if self.settings.fitted:
            return load_regions(Path(self.settings.fitted).expanduser(), self.task.system)
        if not self.task.spec.plant:
            raise InputError("fitted: is missing; give the file that `capture regions fit` wrote")
        return calibrated(self.task, "capture")

    @abstractmethod
    def rehearse(self) -> None:
        """Run every kernel once."""

    @abstractmethod
    def begin_run(self) -> None:
        """Make a new `shield`, and forget any command or goal."""

    @abstractmethod
    def decide(self, senses: Senses) -> Decision:
        """The decision on fresh `senses`. Raises InputError for a fault."""

    @abstractmethod
    def set_map(self, occupancy: OccupancyMap, pose: Pose) -> None:
        """Use an `occupancy` map, whose frame has this `pose` in the odometry's."""

    @abstractmethod
    def shapes(self) -> list[Shape]:
        """What RViz is to show of the last decision."""

    def _restart(self) -> None:
        self.get_logger().warning("The clock went back, so a new run begins")
        self._obeyed = (-math.inf, self.stop_action)
        self.odometry.forget()
        self.sensors.forget()
        self.begin_run()
        self.report.shield = self.shield

    def step(self, idle: str = "") -> None:
        """Decide, and publish. If there is nothing to do but stop, `idle` says why."""
        began = time.perf_counter()
        self.decision = decision = self._decision()
        now = self._decided
        seconds = now / SECOND
        if self.is_publishing:
            self.publish(decision.action)
        work_ms = self.finish_step(began)
        if not self._has_robot:
            heard, action = self._obeyed
            is_over = seconds - heard > (self.task.spec.command_timeout or math.inf)
            self.shield.commanded(seconds, self.stop_action if is_over else action)
        self.health.pace.note(now)
        self.report.add(now, decision, self.wanted, idle, work_ms)
        if self.knows_frame and not 0 <= now - self._drawn < _DRAWING_INTERVAL:
            self._drawn = now
            self._markers.show(self.shapes, stamp=0)  # so RViz takes the latest transform

    def _decision(self) -> Decision:
        self._decided = self.clock.now()
        try:
            self.odometry.catch_up()
            self.sensors.catch_up()
            self._decided = self.clock.now()
            return self.decide(self._senses(self._decided))
        except InputError as error:
            reason = str(error)
        except Exception as error:
            report_fault()
            reason = f"the check failed: {error!r}"
        with suppress(Exception):  # the stop goes out even if the shield is broken
            return self.shield.stop(self._decided / SECOND, reason)
        return Decision(self.stop_action, Verdict.FAULT, reason, None)

    def _senses(self, now: int) -> Senses:
        while self.odometry.unread:
            self.shield.observe(*self.odometry.unread.popleft())
        state, measured = self.odometry.latest(now)
        if placed := self.sensors.map():
            self.set_map(*placed)
        return Senses(now / SECOND, state, self.sensors.scans() or None, measured)

    @property
    def _has_robot(self) -> bool:
        """Whether its decisions are what the robot gets. If not, only what is heard counts."""
        return self.is_publishing and self._commands_robot

    def _on_obeyed(self, message: Any) -> None:
        """The shield must know what the robot was told, whoever told it."""
        if self._has_robot:
            return
        self._obeyed = self.clock.now() / SECOND, self.format.action(message)
        self.shield.commanded(*self._obeyed)

    def publish(self, action: Array) -> None:
        """Publish `action` (m,) on the output."""
        header = self.header()
        header.frame_id = self.odometry.base_frame
        self._commands.publish(self.format.message(action, header))

    def send_last_stop(self) -> None:
        """Publish the stop, and wait until it has been delivered."""
        self.publish(self.stop_action)
        self._commands.wait_for_all_acked(_LAST_DELIVERY)
