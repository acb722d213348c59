import re
import subprocess
import sys

import pytest
from conftest import TEST, blocks, follow

from capture_ros.robots.labyrinth.maze_file import Maze, read_maze
from capture_ros.runtime.settings import NODE_SETTINGS
from capture_ros.tasks import load_task
from capture_ros.tasks.task_file import TaskFile

DOCS = TEST.parent / "docs"


@pytest.mark.parametrize(
    ("page", "shown"),
    [
        ("regions.md", "[ True False]"),
        ("planner.md", "True"),
        ("world.md", "[0.5 0.5 1. ]"),
        ("monitoring.md", "alarms: 1"),
        ("roa.md", "['succ' 'fail']"),
        ("bands.md", "unsafe wall"),
        ("runtime.md", "near the goal: True"),
    ],
)
def test_python_examples_run(tmp_path, puck_files, page, shown):
    (tmp_path / "examples").symlink_to(TEST.parent / "examples")
    (tmp_path / "puck.npz").symlink_to(puck_files[1])
    command = [sys.executable, "-c", *blocks(page, "python")]
    assert shown in subprocess.check_output(command, text=True, cwd=tmp_path)


def test_the_tutorial(tutorial):
    coverage = re.search(r"Coverage 1 ahead: ([\d.]+)%", (tutorial / "printed.txt").read_text())
    assert float(coverage[1]) == pytest.approx(90, abs=2)
    command = [sys.executable, "-c", *blocks("driving.md", "python")]
    assert subprocess.check_output(command, text=True, cwd=tutorial) == "True 0.2\n"
    roa, bands, planner = (follow(block, tutorial) for block in blocks("tutorial.md", "sh")[3:])
    assert re.findall(r"(?m)^(succ|fail|unc),", roa) == ["succ", "fail", "unc"]
    assert re.findall(r"(?m)^(safe|unsafe|unknown),", bands) == ["safe", "unsafe", "unknown"]
    assert float(planner.splitlines()[-1].split()[0]) < 0.15


def test_the_task_of_the_first_plan_opens(tmp_path):
    (tmp_path / "examples").symlink_to(TEST.parent / "examples")
    (writing,) = re.findall(r"(?s)cat .*\nEND\n", blocks("costs.md", "sh")[0])
    follow(writing, tmp_path)
    terms = load_task(tmp_path / "steered.yaml").mission().problem.terms
    assert set(terms) == {"goal", "effort", "smoothness"}


def test_every_link_leads_somewhere():
    for page in [*TEST.parent.glob("*.md"), *DOCS.glob("*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page, file)
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else [""]
            assert anchor in {
                re.sub(r"[^\w-]", "", one.lower().replace(" ", "-")) for one in headings
            }, (page, anchor)


def test_every_parameter_and_key_is_described(tmp_path):
    for schema in NODE_SETTINGS.values():
        for name, field in schema.model_fields.items():
            row = rf"\| `{name}` \| [^|]+ \| [^|]+ \| {re.escape(field.description)} \|"
            assert re.search(row, (DOCS / "reference.md").read_text()), name
    assert all(f"`{key}" in (DOCS / "files.md").read_text() for key in TaskFile.model_fields)
    (path := tmp_path / "maze.yaml").write_text(blocks("files.md", "yaml")[1])
    assert read_maze(path).model_fields_set == set(Maze.model_fields)
