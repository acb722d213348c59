"""No command loses a file, a part of its output, or track of its workers."""

import csv
import io
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from conftest import CART, PUCK, SMALL_MAZE, edited_task
from fuzzing import STORED, task
from matplotlib.figure import Figure

from capture_ros.bands import load_bands, save_bands
from capture_ros.cli.outputs import require_demo_folder, require_plottable
from capture_ros.errors import InputError
from capture_ros.files.log_files import read_logs, write_log
from capture_ros.regions import save_regions
from capture_ros.roa import load_verifier, save_verifier
from capture_ros.tasks import load_task
from capture_ros.viz.figures import save_figure

LOOP = STORED / "closed_loop"
CAPTURE = [sys.executable, "-m", "capture_ros"]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def workspace(tmp_path, puck_files):
    """A user's folder, with a file of each sort in it."""
    shutil.copytree(PUCK.parent, tmp_path, dirs_exist_ok=True)
    for name in ("log.csv", "other.csv"):
        shutil.copy(puck_files[0], tmp_path / name)
    for source in (STORED / "log.mcap", LOOP / "roa.npz", SMALL_MAZE):
        shutil.copy(source, tmp_path)
    (tmp_path / "real.csv").write_text("episode,t,x,y,vx,vy,fx,fy\nmonday,1.7e9,1,1,0,0,0,0\n")
    (tmp_path / "wider.csv").write_text("episode,t,x,y,vx,vy,fx,fy,volts\n0,0.0,1,1,0,0,0,0,12\n")
    runs = "episode,role,x,v\n" + "training-a1-0,training,0.5,0\n" * 2
    (tmp_path / "runs.csv").write_text(runs)
    (tmp_path / "notes.csv").write_text("episode,role,x,v,note\ntraining-a1-0,training,0,0,fell\n")
    (tmp_path / "link.png").symlink_to("other.csv")
    (tmp_path / "loop.npz").symlink_to("loop.npz")
    os.link(tmp_path / "log.csv", tmp_path / "hard.npz")
    return tmp_path


@pytest.mark.parametrize(
    "line",
    [
        "regions fit task.yaml --out other.csv log.csv",
        "regions fit task.yaml log.csv --out puck.py",
        "regions fit task.yaml log.csv --out hard.npz",
        "regions fit task.yaml log.csv --out loop.npz",
        "regions fit task.yaml log.csv --out roa.npz",
        "regions fit task.yaml log.csv --out new.npz --plot link.png",
        "roa fit CART --out log.mcap",
        "roa plot pendulum shipped --out link.png",
        "roa suggest CART --out runs.csv",
        "roa suggest CART --out notes.csv",
        "roa suggest CART --out log.csv",
        "bands fit CART --out roa.npz",
        "collect task.yaml --out real.csv",
        "collect task.yaml --out wider.csv",
        "collect task.yaml --out small_maze.yaml",
        "demo quadrotor --no-ros --out .",
    ],
)
def test_no_command_replaces_a_file_of_another_kind(command, workspace, line):
    before = contents(workspace)
    with pytest.raises(InputError, match="is kept|uses that file|not a plain file"):
        command(*(CART if word == "CART" else word for word in line.split()))
    assert contents(workspace) == before


