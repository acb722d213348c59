import signal
from pathlib import Path

import numpy as np
import pytest
from rclpy.time import Time
from ros_stack import coordinates
from visualization_msgs.msg import Marker, MarkerArray

from capture_ros import msg, srv
from capture_ros.nodes import convert

HOVER = [0.0, 0.0, 1.0, *[0.0] * 9]


def test_the_verifier_answers_and_refuses(new_stack):
    stack = new_stack(None)
    stack.start("roa_verifier", task="pendulum", most_states=3)

    def query(*states):
        return stack.call(srv.QueryRoa, "roa_verifier/query", states=convert.floats(states))

    reply = query(0.1, 0, 2.1, 0, 0, 9)
    assert (reply.ok, reply.labels) == (True, ["succ", "fail", "unc"])
    assert reply.sets == ["succ", "fail", "succ|fail|unc"] and "outside" in reply.reasons[2]
    assert list(reply.p_succ[:2]) == [1, 0]
    for states, reason in (
        ((), "0 values"),
        ((1, 2, 3), "3 values"),
        ((0, np.inf), "omega is inf"),
        ((0,) * 8, "may hold 3"),
    ):
        reply = query(*states)
        assert not reply.ok and reason in reply.message and not reply.labels
    markers = stack.watch(MarkerArray, "markers/roa")
    stack.until(lambda: markers)
    cells = {one.ns: len(one.points) / 6 / 1600 for one in markers[0].markers}
    assert cells["succ"] == pytest.approx(0.39, abs=0.02)
    (succ,) = (one for one in markers[0].markers if one.ns == "succ")
    assert np.linalg.norm(coordinates(succ), axis=1).min() == 0, "the goal is at the centre"
    assert len(succ.colors) == len(succ.points) and succ.colors[0].g > 0.6


def test_the_checker_answers_and_refuses(new_stack):
    stack = new_stack("quadrotor")
    stack.start("trajectory_checker")

    def check(state, **more):
        return stack.call(srv.CheckTrajectory, "trajectory_checker/check", state=state, **more)

    wall = msg.Obstacle(name="wall", shape="box", values=[0.5, -9.0, -9.0, 0.5, 9.0, 9.0])
    clear, blocked = (check(HOVER, setpoint=[1.0, 0.0, 1.0], obstacles=own) for own in ([], [wall]))
    assert (clear.verdict, blocked.verdict, blocked.constraint) == ("safe", "unsafe", "wall")
    assert (
        convert.band(clear.band).mean[-1, 0] == pytest.approx(1, abs=0.05) and 0 < blocked.time < 1
    )
    assert len(clear.band.control_lower) == 12 * (len(clear.band.knots) - 4)
    far = check(HOVER, setpoint=[9.0, 0.0, 1.0])
    assert (far.ok, far.verdict) == (True, "unknown") and "outside" in far.message
    for bad in (
        check(HOVER[:5]),
        check(HOVER, obstacles=[msg.Obstacle(shape="box", values=[1.0])]),
    ):
        assert (bad.ok, bad.verdict) == (False, "unknown") and bad.message

    maps = Path(f"/proc/{stack.processes['trajectory_checker'].pid}/maps").read_text()
    assert not [name for name in ("torch", "pybullet", "sklearn") if name in maps]


def test_the_tube_is_drawn_around_the_robot_and_goes_when_the_band_is_unbounded(new_stack):
    stack = new_stack("quadrotor")
    drawn, bands = (
        stack.watch(MarkerArray, "markers/band", 1),
        stack.watch(msg.IntervalBand, "band"),
    )
    states = stack.node.create_publisher(msg.State, "state", 1)
    stack.start("trajectory_checker")

    def show(setpoint, done):
        message = msg.State(state=[4.0, 2.0, *HOVER[2:]], applied=setpoint)
        stack.until(lambda: done() or states.publish(message))
        return {one.ns: one for one in drawn[-1].markers}

    markers = show([5.0, 2.0, 1.0], lambda: drawn and bands)
    assert [*markers] == ["", "tube", "mean", "control_points"]
    tube, band = markers["tube"], convert.band(bands[-1])
    corners, mean = coordinates(tube), band.mean[:, :3]
    assert coordinates(markers["mean"])[[0, -1]] == pytest.approx(mean[[0, -1]])
    assert (corners.min(axis=0) < mean.min(axis=0) - 0.16).all()
    assert (corners.max(axis=0) > mean.max(axis=0) + 0.16).all()
    assert np.abs(corners - (4.5, 2, 1)).max() < 1.5
    assert len(tube.colors) == len(tube.points)
    assert all(one.b > 0.45 and 0.1 < tube.color.a * one.a < 0.5 for one in tube.colors)

    markers = show([40.0, 2.0, 1.0], lambda: len(drawn[-1].markers) == 1)
    assert markers[""].action == Marker.DELETEALL


def test_a_flight_of_four_processes_holds_while_a_server_is_dead(new_stack):
    """The plant follows the clock, so the test takes nothing that could make it fall behind."""
    stack = new_stack("quadrotor")
    states = stack.watch(msg.State, "state")
    stack.start("roa_verifier", "trajectory_checker", "navigator")
    stack.start("plant", seed=2, rate=40)
    stack.until(lambda: states and states[-1].step > 15)
    stack.stop("trajectory_checker", signal.SIGKILL)
    killed_at = stack.node.get_clock().now()
    stack.until(lambda: Time.from_msg(states[-1].header.stamp) > killed_at)
    killed = states[-1].step
    stack.until(lambda: states[-1].step > killed + 100)
    assert states[-1].applied == states[-60].applied
    assert np.linalg.norm(np.subtract(states[-1].state[:3], states[-1].applied)) < 0.1
    stack.start("trajectory_checker")
    # On a busy machine, the episode's minute may be up before the checker is back.
    stack.until(lambda: any(state.outcome == "success" for state in states))
    assert all(state.outcome != "failure" for state in states)
