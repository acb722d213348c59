import itertools
import math
import time

import numpy as np
import pytest
from conftest import edited_task
from geometry_msgs.msg import PoseStamped, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.time import Time
from sensor_msgs.msg import JointState
from visualization_msgs.msg import MarkerArray

from capture_ros import msg
from capture_ros.nodes import convert
from capture_ros.nodes.base import LATCHED
from capture_ros.nodes.launch_plan import FRAME_NOTICE
from capture_ros.tasks import load_task


def test_a_bag_becomes_live_regions(new_stack, tutorial):
    stack = new_stack(None)
    regions = stack.watch(msg.PredictionRegions, "regions")
    tubes, markers = stack.watch(msg.Tube, "tube"), stack.watch(MarkerArray, "markers/regions")
    odometry, command = Odometry(), TwistStamped()
    odometry.pose.pose.orientation.z = odometry.pose.pose.orientation.w = math.sqrt(0.5)
    odometry.twist.twist.linear.x = command.twist.linear.x = 0.5
    publishers = [
        stack.node.create_publisher(type(one), topic, 1)
        for one, topic in ((command, "/cmd_vel"), (odometry, "/odom"))
    ]
    stack.start("region_server", task=tutorial / "rover.yaml", fitted=tutorial / "rover.npz")
    reports, steps = stack.watch(msg.Coverage, "coverage"), itertools.count(100)

    def drive(speed):
        odometry.header.stamp = command.header.stamp = Time(seconds=next(steps) / 50).to_msg()
        odometry.pose.pose.position.y += speed / 50
        publishers[0].publish(command), publishers[1].publish(odometry), time.sleep(0.01)

    odometry.pose.pose.position.y = -0.5
    stack.until(lambda: all(one.get_subscription_count() for one in publishers))
    stack.until(lambda: drive(0.5) or (len(regions) > 4 and len(reports) > 8))
    first, _, third = map(convert.region, regions[-1].regions[:3])
    here = first.particles.mean(axis=0) - [0, 0.05]
    assert here == pytest.approx([0, odometry.pose.pose.position.y], abs=0.1)
    assert first.contains(np.add(here, [[0, 0.05], [0.05, 0]])).tolist() == [True, False]
    assert third.contains(np.add(here, [[0, 0.15], [0, 0.05]])).tolist() == [True, False]
    assert reports[-1].standing == "nominal" and reports[-1].coverage[0] > 0.7
    stack.until(lambda: drive(0.5) or (tubes and markers))
    tube = convert.tube(tubes[-1])
    straight = tube.path[0] + np.outer(range(1, len(tube.path)), [0, 0.05, 0])
    assert tube.contains(straight) and not tube.contains(straight + np.array([0.5, 0, 0]))
    assert {"tube", "free"} <= {marker.ns for marker in markers[-1].markers}
    state, action = [30, 12, 0, 0.5, 0], [0.5, 0]
    earlier = [[30 - 0.05 * ago, *state[1:], *action] for ago in range(10, 0, -1)]
    reply = stack.query(state, action * 2, history=np.ravel(earlier).tolist())
    assert convert.region(reply.region).contains([30.1, 12])[0]
    assert convert.tube(reply.tube[0]).contains([[30.05, 12, 0], [30.1, 12, 0]])
    assert "history has 2 values" in stack.query(state, action, history=[1.0, 2.0]).message
    stack.until(lambda: drive(0) or reports[-1].standing == "alarm")  # its wheels spin


def test_the_verifier_and_checker_follow_topics_and_stop_when_one_is_stale(new_stack, tmp_path):
    pendulum = load_task("pendulum")
    mapping = (
        "topics: {joints: {theta: 'position[pivot]'}, twist: {omega: twist.angular.z}}\nbudget"
    )
    swing = edited_task(tmp_path / "swing", pendulum.path, ("task.yaml", "budget", mapping))
    names = load_task("lqr_quadrotor").spec.state
    fields = {name: "pose.position.x" if name == "x" else "pose.position.z" for name in names}
    hover = edited_task(
        tmp_path / "hover",
        load_task("lqr_quadrotor").path,
        ("task.yaml", "radius", f"topics: {{pose: {fields}}}\nradius"),
    )
    stack = new_stack(None)
    labels, bands = stack.watch(msg.RoaLabel, "roa"), stack.watch(msg.IntervalBand, "band", 1)
    sent = {
        "twist": TwistStamped(),
        "joints": JointState(name=["pivot"], position=[2.0]),
        "pose": PoseStamped(),
    }
    sent["pose"].pose.position.x = 1.5
    sent["pose"].header.frame_id, sent["joints"].header.frame_id = "odom", "arm"
    obstacles = stack.watch(MarkerArray, "markers/obstacles", LATCHED)
    publishers = {
        topic: stack.node.create_publisher(type(one), topic, 1) for topic, one in sent.items()
    }

    def publish():
        for topic, one in sent.items():
            publishers[topic].publish(one)

    stack.start("roa_verifier", task=swing.path)
    stack.start("trajectory_checker", task=hover.path)
    stack.until(lambda: publish() or (labels and bands))
    assert (labels[-1].label, list(labels[-1].state)) == ("fail", [2, 0])
    assert convert.band(bands[-1]).mean[[0, -1], 0] == pytest.approx([1.5, 0.545], abs=0.01)
    assert (labels[-1].header.frame_id, bands[-1].header.frame_id) == ("arm", "odom")
    stack.until(lambda: obstacles and obstacles[-1].markers[0].header.frame_id == "odom")
    stack.until(lambda: f"{FRAME_NOTICE}odom" in stack.output("trajectory_checker"))
    del sent["twist"]
    stack.until(
        lambda: (
            publish()
            or time.sleep(0.02)
            or "'omega' is missing or stale" in stack.output("roa_verifier")
        )
    )
