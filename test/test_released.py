"""What users stored with release 0.1.0 opens whole, and answers as it did."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from conftest import TEST
from data.released import ask

from capture_ros.tasks import load_task

RELEASED = TEST / "data/released"
ANSWERS = json.loads((RELEASED / "answer.json").read_text())
# Another processor may round a particle or a sample to the other side of a contact or a boundary.
TOLERANCES = {
    "bounds": {"abs": 2e-5},
    "bounds_2_ahead": {"abs": 2e-5},
    "bounds_with_previous": {"abs": 2e-5},
    "thresholds": {"rel": 1e-6},
    "p_succ": {"abs": 0.06},
    "p_fail": {"abs": 0.06},
    "time": {"abs": 1e-3},
    "sides": {"abs": 1e-4},
    "states": {"rel": 1e-12},
    "actions": {"rel": 1e-12},
}


def copied_task(robot):
    """The command is given the release's task file, and the library today's built-in one."""
    return ask.ROBOTS / robot / "task.yaml"


def assert_as_released(name, found, released):
    if name == "coverage":
        assert_same_coverage(found, released)
    elif name in TOLERANCES:
        assert np.hstack(found) == pytest.approx(
            np.hstack(released), nan_ok=True, **TOLERANCES[name]
        ), name
    else:
        assert found == released, name


def assert_same_coverage(found, released):
    """Each kind has the same steps, and covers them but for two."""
    assert list(found["strata"]) == list(released["strata"])
    for kind, then in released["strata"].items():
        now = found["strata"][kind]
        assert now["count"] == then["count"]
        assert now["unbounded"] == then["unbounded"]
        assert now["coverage"] == pytest.approx(then["coverage"], abs=2 / then["count"])


def printed_table(text):
    return pd.read_csv(io.StringIO(text), keep_default_na=False)


@pytest.mark.parametrize("sample", ANSWERS)
def test_a_stored_file_answers_as_it_did(sample):
    robot, kind = sample.split()
    found = getattr(ask, kind)(robot, load_task(robot))
    assert found.keys() == ANSWERS[sample].keys() - {"digest"}
    for name, answer in found.items():
        assert_as_released(name, answer, ANSWERS[sample][name])


@pytest.mark.parametrize("sample", [name for name in ANSWERS if "digest" in ANSWERS[name]])
def test_the_samples_are_the_released_bytes(sample):
    """Before a shipped file is fitted again, copy the release's into its robot's folder here."""
    assert ask.digest(*sample.split()) == ANSWERS[sample]["digest"]


@pytest.mark.parametrize("robot", ask.WITH_REGIONS)
def test_the_command_answers_from_released_regions(command, robot):
    folder = ask.ROBOTS / robot
    files = copied_task(robot), folder / "regions.npz"
    released = ANSWERS[f"{robot} regions"]
    checked = command("regions", "check", *files, folder / "log.csv", "--json")
    assert_same_coverage(json.loads(checked), released["coverage"])
    table = printed_table(command("regions", "query", *files, folder / "queries.csv"))
    then = pd.read_csv(folder / "boxes.csv")
    assert list(table) == list(then)
    assert_as_released("bounds", table.iloc[:, :-2].to_numpy(), then.iloc[:, :-2].to_numpy())
    assert table[["inside", "stratum"]].equals(then[["inside", "stratum"]])


@pytest.mark.parametrize("robot", ask.WITH_VERIFIER)
def test_the_command_answers_from_a_released_verifier(command, robot):
    files = copied_task(robot), ask.fitted(robot, "roa"), ask.ROBOTS / robot / "queries.csv"
    table = printed_table(command("roa", "query", *files))
    for name in ("label", "p_succ", "p_fail", "set", "reason"):
        assert_as_released(name, table[name].tolist(), ANSWERS[f"{robot} roa"][name])


@pytest.mark.parametrize("robot", ask.WITH_BANDS)
def test_the_command_answers_from_released_bands(command, robot):
    files = copied_task(robot), ask.fitted(robot, "bands"), ask.ROBOTS / robot / "queries.csv"
    table = printed_table(command("bands", "check", *files))
    for name in ("verdict", "reason"):
        assert table[name].tolist() == ANSWERS[f"{robot} bands"][name]


@pytest.mark.parametrize("robot", ["labyrinth", "peg", "quadrotor"])
def test_a_copied_task_file_names_the_parts_of_the_built_in_robot(robot):
    copied = load_task(copied_task(robot))
    built_in = load_task(robot)
    assert type(copied.plant()) is type(built_in.plant())
    assert type(copied.view()) is type(built_in.view())
    if robot in ask.WITH_REGIONS:
        assert type(copied.mission()) is type(built_in.mission())
