"""The programs, commands and names in the manual of release 0.1.0 still work.

Its pages, examples and interfaces are read from an archive, which no edit of the code can reach.
"""

import argparse
import pkgutil
import re
import runpy
import shlex
import shutil
import sys
import zipfile
from unittest import mock

import numpy as np
import pytest
import typer
import yaml
from conftest import TEST, blocks, follow

from capture_ros.cli.main import app
from capture_ros.nodes import ros_is_available
from capture_ros.runtime.settings import NODE_SETTINGS
from capture_ros.tasks import load_task

ROOT = TEST.parent
with zipfile.ZipFile(TEST / "data/released/manual.zip") as archive:
    FILES = {
        entry.filename: archive.read(entry).decode()
        for entry in archive.infolist()
        if not entry.is_dir()
    }
MANUAL = "\n".join(text for name, text in FILES.items() if name.endswith(".md"))


def released_blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", FILES[f"docs/{page}"], re.DOTALL)


def is_unchanged(name):
    """Whether today's example is the release's. A task file's comments do not count."""
    read = yaml.safe_load if name.endswith(".yaml") else str
    return (ROOT / name).is_file() and read((ROOT / name).read_text()) == read(FILES[name])


def unless_it_runs_today(page, language, index, *values):
    """A block, which is skipped while today's manual has it and its examples word for word."""
    block = released_blocks(page, language)[index]
    folders = tuple(re.findall(r"examples/\w+/", block))
    same_examples = all(is_unchanged(name) for name in FILES if name.startswith(folders))
    same_block = (ROOT / "docs" / page).exists() and block in blocks(page, language)
    skip = pytest.mark.skipif(same_block and same_examples, reason="test_docs.py runs it")
    return pytest.param(block, *values, marks=skip, id=f"{page}-{index}")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, which holds the release's examples."""
    for name, text in FILES.items():
        if name.startswith("examples/"):
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("block", "shown"),
    [
        unless_it_runs_today("regions.md", "python", 0, "[ True False]"),
        unless_it_runs_today("planner.md", "python", 0, "True"),
        unless_it_runs_today("monitoring.md", "python", 0, "alarms: 1"),
        unless_it_runs_today("roa.md", "python", 0, "['succ' 'fail']"),
        unless_it_runs_today("bands.md", "python", 0, "unsafe wall"),
    ],
)
def test_a_program_runs(folder, puck_files, capsys, block, shown):
    (folder / "puck.npz").symlink_to(puck_files[1])
    exec(block, {})
    assert shown in capsys.readouterr().out


def without_finished_fits(block, tutorial, folder):
    """Fits are slow. Where today's tutorial made the same one, its file is copied instead."""
    today = "".join(blocks("tutorial.md", "sh")).splitlines()
    lines = []
    for line in block.splitlines():
        fit = re.match(r"capture \w+ fit (\S+) .*--out (\S+)", line)
        if fit and line in today and is_unchanged(fit[1]) and (tutorial / fit[2]).exists():
            shutil.copy(tutorial / fit[2], folder)
        else:
            lines.append(line)
    return "\n".join(lines)


@pytest.mark.parametrize(
    ("block", "shown"),
    [
        unless_it_runs_today("tutorial.md", "sh", 0, r"Coverage 1 ahead: (88|89|90|91)\.\d%"),
        unless_it_runs_today("tutorial.md", "sh", 3, r"\nsucc,.*\nfail,.*\nunc,"),
        unless_it_runs_today("tutorial.md", "sh", 4, r"\nsafe,.*\nunsafe,.*\nunknown,"),
        unless_it_runs_today("tutorial.md", "sh", 5, r"\b0\.(0\d|1[0-4]) m from the goal"),
    ],
)
def test_a_part_of_the_tutorial_runs(folder, tutorial, block, shown):
    (starts,) = re.findall(r"printf .*", FILES["docs/tutorial.md"])  # which two parts read
    commands = without_finished_fits(block, tutorial, folder)
    assert re.search(shown, follow(f"{starts}\n{commands}", folder))


