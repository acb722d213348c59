"""What the launch files need and decide. test_ros_launch.py runs them, where there is a `ros2`."""

import ast
import subprocess
import sys

import pytest
from conftest import SMALL_MAZE, TEST, capture

from capture_ros.errors import InputError
from capture_ros.nodes.launch_plan import LaunchPlan

SYSTEM_PYTHON = """
import sys

class OnlyWhatRos2Has:
    def find_spec(self, name, path, target=None):
        if name.partition(".")[0] not in {*sys.stdlib_module_names, "yaml", "capture_ros"}:
            raise ModuleNotFoundError(f"No module named '{name}'")

sys.meta_path.insert(0, OnlyWhatRos2Has())
"""
EVERY_PLAN = """
from capture_ros.nodes.claims import require_free
from capture_ros.nodes.launch_plan import LaunchPlan

for plan in [*map(LaunchPlan.of_demo, ["labyrinth", "peg", "quadrotor"])]:
    require_free("unused", plan.nodes)
    given = {name: default for name, (default, _) in plan.arguments.items()}
    print(*plan.parameters({**given, "params_file": sys.argv[1]}, "unused"))
"""


def imports(path):
    """The import statements anywhere in a file, but for those of `launch` and `launch_ros`."""
    for statement in ast.walk(ast.parse(path.read_text())):
        if isinstance(statement, ast.Import | ast.ImportFrom):
            module = getattr(statement, "module", None) or statement.names[0].name
            if module == "capture_ros.nodes.launching":
                yield from imports(TEST.parent / "capture_ros/nodes/launching.py")
            elif module.partition(".")[0] not in ("launch", "launch_ros"):
                yield ast.unparse(statement)


def parameters(plan, namespace="", **arguments):
    given = {name: default for name, (default, _) in plan.arguments.items()}
    return plan.parameters(given | arguments, namespace)


def params_file(folder, *sections):
    path = folder / "params.yaml"
    path.write_text("".join(f"{name}: {{ros__parameters: {{seed: 7}}}}\n" for name in sections))
    return str(path)


def test_launch_files_need_only_the_standard_library_and_pyyaml(tmp_path):
    lines = [line for path in TEST.parent.glob("launch/*.py") for line in imports(path)]
    assert any("launch_plan" in line for line in lines)
    program = "\n".join([SYSTEM_PYTHON, *lines, EVERY_PLAN])
    command = [sys.executable, "-c", program, params_file(tmp_path, "plant")]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines()[2] == "plant roa_verifier trajectory_checker navigator"


def test_arguments_reach_their_nodes_over_the_files(tmp_path):
    found = parameters(
        LaunchPlan.of_demo("quadrotor"),
        params_file=params_file(tmp_path, "navigator"),
        alpha="1e-1",
        lockstep="True",
    )
    assert found["trajectory_checker"] == {"task": "quadrotor", "alpha": 0.1}
    assert found["plant"]["lockstep"] is True and "seed" not in found["plant"]
    assert found["navigator"]["seed"] == 7


@pytest.mark.parametrize(("name", "text"), [("seed", "1.5"), ("alpha", "low"), ("adapt", "flase")])
def test_a_bad_argument_is_named(name, text):
    with pytest.raises(InputError, match=f"{name}:={text}: give"):
        parameters(LaunchPlan.of_demo("peg"), **{name: text})


def test_arguments_that_do_nothing_are_reported():
    misspelt, foreign = LaunchPlan.of_demo("peg").ignored(["alhpa", "maze", "seed", "robot_ip"])
    assert "did you mean alpha?" in misspelt and "peg.launch.py does not take" in foreign


@pytest.mark.parametrize(
    ("section", "meant"),
    [("planer", "planner"), ("/**/regions_server", "region_server"), ("/a/Plant", "plant")],
)
def test_a_misspelt_node_is_refused(tmp_path, section, meant):
    with pytest.raises(InputError, match=f"params.yaml: there is no node .*did you mean {meant}"):
        parameters(LaunchPlan.of_demo("labyrinth"), "a", params_file=params_file(tmp_path, section))


def test_sections_for_other_nodes_are_reported_and_left(tmp_path, caplog):
    others = ["bt_navigator", "planner", "plant_2", "checker", "/b/plant", "/navigator", "nav*"]
    path = params_file(tmp_path, *others, "/a/roa_verifier")
    found = parameters(LaunchPlan.of_demo("quadrotor"), "a", params_file=path)
    assert [node for node in found if "seed" in found[node]] == ["roa_verifier"]
    assert [message.split("'")[1] for message in caplog.messages] == others


def test_the_demo_reports_them_too(tmp_path):
    path = params_file(tmp_path, "/robot/plant", "planer")
    done = capture("demo", "labyrinth", "--maze", SMALL_MAZE, "--params", path, cwd=tmp_path)
    assert done.returncode == 2
    assert "ignored '/robot/plant'" in done.stderr and "'planer' is not one of" in done.stderr


def test_the_viewer_shares_the_nodes_task_and_a_watched_peg_is_slowed():
    rover = LaunchPlan.of_demo("rover")
    expected = {"task": "rover-icy", "frame": "map", "layout": "rover"}
    assert rover.viewer(parameters(rover, robot="icy")) == expected
    peg = LaunchPlan.of_demo("peg")
    assert parameters(peg, rviz="true")["plant"]["rate"] == 3
    assert "rate" not in parameters(peg)["plant"]
