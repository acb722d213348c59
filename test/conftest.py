import gc
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from explored import MARBLE_FIT, PEG_FIT, SMALL_MAZE

from benchmarks._steering import steer
from capture_ros.files.log_files import write_log
from capture_ros.files.logs import Log
from capture_ros.nodes import ros_is_available
from capture_ros.regions import fit_regions, save_regions
from capture_ros.sim import SimulatedRobot
from capture_ros.tasks import load_task

TEST = Path(__file__).parent
PUCK = TEST.parent / "examples/puck/task.yaml"
CART = TEST.parent / "examples/cart/task.yaml"
ROVER = TEST.parent / "examples/rover/task.yaml"
COSTLY = {
    "peg": {"peg_regions", "peg"},
    "marble": {"marble_regions", "labyrinth"},
    "tutorial": {"tutorial"},
}
# The groups that take over 15 s go first, so that no worker is left with one at the end. The shield
# shares few kernels with the next two, so on a first run the workers do not compile the same ones.
LONGEST = [
    "test_shield",
    "test_roa",
    "test_hunt",
    "marble",
    "tutorial",
    "peg",
    "test_black_box_commands",
    "test_driving",
    "test_ros_faults",
    "test_rover",
    "test_ros_sources",
    "test_ros_flight",
    "test_own_robot",
    "test_ros_restart",
    "test_damage",
    "test_ros_shield",
    "test_certify",
    "test_verdicts",
    "test_regions",
    "test_labels",
    "test_distil",
    "test_caches",
    "test_reports",
    "test_constants",
    "test_mjcf",
]

collect_ignore_glob = [] if ros_is_available() else ["test_ros_*.py"]


def group_of(item):
    """Tests that share a costly fixture go to one worker, and so does the rest of each file."""
    needs = set(item.fixturenames)
    if hasattr(item, "callspec"):
        needs.add(item.callspec.params.get("demo"))
    for name, users in COSTLY.items():
        if needs & users:
            return name
    return item.path.stem


def pytest_configure(config):
    """Otherwise xdist would deal out the groups by their numbers of tests."""
    config.option.loadscopereorder = False


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    ranks = {name: rank for rank, name in enumerate(LONGEST)}
    items.sort(key=lambda item: ranks.get(group_of(item), len(ranks)))
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group_of(item)))


def pytest_collection_finish():
    """As the command does, spare the collector from walking all that was imported."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """A cache, a state folder and a ROS domain of the tests' own, on loopback."""
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))
    os.environ["ROS_LOG_DIR"] = str(tmp_path_factory.mktemp("ros_log"))
    os.environ["ROS_DOMAIN_ID"] = str(20 + os.getpid() % 80)
    os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"
    os.environ.setdefault("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")


def explore(task, episodes, seed):
    plant, rng = task.plant(), np.random.default_rng(seed)
    return Log.from_episodes(plant.explore(rng) for _ in range(episodes))


def steer_puck(planner, task, rng, steps, start):
    """The puck's true states from a `start`, and the plans."""
    robot = SimulatedRobot(task)
    drop = robot.plant.reset

    def place(rng):
        drop(rng)
        robot.plant.state = np.array(start, float)
        return robot.plant.state

    robot.plant.reset = place
    robot.reset(rng=rng)
    _, states, plans = steer(planner, robot, rng, lambda states: len(states) > steps)
    return np.array(states), plans


def capture(*arguments, cwd=None, entry=("-m", "capture_ros")):
    command = [sys.executable, *entry, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, timeout=400)


def brief_demo(*arguments, cwd=None):
    """A whole demo, whose animation has few frames. For tests that do not open that."""
    program = (
        "from capture_ros.cli.main import main; from capture_ros.demo import output;"
        "output._MOST_FRAMES = 12; main()"
    )
    return capture("demo", *arguments, cwd=cwd, entry=("-c", program))


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    """Runs the command in this process and in `tmp_path`, which is quick, and gives its stdout."""
    from capture_ros.cli.main import app

    def run(*arguments):
        capsys.readouterr()
        app([*map(str, arguments)], standalone_mode=False)
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    return run


@pytest.fixture
def hasty_learning(monkeypatch):
    """A tenth of a learned model's training, for tests that do not depend on its accuracy."""
    monkeypatch.setattr("capture_ros.regions.learning.dynamics_fitting._ITERATIONS", 40)
    monkeypatch.setattr("capture_ros.regions.learning.spread._ITERATIONS", 80)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def puck():
    return load_task(PUCK)