def test_the_commands_that_try_regions_run(folder, command):
    printed = []
    for line in released_blocks("regions.md", "sh")[0].splitlines():
        printed.append(command(*line.removesuffix(" > boxes.csv").split()[1:]))
    *_, checked, boxes = printed
    assert float(re.search(r"ahead: ([\d.]+)%", checked)[1]) == pytest.approx(90, abs=2)
    assert (folder / "puck.png").stat().st_size > 10_000
    assert boxes.startswith("x_lower,x_upper,y_lower,y_upper\n")
    assert boxes.count("\n") == (folder / "check.csv").read_text().count("\n")


def test_the_task_and_maze_files_open(folder):
    task, maze = released_blocks("files.md", "yaml")
    (folder / "examples/puck/shown.yaml").write_text(task + "regions: {compact: false}")
    (folder / "maze.yaml").write_text(maze)
    assert load_task("examples/puck/shown.yaml").system.space.kinds[0] == "free"
    assert load_task("labyrinth", "maze.yaml").mission().remaining(np.zeros(6) + 0.02) > 0


@pytest.mark.parametrize(
    "name",
    [
        "bands:BandMonitor.begin",
        "bands:BandMonitor.observe",
        "bands:fit_bands",
        "bands:save_bands",
        "planning:Rollouts",
        "regions:ParticleModel",
        "regions:Space.clip",
        "regions:Space.shapes",
        "roa:fit_verifier",
        "roa:save_verifier",
        "tasks:Mission",
        "tasks:Plant",
        "tasks.view:View",
        pytest.param(
            "nodes.convert:region",
            marks=pytest.mark.skipif(not ros_is_available(), reason="there is no ROS 2"),
        ),
    ],
)
def test_a_name_is_where_it_was(name):
    assert callable(pkgutil.resolve_name(f"capture_ros.{name}"))


OWN_PARTS = """
import numpy as np
from capture_ros.planning import Controls, Problem
from capture_ros.regions import Space, one_at_a_time
from capture_ros.tasks import Mission
from capture_ros.tasks.view import View


@one_at_a_time
def step(state, action, rng):
    return state + 0.05 * np.append(state[2:], action + rng.normal(0, 1, 2))


class Anywhere(Space):
    kinds = ("free",)

    def locate(self, points):
        return np.zeros(len(points), int), points


class Home(Mission):
    def __init__(self, task, goal):
        self.goal = np.zeros(2) if goal is None else goal
        self.problem = Problem(Controls([-2, -2], [2, 2]), {"distance": self.distance})

    def distance(self, rollouts):
        return np.linalg.norm(rollouts.forecast.path[-1, :2] - self.goal[:, None], axis=0)

    def remaining(self, state):
        return float(np.linalg.norm(state[:2] - self.goal))

    def arrived(self, state):
        return self.remaining(state) < 0.01


class Plain(View):
    def __init__(self, task):
        super().__init__(task)
        self.period = task.spec.period
"""
OWN_TASK = """
state: [x, y, vx, vy]
action: [fx, fy]
period: 0.05
configuration: [x, y]
model: parts.py:step
space: parts.py:Anywhere
mission: parts.py:Home
view: parts.py:Plain
"""


def test_the_library_fits_a_task_of_ones_own_parts_as_the_prose_says(folder, puck_files, rng):
    from capture_ros.files.log_files import read_logs
    from capture_ros.planning.methods import METHODS
    from capture_ros.regions import check_coverage, fit_regions, load_regions, save_regions

    (folder / "parts.py").write_text(OWN_PARTS)
    (folder / "task.yaml").write_text(OWN_TASK)
    task = load_task("task.yaml")
    assert task.mission().arrived(np.zeros(4))
    assert task.view().period == 0.05

    assert {"capture", "one-step", "global", "uncalibrated", "margin"} <= METHODS.keys()
    method = METHODS["one-step"]
    log = read_logs([puck_files[0]], task.spec)
    fitted = fit_regions(task.system, log, rng, steps=method.steps, grouping=method.grouping)
    save_regions("fitted.npz", fitted)
    predictor = load_regions("fitted.npz", task.system)
    assert check_coverage(predictor, log, rng).overall.share == pytest.approx(0.9, abs=0.03)

    batch = predictor.predict([[0.5, 0.3, 0, 0]] * 2, [[0, 0]] * 2, rng)
    near_and_far = np.array([[[0.5, 0.9], [0.3, 0.3]]])
    assert batch.contains(near_and_far)[0].tolist() == [[True, False]]
    assert (batch.p_values(near_and_far) > 0.1).tolist() == [[True, False]]


