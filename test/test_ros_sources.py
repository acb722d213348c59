"""One node of each name, one source of commands, and what a node needs before it starts."""

import json
import os
import sys

import pytest
from conftest import brief_demo, edited_task
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import Point

from capture_ros import msg
from capture_ros.nodes import convert
from capture_ros.tasks import load_task


def node(stack, name, *arguments):
    command = [sys.executable, "-m", "capture_ros.nodes.main", name, "--ros-args"]
    return [*command, "-r", f"__ns:={stack.namespace}", "-p", "task:=quadrotor", *arguments]


def test_a_second_node_or_source_refuses_to_start(new_stack):
    stack = new_stack("quadrotor")
    stack.start("plant", "navigator")
    stack.until(lambda: all("Ready" in stack.output(name) for name in ("plant", "navigator")))
    seconds = {
        "node {}/navigator": node(stack, "navigator"),
        "source of {}/command": node(stack, "planner"),
        "source of {}/state": node(stack, "plant", "-r", "__node:=other"),
    }
    for taken, command in seconds.items():
        stack.run("second", command)
        assert stack.processes["second"].wait(60) == 2
        assert f"another {taken.format(stack.namespace)} is running" in stack.output("second")
    assert all(stack.processes[name].poll() is None for name in ("plant", "navigator"))


@pytest.mark.parametrize("lockstep", [False, True])
def test_a_plant_obeys_neither_of_two_sources(new_stack, lockstep):
    stack, states, sending = new_stack("quadrotor"), [], {1.1}
    statuses = stack.statuses()
    sources = {z: stack.node.create_publisher(msg.Command, "command", 20) for z in (1.1, 1.2)}

    def answer(state):
        """Each source holds the robot where it started, at a height of its own."""
        states.append(state)
        for z in sending:
            action = [*states[0].state[:2], z + 1e-6 * len(states)]
            sources[z].publish(msg.Command(episode=state.episode, step=state.step, action=action))

    def level():
        return statuses["plant: commands"].level if "plant: commands" in statuses else None

    def obeyed(z):
        return states and states[-1].applied[2] == pytest.approx(z, abs=0.04)

    stack.node.create_subscription(msg.State, "state", answer, 1)
    stack.start("plant", lockstep=lockstep)
    stack.until(lambda: obeyed(1.1) and level() is not None)
    assert "two sources" not in stack.output("plant"), "an idle publisher is no source"

    sending.add(1.2)
    stack.until(lambda: level() == DiagnosticStatus.ERROR)
    seen = len(states)
    stack.until(lambda: len(states) > seen + 30)
    assert len({tuple(state.applied) for state in states[seen + 3 :]}) == 1
    assert "has two sources of commands" in stack.output("plant")

    sending.remove(1.1)
    held = states[-1].applied
    stack.until(lambda: obeyed(1.2) and states[-1].applied != held)
    stack.until(lambda: level() == DiagnosticStatus.OK)


def test_the_demo_keeps_away_from_a_node_in_the_root_namespace(new_stack, tmp_path):
    stack = new_stack(None)
    stack.namespace = "/"
    stack.start("navigator", task="quadrotor", method="unguarded")
    stack.until(
        lambda: "Ready" in stack.output("navigator") or "another" in stack.output("navigator")
    )
    done = brief_demo("quadrotor", "--seed", 2, "--json", cwd=tmp_path)
    assert "this demo is under /demo_" in done.stderr
    assert json.loads(done.stdout)["successes"] == 1


def test_a_node_refuses_a_file_that_misspells_its_name(new_stack, tmp_path):
    (path := tmp_path / "params.yaml").write_text("navigater: {ros__parameters: {timeout: 1}}")
    stack = new_stack(None)
    stack.run("navigator", node(stack, "navigator", "--params-file", str(path)))
    assert stack.processes["navigator"].wait(60) == 2
    assert "no node 'navigater'; did you mean navigator?" in stack.output("navigator")


def test_a_plant_runs_with_a_read_only_home(new_stack, monkeypatch):
    stack = new_stack("quadrotor")
    states = stack.watch(msg.State, "state")
    monkeypatch.setenv("HOME", os.devnull)  # not even root can make a folder there
    for name in ("XDG_CACHE_HOME", "ROS_LOG_DIR", "ROS_HOME"):
        monkeypatch.delenv(name, raising=False)
    stack.start("plant")
    stack.until(lambda: states or stack.processes["plant"].poll())
    assert states, stack.output("plant")


def test_no_band_is_published_for_a_setpoint_that_has_not_come(new_stack, tmp_path):
    names = load_task("lqr_quadrotor").spec.state
    topics = {
        "pose": dict.fromkeys(names, "z"),
        "goal": {f"setpoint_{axis}": axis for axis in "xyz"},
    }
    keys = f"action: {[*topics['goal']]}\ntopics: {topics}\nradius"
    task = edited_task(tmp_path, load_task("lqr_quadrotor").path, ("task.yaml", "radius", keys))
    stack = new_stack(None)
    bands = stack.watch(msg.IntervalBand, "band", 1)
    pose, goal = (stack.node.create_publisher(Point, topic, 1) for topic in topics)
    stack.start("trajectory_checker", task=task.path)
    stack.until(
        lambda: pose.publish(Point()) or "not come yet" in stack.output("trajectory_checker")
    )
    assert not bands
    stack.until(lambda: goal.publish(Point(x=2.0)) or pose.publish(Point()) or bands)
    assert convert.band(bands[0]).mean[-1, 0] > 1
