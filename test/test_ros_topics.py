"""Servers on a robot's own topics. They run in this process, and time is only in the stamps."""

import itertools
import os
from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pytest
import rclpy
from conftest import PUCK, edited_task
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.parameter import Parameter
from rclpy.qos import qos_profile_sensor_data
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from capture_ros import msg
from capture_ros.errors import InputError
from capture_ros.files.samples import nanoseconds
from capture_ros.nodes import convert
from capture_ros.nodes.base import LATCHED
from capture_ros.nodes.health import ERROR, OK, WARN
from capture_ros.nodes.region_server import RegionServerNode
from capture_ros.nodes.spinning import STEADY
from capture_ros.nodes.topic_robot import TopicRobot
from capture_ros.nodes.topics import message_class

START = 1_700_000_000 * 10**9  # which is not this machine's time
PERIOD = 50_000_000
MAPPING = """
topics:
  odom: {x: pose.pose.position.x, y: pose.pose.position.y,
         vx: twist.twist.linear.x, vy: twist.twist.linear.y}
  cmd: {fx: twist.linear.x, fy: twist.linear.y}
model:"""


class Robot:
    """Publishes the puck's odometry, one period later each time."""

    def __init__(self, stack):
        self.stack, self.steps = stack, 0
        self.odometry = stack.node.create_publisher(Odometry, "odom", qos_profile_sensor_data)

    def header(self, frame="odom"):
        stamp = Time(nanoseconds=START + self.steps * PERIOD).to_msg()
        return Header(stamp=stamp, frame_id=frame)

    def step(self, x=0.5):
        self.steps += 1
        message = Odometry(header=self.header())
        message.pose.pose.position.x, message.pose.pose.position.y = x, 0.3
        self.odometry.publish(message)
        for _ in range(8):
            self.stack.executor.spin_once(timeout_sec=0.001)

    def command(self, force):
        message = TwistStamped(header=self.header("base"))
        message.twist.linear.x = force
        return message


@pytest.fixture
def stack(new_stack):
    return new_stack(None)


@pytest.fixture
def serve(stack, tmp_path, puck_regions):
    """Starts a server of the puck's regions, beside the stack's own node."""

    def start(**parameters):
        task = edited_task(tmp_path / "puck", PUCK, ("task.yaml", "\nmodel:", MAPPING))
        parameters["task"] = str(task.path)
        overrides = [Parameter(key, value=value) for key, value in parameters.items()]
        node = RegionServerNode(
            puck_regions, namespace=stack.namespace, parameter_overrides=overrides
        )
        cleanup.callback(node.destroy_node)
        stack.executor.add_node(node)
        return node

    with ExitStack() as cleanup:
        yield start


def status(server, name="input"):
    return server.health.statuses[name]()


