import io
import json
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from conftest import PUCK, SMALL_MAZE, capture
from PIL import Image

from capture_ros.files.log_files import read_logs
from capture_ros.nodes import ros_is_available

DEMO = ("demo", "labyrinth", "--maze", SMALL_MAZE, "--json")


def test_collect_fit_check(tmp_path, command):
    for seed in (1, 2):
        command("collect", PUCK, "--out", f"{seed}.csv", "--seed", seed)
    fit = ("fit", PUCK, "1.csv", "--out", "fit", "--steps", 2, "--alpha", 0.2, "--plot", "a.png")
    check = ("check", PUCK, "fit", "2.csv", "--step", 2, "--json", "--plot", "b.svg")
    command("regions", *fit)
    result = json.loads(command("regions", *check))
    assert result["count"] == sum(part["count"] for part in result["strata"].values()) == 19_500
    assert result["coverage"] == pytest.approx(0.8, abs=0.03)
    assert Image.open(tmp_path / "a.png").width > 500 and "<svg" in (tmp_path / "b.svg").read_text()


def test_query(tmp_path, puck_files, command):
    table = pd.read_csv(puck_files[0])
    table[["next_x", "next_y"]] = table.groupby("episode")[["x", "y"]].shift(-1)
    table = table.dropna().reset_index(drop=True)
    table.loc[0, "next_x"] = -0.01
    table.to_csv(tmp_path / "table.csv", index=False)
    query = ("regions", "query", PUCK, puck_files[1], tmp_path / "table.csv")
    printed = command(*query)
    assert capture(*query).stdout == printed, "another process gives another answer"
    answer = pd.read_csv(io.StringIO(printed))
    assert list(answer) == ["x_lower", "x_upper", "y_lower", "y_upper", "inside", "stratum"]
    assert len(answer) == len(table)
    assert answer.inside.mean() == pytest.approx(0.9, abs=0.02)
    assert answer.loc[0, ["inside", "stratum"]].tolist() == [0, "infeasible"]
    boxed = table.next_x.between(answer.x_lower - 1e-4, answer.x_upper + 1e-4)
    assert boxed[answer.inside == 1].all()
    assert (answer.x_upper - answer.x_lower).median() < 0.03


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (("regions", "fit", PUCK, "absent.csv", "--out", "keep"), "absent.csv"),
        (("regions", "fit", PUCK, "LOG", "--out", "keep", "--alpha", "nan"), "alpha"),
        (("regions", "fit", PUCK, "LOG", "--out", "keep", "--plot", "a.doc"), "a.doc"),
        (("regions", "fit", PUCK, "keep", "--out", "keep"), "uses that file too"),
        (("regions", "fit", "labyrinth", "LOG", "--out", "keep"), "no column 'tilt_x'"),
        (("regions", "check", "labyrinth", "FITTED", "LOG"), "another task"),
        (("regions", "check", PUCK, "keep", "LOG"), "not a fitted file"),
        (("regions", "query", PUCK, "FITTED", "LOG", "--step", 4), "step 4 is not calibrated"),
        (("collect", "labyrnth", "--out", "keep"), "labyrinth"),
        (("demo", "labyrinth", "--method", "best"), "one-step"),
        (("demo", "labyrinth", "--out", "keep"), "not a writable folder"),
    ],
)
def test_bad_input_gets_one_line_and_loses_nothing(tmp_path, puck_files, arguments, complaint):
    (tmp_path / "keep").write_text("precious")
    files = dict(zip(("LOG", "FITTED"), puck_files, strict=True))
    done = capture(*(files.get(argument, argument) for argument in arguments), cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert complaint in done.stderr
    assert [file.read_text() for file in tmp_path.iterdir()] == ["precious"]


def test_the_demo_is_the_same_with_and_without_ros(tmp_path, marble_regions):
    summaries = []
    for flags in (["--no-ros"], []):
        done = capture(*DEMO, "--episodes", 2, "--seed", 3, *flags, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        summaries.append(json.loads(done.stdout))
    alone, composed = (tmp_path / summary["out"] for summary in summaries)
    assert [summary["ros"] for summary in summaries] == [False, ros_is_available()]
    assert alone != composed
    assert (alone / "log.csv").read_bytes() == (composed / "log.csv").read_bytes()
    assert summaries[0]["strata"] == summaries[1]["strata"]
    assert (summaries[0]["episodes"], summaries[0]["successes"]) == (2, 2)
    assert json.loads((alone / "summary.json").read_text()) == summaries[0]
    ends = pd.read_csv(alone / "log.csv").groupby("episode").last()
    assert (np.hypot(ends.x - 0.015, ends.y - 0.035) <= 0.006).all()
    assert Image.open(composed / "animation.gif").n_frames > 10
    assert Image.open(composed / "picture.png").width > 500


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_endless_demo_keeps_its_results_when_interrupted(tmp_path, marble_regions, number):
    command = [sys.executable, "-m", "capture_ros", *map(str, DEMO), "--episodes", "0", "--bag"]
    process = subprocess.Popen(command, stdout=-1, stderr=-1, text=True, cwd=tmp_path)
    assert any("Episode 2 is moving" in line for line in process.stderr)
    process.send_signal(number)
    output, errors = process.communicate(timeout=120)
    assert process.returncode == 0 and "Traceback" not in errors
    summary = json.loads(output)
    table, bag = (
        read_logs([tmp_path / summary["out"] / name], marble_regions.system.spec)
        for name in ("log.csv", "demo.mcap")
    )
    assert summary["episodes"] >= 1 and bag.states == pytest.approx(table.states)


def test_help_imports_nothing_slow():
    code = "import sys, capture_ros.cli.main; print({'numpy', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
