"""The `shield` node."""

import math
from typing import Any

from capture_ros.errors import InputError
from capture_ros.files.clocks import SECOND
from capture_ros.files.samples import nanoseconds
from capture_ros.nodes.health import ERROR, OK, Status
from capture_ros.nodes.robot_node import INPUT, NEWEST, RobotNode, Senses
from capture_ros.nodes.sensors import Pose
from capture_ros.nodes.stop_keeper import StopKeeper
from capture_ros.regions import RegionPredictor
from capture_ros.runtime import Decision, Shield, ShieldSettings
from capture_ros.runtime.rehearsal import rehearse
from capture_ros.runtime.robot import STALE_PERIODS
from capture_ros.runtime.settings import ShieldNodeSettings
from capture_ros.viz.shapes import Shape
from capture_ros.viz.shield_shapes import shield_shapes
from capture_ros.world import OccupancyMap

_LATEST_STEP = 2  # periods from one step to the next, after which a thread publishes the stop
_LONGEST_PAUSE = 1.0  # real seconds for which /clock may stand


class ShieldNode(RobotNode[ShieldNodeSettings]):
    """Checks each command as it comes, and again each period while it is in force.

    Args:
        regions: In place of the parameter `fitted`.
        is_lockstep: Whether the robot waits for it, so that no real time is too long.
        **options: Further options for rclpy's `Node`.
    """

    schema = ShieldNodeSettings
    keeper: StopKeeper

    def __init__(
        self, regions: RegionPredictor | None = None, is_lockstep: bool = False, **options: Any
    ) -> None:
        super().__init__("shield", "shield", **options)
        self._is_lockstep = is_lockstep
        self._last_tick = 0
        self.certification.caveats.append(lambda: self.certification.lacks("planner"))
        self.is_publishing = True
        self.keeper = StopKeeper(lambda: self.publish(self.stop_action), self.task.spec.period)
        try:
            self.start(regions)
        except BaseException:
            self.destroy_node()
            raise
        if is_lockstep:
            self.keeper.put_off(math.inf)
        self.listen(self.format.form, INPUT, self._on_command, NEWEST)
        self.health.statuses |= {"decision": self._status, "commands": self._input_status}

    def _new_shield(self) -> Shield:
        return Shield(self.task, self.regions, self.settings.subset(ShieldSettings))

    def rehearse(self) -> None:
        """Run every kernel once."""
        rehearse(self._new_shield(), self.task.spec)

    def begin_run(self) -> None:
        """Make a new `shield`, and forget any command."""
        self.shield = self._new_shield()
        self.wanted = None
        self._command_fault = ""
        self._heard = 0

    def set_map(self, occupancy: OccupancyMap, pose: Pose) -> None:
        """Use an `occupancy` map, whose frame has this `pose` in the odometry's."""
        self.shield.set_map(occupancy, pose)

    def _on_command(self, message: Any) -> None:
        self._heard = self.clock.now()
        self.wanted = None
        self._command_fault = ""
        try:
            if hasattr(message, "header"):
                self.clock.accept(nanoseconds(message.header.stamp))
            self.wanted = self.format.action(message)
        except InputError as error:
            self._command_fault = f"{INPUT}: {error}"
        self.is_publishing = True
        self.timer.reset()
        self.step()

    def step(self, idle: str = "") -> None:
        """Check the command in force. If `idle`, stop; and after a while at rest, fall silent."""
        now = self.clock.now()
        self._put_off_keeper(now)
        silence = (now - self._heard) / SECOND
        if silence > self.settings.input_timeout:
            self.wanted = None
            self._command_fault = ""
            if silence > self.settings.release and self.odometry.track.is_at_rest(now):
                self.is_publishing = False
        self.keeper.is_muted = not self.is_publishing
        super().step(f"no command on {INPUT}" if self.wanted is None else idle)
        if not (self.clock.is_simulated or self._is_lockstep):
            self.keeper.put_off(_LATEST_STEP * self.task.spec.period)

    def _put_off_keeper(self, now: int) -> None:
        if self.keeper.has_stopped:
            self.keeper.has_stopped = False
            self.shield.commanded(now / SECOND, self.stop_action)
        tick = self.get_clock().now().nanoseconds
        if tick == self._last_tick or self._is_lockstep:
            return
        self._last_tick = tick
        if self.clock.is_simulated:
            self.keeper.put_off(max(_LONGEST_PAUSE, STALE_PERIODS * self.health.real_period))
        else:
            self.keeper.put_off(self.task.spec.period)

    def decide(self, senses: Senses) -> Decision:
        """The nearest action to the wanted one from which, on these `senses`, it can stop."""
        if self._command_fault:
            raise InputError(self._command_fault)
        time, state, scans, measured = senses
        wanted = self.stop_action if self.wanted is None else self.wanted
        decision = self.shield.step(time, state, wanted, scans, measured)
        if self.keeper.is_overdue:
            raise InputError(self._lateness())
        return decision

    def _lateness(self) -> str:
        if self.clock.is_simulated:
            return "use_sim_time is set, and /clock stands still"
        return "the check took over a period"

    def shapes(self) -> list[Shape]:
        """The footprint, the tube, and any point that it acted for."""
        track = self.odometry.track
        if not (track.newest and self.decision):
            return []
        footprint = self.task.spec.footprint
        return shield_shapes(footprint, track.pose, self.shield.tube(), self.decision.point)

    def _status(self) -> Status:
        if self.keeper.is_overdue and self.clock.is_simulated:
            self.get_logger().warning(self._lateness(), throttle_duration_sec=10)
            return Status(ERROR, f"fault: {self._lateness()}")
        return self.report.status()

    def _input_status(self) -> Status:
        """ROS 2 says nothing of a publisher of another type, such as Twist for TwistStamped."""
        publishers = self.get_publishers_info_by_topic(self.resolve_topic_name(INPUT))
        own = self.format.form.__name__
        if others := {one.topic_type.rpartition("/")[2] for one in publishers} - {own}:
            message = f"{INPUT} is published as {', '.join(sorted(others))}; publish {own}"
            self.get_logger().error(message, throttle_duration_sec=10)
            return Status(ERROR, message)
        return Status(OK, f"{len(publishers)} publishing")

    def destroy_node(self) -> Any:
        """Publish the stop, and destroy the node."""
        if hasattr(self, "keeper"):  # else it refused to start, and the robot is not its own
            self.keeper.close()
            self.send_last_stop()
        return super().destroy_node()
