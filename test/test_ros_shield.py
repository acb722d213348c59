"""The shield and the planner as processes, on a mock rover that speaks only standard topics."""

import math
import re
import signal
from collections import defaultdict
from contextlib import closing

import numpy as np
import pytest
import rclpy
from action_msgs.msg import GoalStatus
from conftest import ROVER
from geometry_msgs.msg import PoseStamped, TwistStamped
from nav_msgs.msg import OccupancyGrid, Path
from rclpy.action import ActionClient
from ros_stack import Stack, coordinates
from test_ros_reference import documented, table
from visualization_msgs.msg import MarkerArray

from benchmarks._mock_rover import MockRover, fitted_rover
from capture_ros import msg
from capture_ros.action import ReachGoal
from capture_ros.nodes.base import LATCHED
from capture_ros.regions import load_regions
from capture_ros.runtime import Driver, Shield
from capture_ros.runtime.rehearsal import rehearse
from capture_ros.runtime.settings import ROBOT_SETTINGS, NodeSettings
from capture_ros.sim.course import Course
from capture_ros.tasks import load_task

FOOTPRINT = load_task(ROVER).spec.footprint


class Rig:
    """The tests share one, in their order, and each leaves it at rest with no fault."""

    def __init__(self, stack, parameters):
        self.stack, self.until = stack, stack.until
        self.rover = MockRover(stack.node, Course())
        self.decisions = stack.watch(msg.Decision, "shield/decision")
        self.speed = None
        self.commands = stack.node.create_publisher(TwistStamped, "cmd_vel_in", 1)
        self.action = ActionClient(stack.node, ReachGoal, "planner/reach_goal")
        stack.node.create_timer(0.1, self.send)
        stack.start("shield", **parameters, release=0.5)
        stack.start("planner", **parameters, give_up=8)

    def send(self):
        if self.speed is not None:
            message = TwistStamped()
            message.twist.linear.x = self.speed
            self.commands.publish(message)

    def decided(self, verdict, reason=""):
        self.decisions.clear()

        def found():
            return [
                one for one in self.decisions if one.verdict == verdict and reason in one.reason
            ]

        self.until(found)
        return found()[0]

    def drive(self, speed=0.3):
        self.speed = speed
        self.until(lambda: self.rover.action == (speed, 0))

    def stopped(self):
        self.until(lambda: self.rover.action == (0, 0))

    def goal(self, *goal, feedback=None):
        self.until(self.action.server_is_ready)
        request = ReachGoal.Goal(goal=[*map(float, goal)])
        return self.stack.result(self.action.send_goal_async(request, feedback))

    def ending(self, handle):
        reply = self.stack.result(handle.get_result_async())
        return reply.status, reply.result.message


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shield")
    parameters = fitted_rover(folder)
    task = load_task(parameters["task"])
    # Compiled here once, and not by both nodes, nor while the mock should be publishing.
    regions = load_regions(parameters["fitted"], task.system)
    for kind in (Shield, Driver):
        rehearse(kind(task, regions), task.spec)
    Course().clearance(np.zeros(3), FOOTPRINT)
    rclpy.init(args=[])
    try:
        with closing(Stack(folder, None)) as stack:
            yield Rig(stack, parameters)
    finally:
        rclpy.try_shutdown()


def test_it_holds_the_stop_until_it_is_ready(rig):
    rig.drive()
    assert "Ready" in rig.stack.output("shield")
    assert rig.rover.commands[1][1:] == (0, 0)
    assert list(rig.decided("passed").action) == [0.3, 0]


@pytest.mark.parametrize(
    ("topic", "edit", "reason"),
    [
        ("odom", None, "odom is stale"),
        ("scan", None, "scan base_link is stale"),
        ("odom", lambda one: setattr(one.pose.pose.position, "y", math.nan), "position.y is nan"),
        ("odom", lambda one: setattr(one.header.stamp, "sec", 5), "use_sim_time"),
        ("odom", lambda one: setattr(one.twist.twist.linear, "x", 30.0), ""),
        ("scan", lambda one: setattr(one, "ranges", [0.0] * 360), "no reading"),
        ("scan", lambda one: setattr(one.header, "frame_id", "laser"), "needed in 'base_link'"),
    ],
)
def test_bad_input_stops_the_robot_until_it_is_mended(rig, topic, edit, reason):
    rig.drive()
    rig.rover.edits[topic] = lambda message: edit and (edit(message) or message)
    assert not any(rig.decided("fault", reason).action)
    rig.stopped()
    rig.rover.edits.clear()
    rig.drive()


def test_an_invalid_command_stops_it_and_so_does_silence_and_then_others_may_drive(rig):
    rig.drive()
    rig.speed = math.inf
    rig.decided("fault", "cmd_vel_in")
    rig.stopped()
    rig.drive()
    rig.speed = None
    rig.decided("idle")
    rig.stopped()
    counts = []  # of commands, at each decision

    def is_silent():
        counts.extend([len(rig.rover.commands)] * len(rig.decisions))
        rig.decisions.clear()
        return len(counts) > 5 and counts[-5] == counts[-1]

    rig.until(is_silent)
    rig.drive()


