import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from conftest import CART, brief_demo, capture, edited_task
from PIL import Image

from capture_ros.bands import load_bands
from capture_ros.errors import InputError
from capture_ros.files.archive import pack, unpack
from capture_ros.nodes import ros_is_available
from capture_ros.roa import load_verifier
from capture_ros.tasks import load_task


@pytest.fixture
def table(command):
    return lambda *arguments: pd.read_csv(io.StringIO(command(*arguments)))


def test_roa_fit_query_suggest_plot(tmp_path, command, table):
    fit = ("fit", CART, "--out", "roa.npz", "--budget", 200, "--calibration", 400, "--effort", 0.2)
    printed = command("roa", *fit, "--no-lookahead", "--plot", "a.png")
    assert "Ran 600 rollouts; 400 calibrate" in printed
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.png", "roa.npz"]
    (tmp_path / "in.csv").write_text("V;X\n0;0\n1,9;0,9\n5;0\n")
    answer = table("roa", "query", CART, "roa.npz", "in.csv")
    assert answer.label.tolist() == ["succ", "fail", "unc"]
    assert list(answer)[:4] == ["label", "p_succ", "p_fail", "p_invalid"]
    starts = table("roa", "suggest", CART, "roa.npz", "--count", 7)
    assert starts.role.value_counts().to_dict() == {"calibration": 20, "training": 7}
    assert Image.open(tmp_path / "a.png").width > 500


def test_suggest_gives_new_starts_unless_it_has_a_seed(table):
    def in_a_new_process(*arguments):
        return pd.read_csv(io.StringIO(capture(*arguments).stdout))

    suggest = ("roa", "suggest", CART)
    first = in_a_new_process(*suggest)
    second = in_a_new_process(*suggest)
    assert not {*first.x} & {*second.x} and not {*first.episode} & {*second.episode}
    assert table(*suggest, "--seed", 0).equals(in_a_new_process(*suggest, "--seed", 0))


def test_an_interrupted_bands_fit_resumes(tmp_path):
    counted = (
        "    states = [starts]\n",
        "    with open('runs.txt', 'a') as runs:\n"
        "        if runs.tell() == 225:\n"
        "            runs.write('.'), runs.flush(), __import__('os')._exit(9)\n"
        "        runs.write('x' * len(starts))\n"
        "    states = [starts]\n",
    )
    edited_task(tmp_path, CART, ("cart.py", *counted))
    fit = ("bands", "fit", "task.yaml", "--budget", 400, "--effort", 0.01, "--out")
    assert capture(*fit, "a.npz", cwd=tmp_path).returncode
    assert "Resuming" in capture(*fit, "a.npz", cwd=tmp_path).stderr
    assert (tmp_path / "runs.txt").read_text().count("x") == 600 + 3, "three are replayed"
    assert not (tmp_path / "a.npz.rollouts").exists()
    capture(*fit, "b.npz", cwd=tmp_path)
    assert (tmp_path / "a.npz").read_bytes() == (tmp_path / "b.npz").read_bytes()


def test_every_query_is_relative_to_its_setpoint(tmp_path, table):
    (tmp_path / "in.csv").write_text(
        "x,y,z,vx,vy,vz,roll,pitch,yaw,p,q,r,goal_x,goal_y,goal_z\n31,0,2,0,0,0,0,0,0,0,0,0,30,0,2\n"
    )
    asked = ("quadrotor", "shipped", "in.csv")
    assert table("roa", "query", *asked).label.tolist() == ["succ"]
    means = table("bands", "query", *asked).x_mean
    assert means.iloc[[0, -1]].tolist() == pytest.approx([31, 30], abs=0.05)