def test_the_library_replaces_only_its_own_kind_even_if_damaged(workspace, puck_regions):
    box = task("closed_loop").black_box
    verifier, bands = load_verifier(LOOP / "roa.npz", box), load_bands(LOOP / "spectral.npz", box)
    savers = {
        "regions": lambda path: save_regions(path, puck_regions),
        "roa": lambda path: save_verifier(path, verifier),
        "bands": lambda path: save_bands(path, bands),
    }
    for name, save in savers.items():
        (workspace / name).touch()
        save(workspace / name)
        whole = (workspace / name).read_bytes()
        (workspace / name).write_bytes(whole[: len(whole) // 2])
        save(workspace / name)
        assert (workspace / name).read_bytes() == whole
    before = contents(workspace)
    for name, save in savers.items():
        for other in {"log.csv", "puck.py", *savers} - {name}:
            with pytest.raises(InputError, match=f"{other}: exists and is not a fitted file"):
                save(workspace / other)
    assert contents(workspace) == before


@pytest.mark.parametrize(
    ("arguments", "out"),
    [
        (("collect", PUCK, "--steps", 50), "log.csv"),
        (("collect", PUCK, "--steps", 50), "log.parquet"),
        (("roa", "suggest", CART), "starts.csv"),
    ],
)
def test_a_command_replaces_its_own_output(command, tmp_path, arguments, out):
    command(*arguments, "--out", out)
    first = (tmp_path / out).read_bytes()
    command(*arguments, "--out", out, "--seed", 1)
    assert (tmp_path / out).read_bytes() != first


@pytest.mark.parametrize("name", ["a.png", "a.pdf", "a.svg"])
def test_a_figure_replaces_an_earlier_one(tmp_path, name):
    sizes = set()
    for inches in (1, 20):
        require_plottable(tmp_path / name, [])
        save_figure(tmp_path / name, Figure(figsize=(inches, 1)))
        sizes.add((tmp_path / name).stat().st_size)
    assert len(sizes) == 2


def test_a_demo_may_use_an_earlier_demos_folder(workspace):
    with pytest.raises(InputError, match="log.csv: exists and is not an earlier demo's"):
        require_demo_folder(workspace, bag=True)
    (workspace / "summary.json").write_text('{\n  "demo": "peg"\n}')
    require_demo_folder(workspace, bag=True)
    shutil.copy(workspace / "real.csv", workspace / "log.csv")
    with pytest.raises(InputError, match="log.csv: exists and is not a simulated log"):
        require_demo_folder(workspace, bag=True)


@pytest.mark.parametrize(
    ("arguments", "unbuffered"),
    [(["--version"], ""), (["--help"], "1"), (["roa", "suggest", str(CART)], "1")],
)
def test_stdout_that_is_cut_short_is_an_error(tmp_path, arguments, unbuffered):
    # The kernel lets ten bytes through, as a disk that fills up does.
    code = """
import resource
from capture_ros.cli.main import main
resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))
main()
"""
    environment = {**os.environ, "PYTHONUNBUFFERED": unbuffered, "PYTHONDONTWRITEBYTECODE": "1"}
    with (tmp_path / "out").open("w") as out:
        done = subprocess.run(
            [sys.executable, "-c", code, *arguments], stdout=out, stderr=-1, env=environment
        )
    assert (done.returncode, done.stderr.count(b"\n")) == (2, 1), done.stderr
    assert b"stdout cannot be written" in done.stderr


def test_a_reader_that_leaves_early_ends_the_command_quietly():
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*CAPTURE, "--version"], stdout=writing, stderr=-1)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


def test_workers_end_when_the_command_is_killed(tmp_path):
    (tmp_path / "stuck.py").write_text(
        "import sys, time\n"
        "from puck import Table\n"
        "class Stuck(Table):\n"
        "    def explore(self, rng):\n"
        "        print('exploring', file=sys.stderr, flush=True)\n"
        "        time.sleep(90)\n"
        "        print('still here', file=sys.stderr, flush=True)\n"
    )
    stuck = edited_task(tmp_path, PUCK, ("task.yaml", "puck.py:Table", "stuck.py:Stuck"))
    process = subprocess.Popen(
        [*CAPTURE, "collect", stuck.path, "--out", tmp_path / "log.csv"], stderr=-1, text=True
    )
    assert any("exploring" in line for line in process.stderr)
    process.kill()
    # Every worker holds this pipe open for as long as it lives.
    assert "still here" not in process.communicate(timeout=60)[1]


def formulas(text):
    """The cells that a spreadsheet would run."""
    cells = pd.Series([cell for row in csv.reader(io.StringIO(text)) for cell in row])
    return [*cells[cells.str.match(r"\s*[-+=@]") & pd.to_numeric(cells, errors="coerce").isna()]]


def test_a_name_like_a_formula_is_written_as_text_and_read_back(
    command, tmp_path, puck_files, puck, hasty_learning
):
    Path("task.yaml").write_text(
        "state: ['=x', '+y', '-vx', '@vy']\naction: [fx, fy]\nperiod: 0.05\n"
        "configuration: ['=x', '+y']\n"
        "starts: {'=x': [0, 1], '+y': [0, 1], '-vx': [-1, 1], '@vy': [-1, 1]}\n"
    )
    spec, log = load_task("task.yaml").spec, read_logs([puck_files[0]], puck.spec)
    write_log(Path("log.csv"), log.from_episodes([(log.states[:90], log.actions[:89])]), spec)
    assert read_logs([Path("log.csv")], spec).states == pytest.approx(log.states[:90])
    command("regions", "fit", "task.yaml", "log.csv", "--out", "fit.npz")
    for _ in range(2):
        command("roa", "suggest", "task.yaml", "--out", "starts.csv")
    answers = command("regions", "query", "task.yaml", "fit.npz", "log.csv")
    assert answers.startswith("'=x_lower,")
    for text in (answers, Path("log.csv").read_text(), Path("starts.csv").read_text()):
        assert formulas(text) == []


def test_an_obstacles_name_is_text_in_a_verdict(command, tmp_path):
    wall = "position: [x]\nobstacles: [{name: '=1+1', box: [-0.1, 0.1]}]\n"
    edited_task(tmp_path, LOOP / "task.yaml", ("task.yaml", "limits:", f"{wall}limits:"))
    Path("in.csv").write_text("x,v\n0,0\n")
    verdicts = command("bands", "check", "task.yaml", "spectral.npz", "in.csv")
    assert verdicts.splitlines()[1] == "unsafe,0.0,'=1+1"
