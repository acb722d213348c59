"""The control loop on a robot that speaks only standard topics."""

import os
import re
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
import rclpy
from conftest import PUCK, ROVER, edited_task
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from rclpy.executors import SingleThreadedExecutor

from capture_ros.errors import InputError
from capture_ros.nodes.topic_robot import TopicRobot
from capture_ros.runtime import run_episode
from capture_ros.tasks import load_task


class Base:
    """Drives along x at the last commanded speed, for ever, and publishes its odometry."""

    def __init__(self, namespace, form):
        self.node = rclpy.create_node("base", namespace=namespace)
        self.x, self.speeds, self.is_silent = 0.0, [0.0], False
        self.node.create_subscription(form, "cmd_vel", self.on_command, 10)
        self.odometry = self.node.create_publisher(Odometry, "odom", 10)
        self.node.create_timer(0.02, self.on_tick)
        self.executor = SingleThreadedExecutor()
        self.executor.add_node(self.node)
        self.thread = threading.Thread(target=self.executor.spin)
        self.thread.start()

    def on_command(self, message):
        self.speeds.append(getattr(message, "twist", message).linear.x)

    def on_tick(self):
        self.x += 0.02 * self.speeds[-1]
        message = Odometry()
        message.header.stamp = self.node.get_clock().now().to_msg()
        message.pose.pose.position.x = self.x
        if not self.is_silent:
            self.odometry.publish(message)

    def comes_to(self, speed):
        deadline = time.monotonic() + 30
        while self.speeds[-1] != speed and time.monotonic() < deadline:
            time.sleep(0.01)
        return self.speeds[-1] == speed


@pytest.fixture(params=[Twist, TwistStamped])
def rover(request, new_stack, tmp_path):
    text = ROVER.read_text().replace("/odom", "odom").replace("/cmd_vel", "cmd_vel")
    if request.param is Twist:
        text = text.replace("drive: twist.", "drive: ").replace("steer: twist.", "steer: ")
    (tmp_path / "task.yaml").write_text(text)
    namespace = f"/port_{os.getpid()}_{request.param.__name__}"
    base, node = Base(namespace, request.param), rclpy.create_node("driver", namespace=namespace)
    yield base, TopicRobot(node, load_task(tmp_path / "task.yaml"))
    base.executor.shutdown()
    base.thread.join()
    node.destroy_node()
    base.node.destroy_node()


def test_a_controller_drives_a_robot_and_each_fault_stops_it(rover):
    base, robot = rover
    deadline, seen = time.monotonic() + 60, []

    def is_over(condition):
        assert time.monotonic() < deadline
        return condition

    run_episode(robot, lambda now: [0.5, 0], seen.append, lambda: is_over(base.x > 0.3))
    assert base.comes_to(0)
    assert seen[-1].state[0] == pytest.approx(0.3, abs=0.15)
    assert [0.5, 0] in [now.applied.tolist() for now in seen]
    assert abs(seen[-1].stamp - time.time_ns()) < 60e9

    def lose_odometry(now):
        base.is_silent = base.is_silent or base.speeds[-1] == 0.7
        return [0.7, 0]

    def has_stopped():
        return is_over(base.is_silent and base.speeds[-1] == 0)

    run_episode(robot, lose_odometry, stopped=has_stopped)
    base.is_silent, overruled = False, []

    def hang(now):
        if base.speeds[-1] == 0.9:
            overruled.append(base.comes_to(0))
        return [0.9, 0]

    run_episode(robot, hang, stopped=lambda: is_over(overruled))
    assert overruled == [True]
    with pytest.raises(InputError, match="drive is nan"):
        robot.command(np.array([np.nan, 0]))


@pytest.mark.parametrize("rover", [Twist], indirect=True)
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_robot(rover, tmp_path, number):
    base, _ = rover
    program = f"""
import rclpy
from capture_ros.nodes.topic_robot import TopicRobot
from capture_ros.runtime import run_episode
from capture_ros.tasks import load_task

rclpy.init()
node = rclpy.create_node("user", namespace="{base.node.get_namespace()}")
run_episode(TopicRobot(node, load_task("{tmp_path}/task.yaml")), lambda now: [0.5, 0])
"""
    with subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.PIPE) as user:
        try:
            assert base.comes_to(0.5)
            user.send_signal(number)
            errors = user.communicate(timeout=30)[1]
        finally:
            user.kill()
    assert base.comes_to(0) and errors.strip().endswith(b"KeyboardInterrupt"), errors


def test_what_cannot_be_commanded_is_refused(new_stack, tmp_path):
    node = new_stack(None).node
    other = edited_task(
        tmp_path / "other", ROVER, ("task.yaml", "drive: twist.linear.x", "drive: data")
    )
    with pytest.raises(InputError, match="cmd_vel: cannot be commanded"):
        TopicRobot(node, other)
    with pytest.raises(InputError, match="topics: is missing"):
        TopicRobot(node, load_task("pendulum"))


def test_a_real_robots_nodes_load_no_simulator_and_none_has_a_task_by_default(puck_files):
    program = f"""
import sys
from rclpy.parameter import Parameter
from capture_ros.errors import InputError
from capture_ros.nodes import topic_robot
from capture_ros.nodes.main import node_class
from capture_ros.nodes.spinning import ros_executor
from capture_ros.runtime.settings import NODE_SETTINGS

given = {{"task": "{PUCK}", "fitted": "{puck_files[1]}"}}
with ros_executor([]) as executor:
    for name in NODE_SETTINGS.keys() - {{"plant"}}:
        try:
            node_class(name)(namespace="/bare_{os.getpid()}_" + name)
        except InputError as error:
            print("refused:", error)
    overrides = [Parameter(key, value=value) for key, value in given.items()]
    for name in ("region_server", "planner", "predictor"):
        node = node_class(name)(namespace="/real_{os.getpid()}", parameter_overrides=overrides)
        executor.add_node(node)
print(*sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed.count("refused: parameter: task: is missing") == 6
    assert "capture_ros.runtime.mpc" in printed
    assert not re.findall(r"capture_ros\.(?:sim|demo|robots|nodes\.simulation)\b|pybullet", printed)