def test_regions_have_the_inputs_frame_and_the_time_that_they_are_for(stack, serve):
    robot, server = Robot(stack), serve()
    regions = stack.watch(msg.PredictionRegions, "regions")
    markers = stack.watch(MarkerArray, "markers/regions")
    latched = stack.node.create_publisher(TwistStamped, "cmd", LATCHED)
    latched.publish(robot.command(0.25))
    stack.until(lambda: robot.step(0.3 + robot.steps % 100 / 1000) or (regions and markers))
    first = regions[0]
    start = nanoseconds(first.header.stamp)
    stamps = [nanoseconds(region.header.stamp) for region in first.regions]
    assert stamps == [start + PERIOD, start + 2 * PERIOD, start + 3 * PERIOD]
    x = 0.3 + ((start - START) // PERIOD - 1) % 100 / 1000
    expected = server.tracker.predictor.region([x, 0.3, 0, 0], [[0.25, 0]] * 3).particles
    assert convert.region(first.regions[2]).particles.mean(axis=0) == pytest.approx(
        expected.mean(axis=0), abs=5e-4
    )
    drawn = markers[0].markers
    assert {one.header.frame_id for one in (first, *first.regions, *drawn)} == {"odom"}
    assert (nanoseconds(drawn[0].header.stamp) - START) % PERIOD == 0


def test_each_row_is_scored_and_then_answered_with_its_own_command(stack, serve, monkeypatch):
    calls = []
    monkeypatch.setattr(RegionServerNode, "on_step", lambda _, *step: calls.append(step))
    monkeypatch.setattr(RegionServerNode, "on_observation", lambda _, now: calls.append(now))
    robot, server = Robot(stack), serve()
    commands = stack.node.create_publisher(TwistStamped, "cmd", 10)
    stack.until(
        lambda: commands.get_subscription_count() and robot.odometry.get_subscription_count()
    )

    def drive():
        robot.step(robot.steps + 1.0)
        commands.publish(robot.command(float(robot.steps)))  # after the state that it answers

    stack.until(lambda: drive() or len(calls) > 20)
    for (action, state, follows), now in zip(calls[-10::2], calls[-9::2], strict=True):
        step = (now.stamp - START) // PERIOD
        assert follows and (action[0], state[0], now.state[0]) == (step - 1, step, step)
        assert now.applied[0] == step
    assert status(server).level == OK


def test_a_command_of_another_type_is_an_error_until_it_goes(stack, serve):
    robot, server = Robot(stack), serve()
    regions = stack.watch(msg.PredictionRegions, "regions")
    wrong = stack.node.create_publisher(Twist, "cmd", 1)
    stack.until(lambda: robot.step() or (status(server).level == ERROR and robot.steps > 150))
    assert "cmd: a Twist has no number at 'twist.linear.x'" in status(server).message
    assert not regions
    stack.node.destroy_publisher(wrong)
    stack.until(lambda: robot.step() or regions)
    assert status(server)[:2] == (WARN, "no command has come yet, so no step is scored")


def test_unbounded_regions_are_a_warning(stack, serve):
    robot, _ = Robot(stack), serve()
    statuses, commands = stack.statuses(), stack.node.create_publisher(TwistStamped, "cmd", 10)

    def is_warned():
        commands.publish(robot.command(1000.0))  # far more than was calibrated
        robot.step()
        found = statuses.get("region_server: coverage")
        return found and "were unbounded" in found.message

    stack.until(is_warned)
    assert statuses["region_server: coverage"].level == WARN


def test_a_pose_in_another_frame_with_no_transform_is_an_error(stack, serve):
    robot, server = Robot(stack), serve(frame="map")
    regions = stack.watch(msg.PredictionRegion, "region")
    stack.until(lambda: robot.step() or status(server).level == ERROR)
    assert "in the frame 'odom' is needed in 'map'" in status(server).message and not regions


def test_tf2_puts_a_pose_in_the_frame_that_is_asked_for(stack, serve):
    tf2_ros = pytest.importorskip("tf2_ros", reason="upstream tf2_ros is not installed")
    frame = f"map_{os.getpid()}"
    transform = tf2_ros.TransformStamped(header=Header(frame_id=frame), child_frame_id="odom")
    transform.transform.translation.x = 0.9
    transform.transform.rotation.z = transform.transform.rotation.w = 0.5**0.5
    tf2_ros.StaticTransformBroadcaster(stack.node).sendTransform(transform)
    robot, _ = Robot(stack), serve(frame=frame)
    regions = stack.watch(msg.PredictionRegion, "region")
    stack.until(lambda: robot.step(0.2) or regions)
    assert regions[0].header.frame_id == frame
    assert np.reshape(regions[0].particles, (-1, 2)).mean(0) == pytest.approx([0.6, 0.2], abs=0.01)


def test_any_installed_type_is_read_and_another_is_named():
    assert message_class("state", "capture_ros/msg/State") is msg.State
    with pytest.raises(InputError, match="wheels is a acme/msg/Wheels, which is not installed"):
        message_class("wheels", "acme/msg/Wheels")


@pytest.mark.parametrize(("speed", "overruns"), [(0.25, 0), (1, 1), (4, 2)])
def test_overruns_are_judged_on_the_robots_clock(serve, monkeypatch, speed, overruns):
    server, seconds = serve(), [0.0]
    with monkeypatch.context() as patch:
        for clock in ("time.monotonic", "time.perf_counter"):
            patch.setattr(clock, lambda: seconds[0])
        for seconds[0] in range(5):
            server.heard_plant(server.header(int(1e9 * speed * seconds[0])))
        for work in (0.02, 0.1):  # the period is 0.05 s
            server.finish_step(seconds[0] - work)
    assert dict(status(server, "overruns").values)["overruns"] == overruns


def test_a_topic_robots_command_times_out(stack, tmp_path):
    keys = MAPPING.replace("\ntopics", "\ncommand_timeout: 0.5\nstop: {fx: -1}\ntopics")
    task = edited_task(tmp_path, PUCK, ("task.yaml", "\nmodel:", keys))
    base, robot = Robot(stack), TopicRobot(stack.node, task)

    def is_applied(force):
        base.step()
        return (now := robot.observe()) and now.applied[0] == force

    stack.until(lambda: robot.command(np.array([2.0, 0])) or is_applied(2))
    stack.until(lambda: is_applied(-1))
    assert robot.observe().state.tolist() == [0.5, 0.3, 0, 0]


def test_a_topic_robots_periods_pass_on_the_simulated_clock(stack, tmp_path, monkeypatch):
    task = edited_task(tmp_path, PUCK, ("task.yaml", "\nmodel:", MAPPING))
    arguments = ["--ros-args", "-r", "/clock:=clock", "-p", "use_sim_time:=true"]
    node = rclpy.create_node("driver", namespace=stack.namespace, cli_args=arguments)
    ticks, publisher = itertools.count(0, PERIOD // 20), node.create_publisher(Clock, "clock", 1)

    def tick():
        publisher.publish(Clock(clock=Time(nanoseconds=next(ticks)).to_msg()))

    node.create_timer(0.0001, tick, clock=STEADY)
    monkeypatch.setattr("capture_ros.nodes.topic_robot.time", SimpleNamespace(monotonic=float))
    robot = TopicRobot(node, task)
    robot.wait()
    began = node.get_clock().now()
    for _ in range(10):
        robot.wait()
    assert (node.get_clock().now() - began).nanoseconds == pytest.approx(10 * PERIOD, abs=PERIOD)
    node.destroy_node()


def test_a_publisher_with_a_weaker_qos_is_heard_too(stack, serve):
    robot, server = Robot(stack), serve()
    stack.node.create_publisher(TwistStamped, "cmd", LATCHED)
    stack.until(lambda: server.count_subscribers(f"{stack.namespace}/cmd"))
    weaker = stack.node.create_publisher(TwistStamped, "cmd", qos_profile_sensor_data)

    def is_commanded():
        weaker.publish(robot.command(0.1))
        robot.step()
        return status(server).message == "fresh"

    assert status(server).level == WARN
    stack.until(is_commanded)
