"""The simulated rovers, their courses, and the demo."""

import json
from functools import partial

import numpy as np
import pytest
from conftest import brief_demo, capture
from PIL import Image

from capture_ros.errors import InputError
from capture_ros.nodes.launch_plan import LaunchPlan
from capture_ros.sim.frames import relative
from capture_ros.sim.settings import RoverSettings
from capture_ros.sim.trip import Trip
from capture_ros.tasks import load_task


def driven(robot, *legs, start=(0, 0, 0), drifted=()):
    """The plant after each leg's (periods, action), and its true poses and odometry on the way."""
    plant = load_task(f"rover-{robot}").plant()
    plant.drifted = drifted
    plant.place(start, np.random.default_rng(0))
    actions = [np.array(action, float) for periods, action in legs for _ in range(periods)]
    states, poses = zip(*((plant.step(action), plant.pose) for action in actions), strict=True)
    return np.array(poses), np.array(states)


def test_only_friction_stops_a_rover_and_its_odometry_sees_the_slide():
    slides = []
    for drifted in [(), ("grip",)]:
        poses, states = driven("icy", (60, (1.5, 0)), (60, (0, 0)), drifted=drifted)
        slides.append(np.linalg.norm(poses[-1, :2] - poses[59, :2]))
        seen = np.linalg.norm(states[-1, :2] - states[59, :2])
        assert seen == pytest.approx(slides[-1], rel=0.03)
        assert seen != slides[-1]
    assert slides[1] > 1.5 * slides[0] > 1.5


@pytest.mark.parametrize(
    ("robot", "action"), [("nimble", (1, 1)), ("car", (1, 0.3)), ("omni", (0.5, 0.5, 1))]
)
def test_a_rover_drives_alike_from_any_pose_and_turns_steadily(robot, action):
    start = np.array([40.0, -7.0, 2.0])
    here, states = driven(robot, (60, action))
    there, _ = driven(robot, (60, action), start=start)
    assert relative(start, there[-1]) == pytest.approx(here[-1], abs=1e-3)
    assert 0.65 < states[10:, 5].min() < states[10:, 5].max() < 1.2


def test_the_laser_measures_from_its_mount_and_a_wall_stops_the_robot():
    settings = RoverSettings(task="rover-nimble", start="1,1,3.14159", mount="0.2,0.1,1.5708")
    task = settings.load_task()
    trip = Trip(task, settings.site(task), settings)
    assert trip.scan.ranges[[90, 180]] == pytest.approx([0.8, 0.9], abs=0.04)
    for _ in range(15):
        trip.step(np.array([2.0, 0.0]))
    assert trip.truth().outcome == "failure"
    assert 0.21 < trip.plant.pose[0] < 0.24
    assert trip.state[:3] == pytest.approx(trip.plant.pose, abs=0.05)


def test_the_shield_saves_a_follower_that_crashes_alone(tmp_path):
    params = tmp_path / "params.yaml"
    params.write_text("rover: {ros__parameters: {start: [7.7, 0.6, 1.57], goal: [6.2, 4.6]}}")
    summaries = {}
    for method, demo in (("alone", brief_demo), ("shield", partial(capture, "demo"))):
        options = ["--robot", "icy", "--method", method, "--params", params, "--json"]
        done = demo("rover", *options, "--out", tmp_path / method)
        assert done.returncode == 0, done.stderr
        summaries[method] = json.loads(done.stdout)
    assert summaries["alone"]["outcomes"] == ["failure"]
    assert summaries["shield"]["outcomes"] == ["success"] and summaries["shield"]["ros"]
    assert summaries["shield"]["share_changed"] > summaries["alone"]["share_changed"] == 0
    assert Image.open(tmp_path / "shield/animation.gif").n_frames > 20


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["rover", "--robot", "ice"], "--robot: 'ice' is not one of car, heavy, icy"),
        (["rover", "--method", "capture"], "--method: 'capture' is not one of planner"),
        (["rover", "--map", "hall.yaml"], "hall.yaml: cannot be read"),
        (["rover", "--drift", "delay"], "which are grip"),
        (["peg", "--robot", "icy"], "only for the rover"),
    ],
)
def test_bad_options_are_refused_before_any_work(command, arguments, complaint):
    with pytest.raises(InputError, match=complaint):
        command("demo", *arguments)


def test_the_launch_gives_each_node_the_robot_and_the_follower_the_site():
    plan = LaunchPlan.of_demo("rover")
    given = {name: default for name, (default, _) in plan.arguments.items()}
    assert [*plan.parameters(given, "")] == ["rover", "shield", "planner"]
    nodes = plan.parameters(given | {"robot": "icy", "method": "shield", "goal": "3,1"}, "")
    assert {node: own["task"] for node, own in nodes.items()} == dict.fromkeys(
        ["rover", "shield", "follower"], "rover-icy"
    )
    assert nodes["follower"]["goal"] == nodes["rover"]["goal"] == "3,1"