def test_bands_fit_query_check(tmp_path, command, table):
    fit = ("fit", CART, "--out", "bands.npz", "--budget", 400, "--effort", 0.4, "--plot", "a.png")
    command("bands", *fit)
    (tmp_path / "in.csv").write_text("x,v\n0.1,0\n0.9,1.9\n0,5\n")
    rows = table("bands", "query", CART, "bands.npz", "in.csv")
    assert list(rows)[:5] == ["query", "t", "x_lower", "x_mean", "x_upper"] and len(rows) == 3 * 61
    assert rows.groupby("query").x_upper.max().map(np.isfinite).tolist() == [True, True, False]
    verdicts = table("bands", "check", CART, "bands.npz", "in.csv")
    assert verdicts.verdict.tolist() == ["safe", "unsafe", "unknown"]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (("roa", "fit", CART, "--out", "keep", "--budget", -1), "budget"),
        (("roa", "fit", CART, "--out", "keep", "--budget", 10**9), "500000"),
        (("roa", "fit", CART, "--out", "keep", "--calibration", 10**9), "500000"),
        (("bands", "fit", CART, "--out", "new.npz", "--budget", 10**9), "over 3 GB"),
        (("roa", "fit", "peg", "--out", "keep"), "starts: give"),
        (("roa", "query", CART, "keep", "keep"), "not a fitted file"),
        (("roa", "plot", "pendulum", "shipped", "--out", "a.png", "--at", "x=1"), "NAME=NUMBER"),
        (("bands", "fit", CART, "--out", "keep", "--form", "best"), "published"),
        (("bands", "query", "lqr_quadrotor", "shipped", "keep"), "no column 'x'"),
        (("demo", "quadrotor", "--method", "capture"), "unguarded"),
    ],
)
def test_bad_input_gets_one_line_and_loses_nothing(tmp_path, arguments, complaint):
    (tmp_path / "keep").write_text("precious")
    done = capture(*arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert complaint in done.stderr
    assert [file.read_text() for file in tmp_path.iterdir()] == ["precious"]


@pytest.mark.parametrize(("kind", "load"), [("roa", load_verifier), ("bands", load_bands)])
def test_a_damaged_file_is_refused_by_name(tmp_path, kind, load):
    task = load_task("pendulum" if kind == "roa" else "lqr_quadrotor")
    form, path = (f"capture_ros/{kind}", 2), tmp_path / "bad.npz"
    header, arrays = unpack(task.fitted(kind, "").read_bytes(), *form, "")
    path.write_bytes(pack(*form, header, arrays))
    assert load(path, task.black_box).replayed
    any_length = ("trials/", "verdicts/", "scores/", "lookahead/noise", "field/times")
    for name in (name for name in arrays if arrays[name].ndim and len(arrays[name])):
        if name.startswith(any_length):
            continue
        path.write_bytes(pack(*form, header, {**arrays, name: arrays[name][1:]}))
        with pytest.raises(InputError, match=r"bad.npz: is damaged \("):
            load(path, task.black_box)


def test_the_guard_prevents_crashes_alike_with_and_without_ros(tmp_path):
    flight = ("quadrotor", "--json", "--seed", 1, "--episodes", 2)
    done = [
        brief_demo(*flight, "--no-ros", "--method", "unguarded", cwd=tmp_path),
        brief_demo(*flight, "--no-ros", cwd=tmp_path),
        capture("demo", *flight, cwd=tmp_path),
    ]
    unguarded, alone, composed = (json.loads(one.stdout or one.stderr) for one in done)
    assert (unguarded["failures"], unguarded["coverage"], alone["successes"]) == (1, None, 2)
    assert (
        composed["ros"] == ros_is_available() and composed["coverage"] == alone["coverage"] > 0.95
    )
    logs = [(tmp_path / summary["out"] / "log.csv").read_bytes() for summary in (alone, composed)]
    assert logs[0] == logs[1]
    assert Image.open(tmp_path / composed["out"] / "animation.gif").n_frames > 10


def test_queries_need_no_torch_pybullet_or_scikit_learn():
    code = """
import sys
sys.modules.update(torch=None, pybullet=None, sklearn=None)
from capture_ros.demo.flight import *
task, hover = CheckerSettings(task="quadrotor").load_task(), [0, 0, 1] + [0] * 9
bands = BandMonitor(served_bands(task, CheckerSettings(task="quadrotor")))
for _ in range(100):
    bands.observe([0, 0, 1], hover)
print(bands.checker.check(hover, [0.2, 0, 1]).verdict.value)
assert "numba.np.arraymath" not in sys.modules, "a kernel was loaded, which takes 80 MB"
verifier = load_verifier(task.fitted("roa", ""), task.black_box)
print(verifier.query([0] * 12).columns()["label"][0])
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == [
        "safe",
        "succ",
    ]
