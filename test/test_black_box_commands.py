import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from conftest import CART, capture
from PIL import Image

from capture_ros.bands import load_bands
from capture_ros.errors import InputError
from capture_ros.nodes import ros_is_available
from capture_ros.roa import load_verifier
from capture_ros.tasks import load_task


def table(*arguments, cwd):
    done = capture(*arguments, cwd=cwd)
    assert done.returncode == 0, done.stderr
    return pd.read_csv(io.StringIO(done.stdout))


def test_roa_fit_query_suggest_plot(tmp_path):
    fit = ("fit", CART, "--out", "roa.npz", "--budget", 60, "--calibration", 400, "--effort", 0.2)
    done = capture("roa", *fit, "--no-lookahead", "--plot", "a.png", cwd=tmp_path)
    assert "Ran 460 rollouts; 400 calibrate" in done.stdout, done.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.png", "roa.npz"]
    (tmp_path / "in.csv").write_text("V;X\n0;0\n1,9;0,9\n5;0\n")
    answer = table("roa", "query", CART, "roa.npz", "in.csv", cwd=tmp_path)
    assert answer.label.tolist() == ["succ", "fail", "unc"]
    assert list(answer)[:4] == ["label", "p_succ", "p_fail", "p_invalid"]
    starts = table("roa", "suggest", CART, "roa.npz", "--count", 7, cwd=tmp_path)
    assert starts.role.value_counts().to_dict() == {"calibration": 20, "training": 7}
    assert Image.open(tmp_path / "a.png").width > 500


def test_bands_fit_query_check(tmp_path):
    fit = ("fit", CART, "--out", "bands.npz", "--budget", 400, "--effort", 0.4, "--plot", "a.png")
    assert capture("bands", *fit, cwd=tmp_path).returncode == 0
    (tmp_path / "in.csv").write_text("x,v\n0.1,0\n0.9,1.9\n0,5\n")
    rows = table("bands", "query", CART, "bands.npz", "in.csv", cwd=tmp_path)
    assert list(rows)[:5] == ["query", "t", "x_lower", "x_mean", "x_upper"] and len(rows) == 3 * 61
    assert rows.groupby("query").x_upper.max().map(np.isfinite).tolist() == [True, True, False]
    verdicts = table("bands", "check", CART, "bands.npz", "in.csv", cwd=tmp_path)
    assert verdicts.verdict.tolist() == ["safe", "unsafe", "unknown"]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (("roa", "fit", CART, "--out", "keep", "--budget", -1), "budget"),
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
    arrays, path = dict(np.load(task.fitted(kind, ""))), tmp_path / "bad.npz"
    any_length = ("trials/", "verdicts/", "scores/", "lookahead/noise", "field/times")
    for name in (name for name in arrays if arrays[name].ndim and len(arrays[name])):
        if name.startswith(any_length):
            continue
        np.savez(path, **{**arrays, name: arrays[name][1:]})
        with pytest.raises(InputError, match="bad.npz"):
            load(path, task.black_box)


def test_the_guard_prevents_crashes_alike_with_and_without_ros(tmp_path):
    runs = [("--no-ros", "--method", "unguarded"), ("--no-ros",), ()]
    done = [
        capture("demo", "quadrotor", "--json", "--seed", 1, "--episodes", 2, *flags, cwd=tmp_path)
        for flags in runs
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
bands = BandMonitor(served_bands(task, CheckerSettings()))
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