@pytest.fixture(scope="session")
def puck_log(puck):
    return explore(puck, 2500, seed=1)


@pytest.fixture(scope="session")
def puck_regions(puck, puck_log):
    return fit_regions(puck.system, puck_log, np.random.default_rng(0), steps=3)


@pytest.fixture(scope="session")
def puck_files(tmp_path_factory, puck, puck_regions):
    """A held-out log, and a fitted file."""
    folder = tmp_path_factory.mktemp("puck")
    write_log(folder / "log.csv", explore(puck, 200, seed=2), puck.spec)
    save_regions(folder / "puck.npz", puck_regions)
    return folder / "log.csv", folder / "puck.npz"


@pytest.fixture(scope="session")
def labyrinth():
    return load_task("labyrinth", SMALL_MAZE)


@pytest.fixture(scope="session")
def marble_regions(isolated, labyrinth):
    """Calibrated as on first use, so demos and nodes in the small maze find it in the cache."""
    from capture_ros.tasks.first_use import cache_folder, calibrated

    cache_folder(labyrinth).mkdir(parents=True, exist_ok=True)
    write_log(cache_folder(labyrinth) / "log.csv", MARBLE_FIT.read(), labyrinth.spec)
    return calibrated(labyrinth, "capture")


@pytest.fixture
def new_stack(tmp_path):
    """Makes stacks of node processes, each in a namespace of its own."""
    import rclpy
    from ros_stack import Stack

    with ExitStack() as cleanup:
        rclpy.init(args=[])
        cleanup.callback(rclpy.try_shutdown)
        yield lambda *demo: cleanup.enter_context(closing(Stack(tmp_path, *demo)))


@pytest.fixture
def stack(new_stack, marble_regions):
    return new_stack()


@pytest.fixture(scope="session")
def peg_regions():
    """From a quarter of the demo's log, and tuned on little of that, to keep the tests short."""
    task = load_task("peg")
    with mock.patch("capture_ros.regions.tuning._MAX_WINDOWS", 600):
        return fit_regions(task.system, PEG_FIT.read(), np.random.default_rng(0))


@pytest.fixture(scope="session")
def peg_params(tmp_path_factory, peg_regions):
    folder = tmp_path_factory.mktemp("peg")
    save_regions(folder / "peg.npz", peg_regions)
    (folder / "params.yaml").write_text(
        f"region_server: {{ros__parameters: {{fitted: {folder / 'peg.npz'}}}}}"
    )
    return folder / "params.yaml"


def edited_task(folder, original, *edits):
    """A copy of a task's folder, with (file, old, new) replaced."""
    shutil.copytree(original.parent, folder, dirs_exist_ok=True)
    for name, old, new in edits:
        assert old in (folder / name).read_text()
        (folder / name).write_text((folder / name).read_text().replace(old, new))
    return load_task(folder / original.name)


def write_runs(path, paths, **columns):
    """Trajectories of the cart as a log, with a value of each further column for each."""
    frames = [
        pd.DataFrame(rows, columns=["x", "v"]).assign(
            **{"episode": index, **{name: values[index] for name, values in columns.items()}}
        )
        for index, rows in enumerate(paths)
    ]
    pd.concat(frames).to_csv(path, index=False)
    return path


@pytest.fixture(scope="session")
def cart():
    return load_task(CART).black_box


def blocks(page, language):
    """The code blocks of a page of the manual."""
    text = (TEST.parent / "docs" / page).read_text()
    return re.findall(f"```{language}\n(.*?)```", text, re.DOTALL)


@pytest.fixture(scope="session")
def tutorial(isolated, tmp_path_factory):
    """The folder in which the tutorial's first part was followed."""
    folder = tmp_path_factory.mktemp("tutorial")
    (folder / "examples").symlink_to(TEST.parent / "examples")
    follow(blocks("tutorial.md", "sh")[0], folder)
    return folder


def follow(commands, folder):
    """Run lines of the manual as a user would, and return what they print."""
    own = f'python() {{ {sys.executable} "$@"; }}; capture() {{ python -m capture_ros "$@"; }}'
    done = subprocess.run(
        ["bash", "-ec", f"{own}\n{commands}"], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    (folder / "printed.txt").write_text(done.stdout)
    return done.stdout