def test_the_planner_goes_round_a_post_and_a_goal_can_be_replaced_or_cancelled(rig):
    rig.speed = None
    x = rig.rover.state[0]
    rig.rover.course = Course([(x + 1.5, 0, 0.1)])
    assert "give x and y" in rig.ending(rig.goal(1))[1]
    first, second = rig.goal(x + 30, 0), rig.goal(x + 20, 0)
    assert rig.ending(first) == (GoalStatus.STATUS_ABORTED, "replaced by a new goal")
    second.cancel_goal_async()
    assert rig.ending(second)[0] == GoalStatus.STATUS_CANCELED
    seen = []

    def note(message):
        clearance = rig.rover.course.clearance(rig.rover.state[:3], FOOTPRINT)
        seen.append((message.feedback.remaining, clearance))

    assert rig.ending(rig.goal(x + 2.7, 0, feedback=note))[0] == GoalStatus.STATUS_SUCCEEDED
    assert math.dist(rig.rover.state[:2], (x + 2.7, 0)) < 0.4
    assert seen[0][0] > 1 > seen[-1][0] and min(clearance for _, clearance in seen) > 0
    rig.stopped()


def test_the_planner_takes_a_pose_and_a_path(rig):
    markers = rig.stack.watch(MarkerArray, "markers/plan")
    goal = PoseStamped()
    goal.header.frame_id, goal.pose.position.x = "odom", 50.0
    ends = [PoseStamped(), PoseStamped()]
    ends[1].pose.position.x = 60.0

    def aims_at(x):
        drawn = [one for array in markers[-1:] for one in array.markers if one.ns == "goal"]
        return coordinates(drawn[0])[0, 0] == x if drawn else x is None

    poses = rig.stack.node.create_publisher(PoseStamped, "goal_pose", 1)
    paths = rig.stack.node.create_publisher(Path, "plan", 1)
    steps = [(poses, goal, 50), (paths, Path(poses=ends), 60), (paths, Path(), None)]
    for publisher, message, x in steps:
        timer = rig.stack.node.create_timer(0.2, lambda: publisher.publish(message))  # noqa: B023
        rig.until(lambda: aims_at(x))  # noqa: B023
        timer.cancel()
    rig.decided("idle")


def test_it_stops_short_of_a_wall_and_draws_why(rig):
    x, y, heading = rig.rover.state[:3]
    ahead = np.array([np.cos(heading), np.sin(heading)])
    centre = np.array([x, y]) + 6.2 * ahead
    rig.rover.course = Course([(*centre, 5)])
    markers = rig.stack.watch(MarkerArray, "markers/shield")
    rig.speed = 0.9

    def drawn():
        return {one.ns: coordinates(one) for array in markers[-1:] for one in array.markers}

    rig.until(lambda: "point" in drawn())
    assert {"tube", "footprint"} < drawn().keys()
    assert math.dist(drawn()["point"][0, :2], centre) == pytest.approx(5, abs=0.1)

    def gap():
        return rig.rover.course.clearance(rig.rover.state[:3], FOOTPRINT)

    rig.until(lambda: gap() < 0.3 and abs(rig.rover.state[3]) < 0.01)
    assert gap() > 0
    rig.drive(0.0)
    rig.rover.course = Course()


def test_a_map_counts_beside_the_scan_and_a_bad_one_is_a_fault(rig):
    publisher = rig.stack.node.create_publisher(OccupancyGrid, "map", LATCHED)
    grid = OccupancyGrid(data=[0] * 99)
    grid.info.width = grid.info.height = 10
    grid.info.resolution = 0.5
    origin = grid.info.origin.position
    origin.x, origin.y = (rig.rover.state[:2] - 2.5).tolist()
    publisher.publish(grid)
    rig.decided("fault", "map: it has 99 cells")
    grid.data = np.pad(np.zeros((4, 4), int), 3, constant_values=100).ravel().tolist()
    publisher.publish(grid)
    rig.decided("passed")
    rig.speed = 0.9
    point = rig.decided("stopped", "obstacle").point
    grid.data = [0] * 100
    publisher.publish(grid)
    middle = np.array([origin.x, origin.y]) + 2.5
    assert np.abs(point - middle).max() == pytest.approx(1, abs=0.06)


def test_the_reference_has_their_topics_and_parameters(rig):
    node, found = rig.stack.node, defaultdict(lambda: defaultdict(set))
    listings = {
        2: node.get_publisher_names_and_types_by_node,
        3: node.get_subscriber_names_and_types_by_node,
    }
    for column, listing in listings.items():
        for name in ROBOT_SETTINGS:
            for topic, (form,) in listing(name, rig.stack.namespace):
                if not re.search("rosout|parameter_events|_action|odom|/tf", topic):
                    label = form.replace("/msg", "").removeprefix("capture_ros/")
                    found[column][topic.removeprefix(f"{rig.stack.namespace}/"), label].add(name)
        assert documented("Its topics", column) == found[column]
    listed = {(name, *row[0]) for row in table("Its parameters") for name in row[1]}
    assert listed == {
        (name, key)
        for name, own in ROBOT_SETTINGS.items()
        for key in own.model_fields.keys() - NodeSettings.model_fields.keys()
    }


def test_a_signal_stops_the_robot(rig):
    rig.drive()
    assert rig.stack.stop("shield", signal.SIGTERM) == 0
    rig.stopped()
