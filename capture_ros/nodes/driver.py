"""The `planner` node, on a wheeled robot's own topics."""

from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Path

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.files.clocks import SECOND
from capture_ros.files.fields import frame_name
from capture_ros.nodes.convert import sensors as convert
from capture_ros.nodes.goals import GoalAction
from capture_ros.nodes.robot_node import INPUT, RobotNode, Senses
from capture_ros.nodes.sensors import Pose
from capture_ros.regions import RegionPredictor
from capture_ros.runtime import Decision, Driver, DriverSettings, Verdict
from capture_ros.runtime.errand import Errand
from capture_ros.runtime.rehearsal import rehearse
from capture_ros.runtime.settings import DriverNodeSettings
from capture_ros.viz.shapes import Shape
from capture_ros.viz.shield_shapes import plan_shapes
from capture_ros.world import OccupancyMap

_LAST_STOPS = 3  # that are published after a goal, in case one is lost


class DriverNode(RobotNode[DriverNodeSettings]):
    """Drives to a goal or along a path, through `cmd_vel_in`. With neither, it is silent.

    Args:
        regions: In place of the parameter `fitted`.
        is_lockstep: As for the shield. Nothing here goes by real time.
        **options: Further options for rclpy's `Node`.
    """

    schema = DriverNodeSettings

    def __init__(
        self, regions: RegionPredictor | None = None, is_lockstep: bool = False, **options: Any
    ) -> None:
        super().__init__("planner", "plan", INPUT, **options)
        self._errand: Errand | None = None
        self._goal: Array | None = None  # of the last step, in the odometry's frame
        self._stops_left = 0
        self._action = GoalAction(self, self._on_request, self._on_cancel)
        self.listen(PoseStamped, "goal_pose", self._on_pose)
        self.listen(Path, "plan", self._on_path, 1)
        self.start(regions)

    def _new_driver(self) -> Driver:
        return Driver(self.task, self.regions, self.settings.subset(DriverSettings))

    def rehearse(self) -> None:
        """Run every kernel once."""
        rehearse(self._new_driver(), self.task.spec)
        rehearse(self._new_driver().shield, self.task.spec)  # a driver's actions seldom fail

    def begin_run(self) -> None:
        """Make a new `driver`, and forget any goal."""
        self.driver = self._new_driver()
        self.shield = self.driver.shield
        self._end(False, "the clock went back")

    def set_map(self, occupancy: OccupancyMap, pose: Pose) -> None:
        """Use an `occupancy` map, whose frame has this `pose` in the odometry's."""
        self.driver.set_map(occupancy, pose)

    def _on_pose(self, message: PoseStamped) -> None:
        pose = convert.matrix(message.pose.position, message.pose.orientation)
        self._begin(np.array(convert.planar(pose)), message.header.frame_id)

    def _on_path(self, message: Path) -> None:
        path = convert.path(message)
        if len(path):
            self._begin(path if len(path) > 1 else path[0], message.header.frame_id)
        else:
            self._end(False, "an empty path came")

    async def _on_request(self, request: Any) -> None:
        goal = np.array(request.goal)
        if len(goal) not in (2, 3) or not np.isfinite(goal).all():
            raise InputError("goal: give x and y, and a heading if you like, all finite")
        self._begin(goal, request.frame)

    async def _on_cancel(self) -> None:
        self._end(False, "cancelled")

    def _begin(self, target: Array, frame: str) -> None:
        self._action.end(False, "replaced by a new goal")
        self._errand = Errand(target, frame_name(frame), self.settings.give_up)

    def _end(self, ok: bool, message: str) -> None:
        if self._errand:
            self.get_logger().info(f"The goal has ended: {message}")
            self.publish(self.stop_action)
        self._errand = self._goal = None
        self._action.end(ok, message)

    def step(self, idle: str = "") -> None:
        """Plan one command unless `idle`, and end a goal that is reached or has failed."""
        self._goal = None
        self._stops_left = _LAST_STOPS if self._errand else max(self._stops_left - 1, 0)
        self.is_publishing = self._stops_left > 0
        super().step(idle if self._errand else "no goal")
        if self._errand and self.decision:
            self._review(self._errand, self.decision)

    def decide(self, senses: Senses) -> Decision:
        """The next action towards the goal on these `senses`, from which it can still stop."""
        time, state, scans, measured = senses
        if errand := self._errand:
            errand.note(time, self.odometry.track.pose[:2])
            try:
                self._goal = errand.placed(convert.planar(self.sensors.to_odometry(errand.frame)))
            except InputError as error:
                raise error.within("goal") from None
        return self.driver.step(time, state, self._goal, scans, measured)

    def _review(self, errand: Errand, decision: Decision) -> None:
        has_planned = decision.verdict != Verdict.FAULT
        if has_planned:
            self._action.feedback(self.driver.remaining, decision.verdict != Verdict.STOPPED)
        lacks_route = has_planned and not self.driver.has_route
        if has_planned and self.driver.arrived:
            self._end(True, "arrived")
        elif failure := errand.failure(self.clock.now() / SECOND, lacks_route):
            self._end(False, f"{failure}: {decision.reason}" if decision.reason else failure)

    def shapes(self) -> list[Shape]:
        """Any goal, with the route and the trajectory."""
        if self._goal is None:
            return []
        return plan_shapes(self._goal, self.driver.route, self.driver.trajectory)

    def destroy_node(self) -> Any:
        """Publish the stop if it was driving, and destroy the node."""
        if getattr(self, "is_publishing", False):
            self.is_publishing = False
            self._action.end(False, "the planner has shut down")
            self.send_last_stop()
        return super().destroy_node()