def test_a_band_monitor_is_used_as_the_prose_says():
    from capture_ros.bands import BandMonitor, load_bands

    task = load_task("lqr_quadrotor")
    bands = BandMonitor(load_bands(task.fitted("bands", "shipped"), task.black_box))
    hover = np.zeros(12)
    bands.begin(hover)
    bands.observe([0, 0, 0], hover)
    bands.observe([0, 0, 0], hover, follows=False)
    assert bands.monitor.alarms == 0
    assert bands.checker.check(hover).verdict.value == "safe"


def command_lines(start):
    """What follows `start` in a line of a block or in a code span, as words."""
    lines = re.findall(rf"(?m)(?:^|`){start} ([^`#>\n]+)", MANUAL)
    return [shlex.split(line) for line in dict.fromkeys(lines)]


def filled_in(words):
    """A synopsis with every optional part, and a value for each placeholder that has a type."""
    values = {"N": "1", "H": "1", "A": "0.1", "X": "1", "LEVEL": "easy", "SEED": "1"}
    bare = [word.strip("[]") for word in words]
    return [values.get(word, word) for word in bare]


def assert_parses(words):
    """Every word is taken by the command, which is not run."""
    command = typer.main.get_command(app)
    while hasattr(command, "commands"):
        command = command.commands[words[0]]
        words = words[1:]
    assert command.make_context("capture", list(words)).args == []


def test_every_command_line_parses():
    lines = command_lines(r"(?:capture|\./run)(?= demo| collect| regions| roa| bands)")
    whole = [words for words in lines if words not in (["demo"], ["regions", "check"])]
    assert len(whole) == 38
    for words in whole:
        assert_parses(filled_in(words))


# The options that the manual gives in tables and in prose.
OPTIONS = {
    "demo labyrinth": "--maze hard --method global --episodes 0 --seed 1 --real-time --no-ros "
    "--drift delay --params FILE --out DIR --bag --json",
    "collect TASK --out LOG": "--seed 1 --maze hard --cluster ADDRESS",
    "regions fit TASK LOG --out FITTED": "--seed 1 --maze hard --plot FILE",
    "regions check TASK FITTED LOG": "--seed 1 --maze hard --plot FILE",
    "regions query TASK FITTED TABLE": "--seed 1 --maze hard",
    "roa fit TASK --out FITTED": "--budget 9 --calibration 9 --alpha 0.1 --false-succ 0.05 "
    "--confidence 0.95 --uniform --no-lookahead --effort 0.5 --batch 9 --plot FILE --seed 1 "
    "--cluster ADDRESS",
    "bands fit TASK --out FITTED": "--alpha 0.05 --budget 10000 --calibration 9 --form published "
    "--effort 0.5 --plot FILE --seed 1 --cluster ADDRESS",
}


@pytest.mark.parametrize("line", OPTIONS)
def test_every_option_parses(line):
    assert_parses(f"{line} {OPTIONS[line]}".split())


class ParsedError(Exception):
    """Stops a benchmark once it has read its command line."""


BENCHMARKS = [
    *(words for words in command_lines(r"\./run bench") if words != ["mazes"]),
    ["labyrinth", "--json", "--parts", "defaults", "methods", "tune", "conditions"],
]


