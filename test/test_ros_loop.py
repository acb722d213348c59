import signal

import numpy as np
from action_msgs.msg import GoalStatus
from rclpy.action import ActionClient
from ros_stack import NODES, coordinates
from sensor_msgs.msg import JointState
from visualization_msgs.msg import Marker, MarkerArray

from capture_ros import msg
from capture_ros.action import ReachGoal
from capture_ros.nodes import convert
from capture_ros.nodes.base import LATCHED


def position(state):
    return np.array(state.state)[[0, 2]]


def test_four_processes_solve_the_maze(stack):
    states, regions = stack.watch(msg.State, "state"), stack.watch(msg.PredictionRegions, "regions")
    markers = stack.watch(MarkerArray, "markers/regions")
    stack.start("plant", episodes=0, lockstep=True)
    stack.start("predictor", "planner")
    stack.until(lambda: len(states) > 20 and stack.node.count_publishers("command"))
    assert {state.step for state in states} == {0}, "it moved before there was a calibration"
    stack.start("region_server")
    stack.until(lambda: len(regions) > 250)
    assert "success" in {state.outcome for state in states}
    after = {(state.episode, state.step - 1): position(state) for state in states}
    inside = [
        convert.region(one.regions[0]).contains(after[one.episode, one.step])[0]
        for one in regions
        if (one.episode, one.step) in after
    ]
    assert len(inside) > 100 and 0.78 < np.mean(inside) < 0.99
    assert [region.steps_ahead for region in regions[-1].regions] == [1, 2, 3, 4]
    colours = {one.ns: (one.color.r, one.color.g) for array in markers for one in array.markers[1:]}
    assert {"free", "edge"} <= colours.keys() and len(set(colours.values())) == len(colours)
    firsts = {(array.markers[0].action, array.markers[0].ns) for array in markers}
    assert firsts == {(Marker.DELETEALL, "")}

    clouds = stack.watch(msg.Particles, "particles")
    stack.until(lambda: clouds)
    dots = stack.watch(MarkerArray, "markers/particles", 5)
    stack.until(lambda: dots)
    drawn = dots[-1].markers[1]
    stack.until(lambda: clouds and clouds[-1].header.stamp.sec > drawn.header.stamp.sec)
    by_step = (np.reshape(one.particles, (4, 6, one.count)) for one in clouds)
    positions = [np.column_stack([one[:, 0].ravel(), one[:, 2].ravel()]) for one in by_step]
    assert any(np.array_equal(coordinates(drawn)[:, :2], one) for one in positions)

    late = stack.watch(MarkerArray, "markers/scene", LATCHED)
    stack.until(lambda: late)
    assert {"board", "walls", "holes", "goal"} <= {one.ns for one in late[0].markers}
    for name, number in zip(NODES, [signal.SIGINT, signal.SIGTERM] * 2, strict=True):
        assert stack.stop(name, number) == 0


def test_the_plant_levels_the_board_when_commands_stop(stack):
    states = stack.watch(msg.State, "state")
    commands = stack.node.create_publisher(msg.Command, "command", 10)
    stack.start("plant", rate=20)

    def tilted():
        if states:
            commands.publish(msg.Command(step=states[-1].step, action=[-0.5, -0.5]))
        return states and states[-1].state[4] < -0.07

    stack.until(tilted)
    commands.publish(msg.Command(step=states[-1].step, action=[np.nan, 0.0]))
    last = states[-1].step
    stack.until(lambda: states[-1].step > last + 20)
    assert np.abs(states[-1].state[4:]).max() < 0.002
    assert "motor_x is nan" in stack.output("plant")


def test_goals_are_refused_reached_replaced_and_cancelled(stack):
    states, feedback = stack.watch(msg.State, "state"), []
    client = ActionClient(stack.node, ReachGoal, "planner/reach_goal")
    stack.start("plant", rate=25)
    stack.start("region_server")
    stack.start("planner", autostart=False)
    stack.until(lambda: states and client.server_is_ready() and "Ready" in stack.output("planner"))

    def send(*goal):
        request = ReachGoal.Goal(goal=list(goal))
        return stack.result(client.send_goal_async(request, feedback_callback=feedback.append))

    def ending(handle):
        reply = stack.result(handle.get_result_async())
        return reply.status, reply.result.message

    for goal, reason in (((0.03, 0.045), "walls"), ((0.1,), "give 2"), ((np.nan, 0.0), "nan")):
        status, message = ending(send(*goal))
        assert status == GoalStatus.STATUS_ABORTED and reason in message
    assert all(state.step == 0 for state in states)

    assert ending(send(0.09, 0.055)) == (GoalStatus.STATUS_SUCCEEDED, "arrived")
    assert feedback[0].feedback.remaining > 0.06 > feedback[-1].feedback.remaining

    replaced, cancelled = send(0.015, 0.07), send()
    assert ending(replaced) == (GoalStatus.STATUS_ABORTED, "replaced by a new goal")
    cancelled.cancel_goal_async()
    assert ending(cancelled) == (GoalStatus.STATUS_CANCELED, "cancelled")
    held = states[-1]
    stack.until(lambda: states[-1].step > held.step + 60)
    assert np.linalg.norm(position(states[-1]) - position(held)) < 0.025
    client.destroy()


def test_the_same_four_nodes_insert_the_peg(new_stack, peg_params):
    stack = new_stack("peg")
    states, joints = stack.watch(msg.State, "state"), stack.watch(JointState, "joint_states")
    outlines = stack.watch(MarkerArray, "markers/regions")
    stack.start(*NODES[1:], fitted=peg_params.with_name("peg.npz"))
    stack.start("plant", lockstep=True)
    stack.until(lambda: len(outlines) > 40 and any(state.outcome == "success" for state in states))
    stack.until(lambda: len({tuple(one.position) for one in joints}) > 5)
    assert len(joints[-1].name) == 7
    assert len({one.ns for array in outlines for one in array.markers[1:]}) >= 3
