"""The viewer's panel, the answers that servers draw, and the goal tool."""

import re
from pathlib import Path

import pytest
import yaml
from conftest import TEST
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PoseStamped
from ros_stack import coordinates
from visualization_msgs.msg import MarkerArray

from capture_ros import msg, srv
from capture_ros.nodes.launch_plan import LAYOUT_NOTICE
from capture_ros.nodes.viewing.layouts import LAYOUTS

HOVER = [0.0, 0.0, 1.0, *[0.0] * 9]


def click(stack, x, y, frame="map"):
    """Give a goal as RViz does, and return what is said of it."""
    said = stack.watch(DiagnosticStatus, "captions/goal")
    tool = stack.node.create_publisher(PoseStamped, "goal_pose", 1)
    goal = PoseStamped()
    goal.header.frame_id, goal.pose.position.x, goal.pose.position.y = frame, x, y
    stack.until(lambda: tool.get_subscription_count())
    tool.publish(goal)
    return said


def test_each_launch_has_a_layout_with_a_legend_and_any_goal_tool():
    assert {path.name.split(".")[0] for path in TEST.parent.glob("launch/*.py")} == {*LAYOUTS}
    for name in LAYOUTS:
        text = (TEST.parent / f"config/{name}.rviz").read_text()
        assert f"markers/{name}_legend" in text
        assert ("SetGoal" in text) == (name in ("labyrinth", "quadrotor", "rover", "drive"))


def test_a_check_is_drawn_for_a_late_viewer_and_told_in_its_panel(new_stack):
    stack = new_stack(None)
    stack.start("trajectory_checker", task="quadrotor")
    wall = msg.Obstacle(name="paroi é", shape="box", values=[0.5, -9.0, -9.0, 0.6, 9.0, 9.0])
    request = {"state": HOVER, "setpoint": [1.0, 0.0, 1.0], "obstacles": [wall]}
    stack.start("viewer", task="quadrotor", layout="checker", frame="lab")
    stack.call(srv.CheckTrajectory, "trajectory_checker/check", **request)
    answers = stack.watch(MarkerArray, "markers/check")
    panels = stack.watch(MarkerArray, "markers/checker_legend")

    def words():
        return [one.text.strip() for panel in panels[-1:] for one in panel.markers]

    stack.until(lambda: answers and "Check: UNSAFE" in words())
    assert any(line.startswith("It may meet 'paroi e' at 0.") for line in words())
    drawn = {one.ns: coordinates(one) for one in answers[-1].markers[1:]}
    assert {"tube", "obstacles", "start", "setpoint"} < drawn.keys()
    assert 0 < drawn["unsafe"][0, 0] < 0.5
    path = Path(re.findall(f"{LAYOUT_NOTICE}(.+)", stack.output("viewer"))[0])
    manager = yaml.safe_load(path.read_text())["Visualization Manager"]
    assert manager["Global Options"]["Fixed Frame"] == "lab"
    assert stack.stop("viewer") == 0 and not path.exists()


def test_a_click_moves_the_marbles_goal_unless_it_is_refused(new_stack):
    stack = new_stack("labyrinth")
    drawn = stack.watch(MarkerArray, "markers/goal")
    stack.start("planner")
    said = click(stack, 0.03, 0.02)
    stack.until(lambda: said and drawn)
    assert said[-1].message == "Goal: 0.03, 0.02"
    for goal, reason in (((9.0, 9.0), "the goal"), ((0.03, 0.03, "odom"), "give it in 'map'")):
        click(stack, *goal)
        stack.until(lambda reason=reason: reason in said[-1].message)
        assert said[-1].message.startswith("Goal refused")
    assert coordinates(drawn[-1].markers[1])[0, :2] == pytest.approx([0.03, 0.02])


def test_a_click_replaces_the_waypoints_for_one_episode(new_stack):
    stack = new_stack(None)
    commands = stack.watch(msg.Command, "command")
    states = stack.node.create_publisher(msg.State, "state", 1)
    stack.start("navigator", task="quadrotor", method="unguarded")

    def flies_to(setpoint, episode):
        percept = msg.Percept(state=HOVER, waypoints=[4.0, 4.0, 2.0])
        state = msg.State(state=HOVER, applied=HOVER[:3], percept=[percept], episode=episode)
        commands.clear()
        stack.until(
            lambda: states.publish(state) or [*setpoint] in [[*one.action] for one in commands], 30
        )

    flies_to((4, 4, 2), episode=0)
    click(stack, 2.0, 3.0)
    flies_to((2, 3, 1), episode=0)
    flies_to((4, 4, 2), episode=1)