@pytest.mark.parametrize("words", BENCHMARKS, ids=" ".join)
def test_a_benchmarks_command_line_parses(monkeypatch, words):
    def parse_and_stop(parser):
        raise ParsedError(parser.parse_known_args(filled_in(words[1:]))[1])

    monkeypatch.setattr(argparse.ArgumentParser, "parse_args", parse_and_stop)
    monkeypatch.setitem(sys.modules, "pytorch_mppi", mock.Mock())  # a peer, seldom installed
    with pytest.raises(ParsedError) as stopped:
        runpy.run_module(f"benchmarks.{words[0]}", run_name="__main__")
    assert stopped.value.args == ([],), "these words were not understood"


EVERY_LAUNCH = "namespace log_level use_respawn use_sim_time params_file rviz seed"
PLANNING = "method episodes lockstep fitted alpha adapt autostart"
LAUNCH_ARGUMENTS = {
    "labyrinth": f"{PLANNING} maze drift",
    "peg": PLANNING,
    "quadrotor": "method episodes lockstep alpha adapt axes at",
    "regions": "task maze method fitted alpha adapt",
    "roa": "task maze fitted axes at",
    "checker": "task maze fitted alpha adapt",
}


@pytest.mark.parametrize("name", LAUNCH_ARGUMENTS)
def test_a_launch_file_declares_its_arguments(name):
    """ROS 2's own `launch` may be absent, so a mock takes the declarations."""
    launch = mock.MagicMock()
    parts = ("", ".actions", ".event_handlers", ".logging", ".parameter_descriptions", ".utilities")
    mocks = {package + part: launch for package in ("launch", "launch_ros") for part in parts}
    with mock.patch.dict(sys.modules, mocks):
        runpy.run_path(ROOT / f"launch/{name}.launch.py")["generate_launch_description"]()
    declared = {call.args[0] for call in launch.DeclareLaunchArgument.call_args_list}
    assert declared >= {*EVERY_LAUNCH.split(), *LAUNCH_ARGUMENTS[name].split()}


def table(reference, heading):
    """The rows under a heading, as cells."""
    section = reference.split(f"## {heading}\n")[1].split("\n## ")[0]
    return [row.split(" | ") for row in re.findall(r"(?m)^\| (`.*) \|$", section)]


def names(cell):
    return re.findall(r"`([^`]+)`", cell)


def ends(reference):
    """Each topic and service with its type, and with each node that publishes or subscribes."""
    found = {(row[0], row[1]) for row in table(reference, "Services and actions")}
    for topic, form, sources, sinks, _ in table(reference, "Topics"):
        found |= {(topic, form, "from", node) for node in names(sources)}
        found |= {(topic, form, "to", node) for node in names(sinks)}
    return found


def test_every_topic_and_service_remains():
    """test_ros_reference.py holds today's reference to the nodes."""
    released = ends(FILES["docs/reference.md"])
    assert len(released) == 49
    assert released - ends((ROOT / "docs/reference.md").read_text()) == set()


def test_every_parameter_remains_with_its_default():
    reference = FILES["docs/reference.md"]
    every_node = [names(row[0])[0] for row in table(reference, "Nodes")]
    for cell, nodes, default, _ in table(reference, "Parameters"):
        (name,) = names(cell)
        for node in names(nodes) or every_node:
            value = NODE_SETTINGS[node].model_fields[name].get_default(call_default_factory=True)
            if default == "none":
                assert not value, (node, name)
            elif name == "frame":  # now the input's, and as before where that names none
                assert (value, yaml.safe_load(default)) == ("", "map")
            elif name == "temperature":  # now automatic; the changelog has the upgrade step
                assert (value, yaml.safe_load(default)) == (0, 1)
            elif name != "task":  # every demo and launch line names its task
                assert value == yaml.safe_load(default), (node, name)


def fields(definition):
    """The fields and constants of a message, service or action, each with the part it is in."""
    parts = re.sub(r"#.*", "", definition).split("---")
    return {
        (index, *line.split())
        for index, part in enumerate(parts)
        for line in part.splitlines()
        if line.strip()
    }


@pytest.mark.parametrize("name", [name for name in FILES if re.match("(msg|srv|action)/", name)])
def test_an_interface_keeps_its_fields(name):
    assert fields(FILES[name]) - fields((ROOT / name).read_text()) == set()
