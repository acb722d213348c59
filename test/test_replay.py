"""A fitted file is refused once its controller has changed, wherever the change was made."""

import os
from contextlib import nullcontext

import numpy as np
import pytest
from closed_loops import BANDS, CART, ROA, Loops
from conftest import TEST, edited_task

from capture_ros.bands import Checker, fit_bands, load_bands, save_bands
from capture_ros.errors import InputError
from capture_ros.roa import fit_verifier, load_verifier, save_verifier
from capture_ros.trajectories.rollout_cache import RolloutCache

RELEASED = TEST / "data/format_1/closed_loop"
CHANGED = "whose closed loop, when its starts are run again, differs"


def answer(kind, path, box):
    """For a cart at rest in the middle."""
    if kind == "roa":
        columns = load_verifier(path, box).query([0, 0]).columns()
        return columns["label"][0], columns["reason"][0]
    found = Checker(load_bands(path, box)).check([0, 0])
    return found.verdict.value.replace("safe", "succ"), found.reason


@pytest.mark.parametrize("rollout", ["cart", "shaken_cart"])
@pytest.mark.parametrize("kind", ["roa", "bands"])
def test_a_limit_that_changes_in_a_parameter_file(tmp_path, rng, kind, rollout):
    loops, path = Loops(tmp_path), tmp_path / "fitted.npz"
    keys = {**CART, "failure": "off_track"}
    box = loops.black_box(**keys, rollout=rollout)
    if kind == "roa":
        save_verifier(path, fit_verifier(box, rng=rng, **ROA | {"calibration": 600}))
    else:
        save_bands(path, fit_bands(box, rng=rng, **BANDS))
    assert answer(kind, path, box) == ("succ", "")
    for limit in (0.4, 0.9, 1.2):
        loops.set_limit(limit)
        with pytest.raises(InputError, match=f"fitted.npz.*{CHANGED}"):
            answer(kind, path, box)
    (tmp_path / "limit.txt").unlink()
    for robot in (box, loops.black_box(**keys)):
        assert answer(kind, path, robot) == ("succ", "controller not replayed")


@pytest.mark.parametrize(("kind", "name"), [("roa", "roa"), ("bands", "spectral")])
def test_files_of_format_version_1_are_replayed_too(tmp_path, capfd, kind, name):
    def edited(old, new):
        return edited_task(tmp_path, RELEASED / "task.yaml", ("cart.py", old, new)).black_box

    path = RELEASED / f"{name}.npz"
    chatter = "    print('hello'), __import__('ctypes').CDLL(None).puts(b'from C')\n"
    chatty = edited("    states = [starts]", chatter + "    states = [starts]")
    assert answer(kind, path, chatty) == ("succ", "")
    printed = capfd.readouterr()
    assert not printed.out and "hello" in printed.err and "from C" in printed.err
    with pytest.raises(InputError, match=CHANGED):
        answer(kind, path, edited("-1, 1)", "-0.7, 0.7)"))


@pytest.mark.parametrize("apart", [False, True])
def test_a_controller_that_now_diverges_is_refused(tmp_path, apart):
    edit = ("cart.py", "-1, 1)", "-1, 1) * np.nan")
    box = edited_task(tmp_path, RELEASED / "task.yaml", edit).black_box
    with pytest.raises(InputError, match=CHANGED), box.in_subprocess() if apart else nullcontext():
        load_verifier(RELEASED / "roa.npz", box)


def test_a_node_s_replay_runs_apart_and_still_refuses(tmp_path):
    edit = ("cart.py", "-1, 1)", "-0.7, 0.7) + 0 * open(__file__ + '.pid', 'w').write(PID)")
    pid = ("cart.py", "PERIOD, STEPS =", "PID = str(__import__('os').getpid())\nPERIOD, STEPS =")
    box = edited_task(tmp_path, RELEASED / "task.yaml", edit, pid).black_box
    with pytest.raises(InputError, match=CHANGED), box.in_subprocess():
        load_bands(RELEASED / "spectral.npz", box)
    assert int((tmp_path / "cart.py.pid").read_text()) != os.getpid()


@pytest.mark.parametrize("rollout", ["cart", "shaken_cart"])
def test_kept_rollouts_of_another_limit_are_not_resumed(tmp_path, rng, rollout):
    loops, starts = Loops(tmp_path), rng.uniform(-1, 1, (80, 2))
    box = loops.black_box(**CART, rollout=rollout)
    first = RolloutCache.beside(tmp_path / "out.npz", box, 0).run("a", starts)
    for limit in (1, 0.5):
        loops.set_limit(limit)
        again = RolloutCache.beside(tmp_path / "out.npz", box, 0).run("a", starts)
        assert np.array_equal(first, again) == (limit == 1)
