"""Every row of a table gets its own answer, under the columns that were meant."""

import io
import re
from pathlib import Path

import pandas as pd
import pytest
from conftest import PUCK, edited_task
from fuzzing import STORED

from capture_ros.errors import InputError
from capture_ros.tasks import load_task

LOOP = STORED / "closed_loop"
FLIGHT = "x,y,z,u,v,w,roll,pitch,yaw,p,q,r"


@pytest.fixture
def ask(command):
    def ask(text, *arguments):
        Path("in.csv").write_text(text)
        return pd.read_csv(io.StringIO(command(*arguments[:4], "in.csv", *arguments[4:])))

    return ask


@pytest.fixture(params=["roa query", "bands check", "bands query", "regions query"])
def ask_cart(request, ask):
    """Each query command, for a table of x, v and push."""
    task, fitted = {
        "roa": (LOOP / "task.yaml", LOOP / "roa.npz"),
        "bands": (LOOP / "task.yaml", LOOP / "spectral.npz"),
        "regions": (STORED / "task.yaml", STORED / "fitted.npz"),
    }[request.param.split()[0]]
    return lambda text: ask(text, *request.param.split(), task, fitted)


def test_a_label_that_begins_with_a_hash_is_answered_and_comments_are_not(ask_cart):
    clean = ask_cart("x,v,push\n0.1,0,0\n0.9,1.9,0\n0.2,0,0\n")
    labelled = (
        "name,x,v,push\na,0.1,0,0\n#2 left,0.9,1.9,0\n# next, slowly\n,,,\nmean,0.2,0,0\n#end\n"
    )
    assert ask_cart(labelled).equals(clean)
    commented = "x,v,push\n0.1,0,0\n#0.5,0,0\n# gains 1,2,3\n0.9,1.9,0\n0.2,0,0\n"
    assert ask_cart(commented).equals(clean)


def test_headings_may_have_units_and_stand_behind_a_hash(ask_cart):
    rows = "0.1,0,0\n0.9,1.9,0\n"
    assert ask_cart(f"# x(m), v [m/s], push (N)\n{rows}").equals(ask_cart(f"x,v,push\n{rows}"))
    with pytest.raises(InputError, match=r"column 'x \(cm\)' is in cm"):
        ask_cart(f"x (cm),v,push\n{rows}")


def test_a_row_that_cannot_be_answered_is_refused_by_line(ask_cart):
    for text in (
        "x,v,push\n0.1,0,0\n#N/A,0,0\n0.2,0,0\n",
        "x,v,push\n0.1,0,0\n#DIV/0!,#DIV/0!,#DIV/0!\n",
        "name,x,v,push\na,0.1,0,0\n#2,lost,0,0\n",
        "name,x,v,push\na,0.1,0,0\n# b,0.1,0,0\n",
        "trial,x,v,push\n1,0.1,0,0\n#2,0.1,0,0\n",
        "name,x,v,push\na,0.1,0,0\nTotal,0.1,0,0\n",
        'name,x,v,push\na,0.1,0,0\n"b,0.1,0,0\nc",0.1,0,0\n',
    ):
        with pytest.raises(InputError, match="in.csv, line 3"):
            ask_cart(text)


def verdict(ask, headings, values="2,2,0", task="lqr_quadrotor"):
    text = f"{FLIGHT},{headings}\n{'0,' * 12}{values}\n"
    return ask(text, "bands", "check", task, "shipped").verdict.item()


def test_a_setpoint_is_read_however_it_is_spelt(ask):
    assert verdict(ask, "note", "hover") == "safe"
    for form in ("setpoint_#", "setpoint_# (m)", "Setpoint # [m]", "#_setpoint", "setpoint.#_m"):
        assert verdict(ask, ",".join(form.replace("#", name) for name in "xyz")) == "unsafe"
    assert verdict(ask, "setpoint_x,setpoint_y,setpoint_z,setpoint_yaw", "0,0,0,1") == "unknown"


@pytest.mark.parametrize(
    "form", ["setpoint_# (mm)", "setpoint_#_cm", "setpiont_#", "goal_#", "#_ref", "setpoint_pos_#"]
)
def test_a_doubtful_setpoint_is_refused_by_name(ask, form):
    with pytest.raises(InputError) as refusal:
        verdict(ask, ",".join(form.replace("#", name) for name in "xyz"))
    assert f"column '{form.replace('#', 'x')}'" in str(refusal.value)


def test_a_logged_action_that_is_the_setpoint_is_used(ask):
    state = ",".join(load_task("quadrotor").spec.state)
    rows = "".join(f"0,0,1{',0' * 9},{goal}\n" for goal in ("0,0,1", "0,0,-0.2"))
    named, logged = (
        ask(f"{state},{to}_x,{to}_y,{to}_z\n{rows}", "bands", "check", "quadrotor", "shipped")
        for to in ("setpoint", "goal")
    )
    header = f"{state},goal_x (m),goal_y (m),goal_z (m)\n"
    assert ask(header + rows, "bands", "check", "quadrotor", "shipped").equals(logged)
    assert named.equals(logged) and [*named.verdict.eq("safe")] == [True, False]


def test_a_setpoint_among_other_actions_is_used(ask, tmp_path):
    keys = "setpoint: [x]\naction: [lamp, setpoint_x]\nlimits:"
    task = edited_task(tmp_path, LOOP / "task.yaml", ("task.yaml", "limits:", keys))
    rows = "x,v,setpoint_x\n0.5,0,0.4\n0.5,0,1.2\n"
    assert [*ask(rows, "bands", "check", task.path, "spectral.npz").verdict] == ["safe", "unsafe"]


def test_outcomes_and_later_actions_are_read_or_refused(ask, puck_files):
    def answer(headings, values):
        text = f"x,y,vx,vy,fx,fy,{headings}\n0.5,0.3,0,0,1,0,{values}\n"
        return ask(text, "regions", "query", PUCK, puck_files[1], "--step", 2)

    exact = answer("fx_2,next_x,next_y", "-1,0.5,0.3")
    assert "inside" in exact and exact.x_upper[0] < answer("next_vx", "0").x_upper[0]
    assert answer("fx2,x_next,Next y (m)", "-1,0.5,0.3").equals(exact)
    assert answer("fx_2 (N),nextX,nextY", "-1,0.5,0.3").equals(exact)
    for heading in ("fx_2 (kN)", "fx_1", "nxt_x", "next_x [mm]"):
        with pytest.raises(InputError, match=f"column '{re.escape(heading)}'"):
            answer(heading, "0")
    with pytest.raises(InputError, match="column 'next_y' is missing"):
        answer("next_x", "0.5")
