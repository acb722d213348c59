"""The launch files under a real `ros2 launch`."""

import shutil

import pytest
from conftest import SMALL_MAZE

from capture_ros import msg, srv

pytest.importorskip("launch_ros", reason="upstream launch_ros is not installed")
pytestmark = pytest.mark.skipif(not shutil.which("ros2"), reason="there is no ros2 command")
HOVER = [0.0, 0.0, 1.0, *[0.0] * 9]


def launch(stack, name, label="launch", **arguments):
    words = [f"{key}:={value}" for key, value in arguments.items()]
    command = ["ros2", "launch", "capture_ros", f"{name}.launch.py"]
    stack.run(label, [*command, f"namespace:={stack.namespace}", *words])


def launch_to_success(stack, demo, **arguments):
    states = stack.watch(msg.State, "state")
    launch(stack, demo, lockstep=True, **arguments)
    stack.until(lambda: any(state.outcome == "success" for state in states))


def test_the_labyrinth(stack):
    launch_to_success(stack, "labyrinth", maze=SMALL_MAZE)
    assert stack.query([0.03, 0, 0.02, 0, 0, 0], [0, 0]).ok


def test_the_peg(new_stack, peg_params):
    stack = new_stack(None)
    regions = stack.watch(msg.PredictionRegion, "region")
    launch_to_success(stack, "peg", params_file=peg_params)
    stack.until(lambda: regions)
    assert "Calibrating" not in stack.output("launch")


def test_the_quadrotor_and_each_second_launch_in_its_namespace(new_stack):
    stack = new_stack(None)
    launch_to_success(stack, "quadrotor")
    for name in ("quadrotor", "labyrinth", "peg", "roa", "checker"):
        launch(stack, name, label=name)
        assert stack.processes[name].wait(60) == 1
        assert "choose another namespace" in stack.output(name)
        assert "process started" not in stack.output(name)
    assert stack.processes["launch"].poll() is None


def test_the_servers_share_a_namespace(stack):
    launch(stack, "regions", label="regions", task="labyrinth", maze=SMALL_MAZE)
    launch(stack, "roa", label="roa", task="quadrotor")
    launch(stack, "checker", label="checker", task="quadrotor")
    assert stack.query([0.03, 0, 0.02, 0, 0, 0], [0, 0]).ok
    assert stack.call(srv.QueryRoa, "roa_verifier/query", states=[0.0] * 12).labels == ["succ"]
    assert stack.call(srv.CheckTrajectory, "trajectory_checker/check", state=HOVER).ok


@pytest.mark.parametrize("respawn", [False, True])
def test_a_node_that_refuses_to_start_stops_the_whole_launch(new_stack, respawn):
    stack = new_stack(None)
    launch(stack, "quadrotor", alpha=7, use_respawn=respawn)
    assert stack.processes["launch"].wait(120) == 1
    assert "trajectory_checker refused to start" in stack.output("launch")
    assert not stack.leftovers("launch")


def test_a_misspelt_node_or_argument_is_reported(new_stack, tmp_path):
    (path := tmp_path / "params.yaml").write_text("navigater: {ros__parameters: {timeout: 1}}")
    stack = new_stack(None)
    launch(stack, "quadrotor", params_file=path, alhpa=0.1)
    assert stack.processes["launch"].wait(60) == 1
    assert "did you mean navigator?" in stack.output("launch")
    assert "did you mean alpha?" in stack.output("launch")


def test_a_server_with_no_task_says_so(new_stack):
    stack = new_stack(None)
    launch(stack, "regions")
    assert stack.processes["launch"].wait(60) == 1
    assert "task: is missing" in stack.output("launch")
