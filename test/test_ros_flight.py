import signal
from pathlib import Path

import numpy as np
import pytest
from visualization_msgs.msg import MarkerArray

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


def test_a_flight_of_four_processes_holds_while_a_server_is_dead(new_stack):
    stack = new_stack("quadrotor")
    states, bands = stack.watch(msg.State, "state"), stack.watch(msg.IntervalBand, "band", 5)
    drawn = stack.watch(MarkerArray, "markers/band", 1)
    stack.start("roa_verifier", "trajectory_checker", "navigator")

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

    stack.start("plant", seed=2, episodes=1, rate=40)
    stack.until(lambda: bands and drawn and states and states[-1].step > 15)
    stack.until(lambda: {one.ns for one in drawn[-1].markers} >= {"tube", "control_points"})
    pid = stack.processes["trajectory_checker"].pid
    assert not any(
        name in Path(f"/proc/{pid}/maps").read_text() for name in ("torch", "pybullet", "sklearn")
    )
    stack.stop("trajectory_checker", signal.SIGKILL)
    killed = states[-1].step
    stack.until(lambda: states[-1].step > killed + 100)
    assert states[-1].applied == states[-60].applied
    assert np.linalg.norm(np.subtract(states[-1].state[:3], states[-1].applied)) < 0.1
    stack.start("trajectory_checker")
    stack.until(lambda: states[-1].outcome != "running")
    assert states[-1].outcome == "success"
