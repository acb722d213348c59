import gzip

import numpy as np
import pandas as pd
import pytest
from conftest import PUCK, SMALL_MAZE

from capture_ros.errors import InputError
from capture_ros.files.log_files import read_logs, write_log
from capture_ros.files.params_file import CONFIG, read_params
from capture_ros.robots.labyrinth.maze_file import read_maze
from capture_ros.tasks.task_file import TaskFile, read_task_file
from capture_ros.trajectories.logged import read_trajectories

SPEC = TaskFile(state=["x", "v"], action=["u"], period=0.5)
CLEAN = "episode,t,x,v,u\n0,0,1.5,-2.25,3\n0,0.5,4,5,6\n1,0,7,8,9\n1,0.5,10,11,12\n"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (path := tmp_path / "log.csv").write_bytes(text.encode())
        return read_logs([path], SPEC)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").upper(),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", "   "),
        "Run of x, v, u\n# by hand\n\n" + CLEAN.replace("\n", "\n,,,,\n\n"),
        "# " + CLEAN.rstrip(),
        CLEAN.replace("\n", ",note\n"),
        CLEAN.replace("\n", ',"two\nlines"\n').replace('u,"two\nlines"', "u,note"),
        CLEAN.replace("\n0,", "\n#1 left,").replace("\n1,", "\n#2,"),
        CLEAN.replace("\n1,0,", "\n# slower, now\n#----\n1,0,"),
        CLEAN.replace("\n0,", "\ntotal,"),
        CLEAN.replace("episode,t", "Episode ID,t (s)"),
        CLEAN.replace("episode,t", "episode_no,t_sec"),
        CLEAN.replace("x,v,u", "x(m),V [m/s],u (N m)"),
        CLEAN.replace("x,v,u", "x_m,v_m_s,u_Nm,x_v"),
        "# " + CLEAN.replace("x,v,u", "x (m), v (m/s), u"),
        "# " + CLEAN.replace("t,x,v,u", "time (s),x (m),v (m/s),u").replace(",", " "),
        "# x (mm), v (mm/s), u (N)\n" + CLEAN.replace("x,v,u", "x,v,u,x (mm)"),
        "u,v,x,t,episode\n3,-2.25,1.5,1.7e9,a\n9,8,7,0,b\n6,5,4,1700000000.5,a\n12,11,10,0.5,b\n",
    ],
)
def test_logs_as_people_save_them(read, text):
    log = read(text)
    assert log.states.tolist() == [[1.5, -2.25], [4, 5], [7, 8], [10, 11]]
    assert (log.actions.ravel().tolist(), log.runs.tolist()) == ([3, 6, 9, 12], [0, 0, 1, 1])


@pytest.mark.parametrize(
    "line", ["Total,1.5,22.5,21.75,30", "Grand total:,,22.5,21.75,30", ",Mean,1,2,3", "#1,1,2,3,4"]
)
def test_totals_and_rows_behind_a_hash_are_skipped_and_reported(read, caplog, line):
    assert read(f"{CLEAN}{line}\n").states.tolist() == read(CLEAN).states.tolist()
    assert "log.csv, line 6: skipped a row" in caplog.text


def test_roles_as_people_write_them(read):
    rows = "".join(f"{role},1,2,3\n" for role in ("Training", "train", "calib", "leader", ""))
    assert read("Roles,x,v,u\n" + rows).roles.tolist() == [1, 1, 2, 0, 0]


@pytest.mark.parametrize("names", [("role", "v", "u"), ("x", "v", "Role")])
def test_a_state_or_action_may_be_named_role(tmp_path, names):
    (path := tmp_path / "log.csv").write_text(CLEAN.replace("x,v,u", ",".join(names)))
    spec = TaskFile(state=names[:2], action=names[2:], period=0.5)
    log = read_logs([path], spec)
    assert (log.states[0].tolist(), log.roles.any()) == ([1.5, -2.25], False)
    assert len(read_trajectories([path], spec, across_gaps=True)) == 2


def test_a_logs_setpoint_is_read_or_refused(tmp_path):
    spec, path = TaskFile(state=["x", "v"], setpoint=["x"], period=0.5), tmp_path / "log.csv"
    path.write_text("x,v,Setpoint x (m)\n3,0,2\n2.5,1,2\n")
    assert read_trajectories([path], spec, across_gaps=True)[0][1][:, 0].tolist() == [1, 0.5]
    path.write_text("x,v,x_ref\n3,0,2\n2.5,1,2\n")
    with pytest.raises(InputError, match="'x_ref' may be meant for 'setpoint_x'"):
        read_trajectories([path], spec, across_gaps=True)


def test_a_gap_in_time_breaks_the_run(read):
    rows = "".join(f"2026-01-01T00:00:0{t}Z,1,2,3\n" for t in (0, 0.5, 1, 2.5, 3))
    log = read("t,x,v,u\n" + rows)
    assert (log.runs.tolist(), log.episodes.tolist()) == ([0, 0, 0, 1, 1], [0] * 5)


@pytest.mark.parametrize(
    ("heading", "second"),
    [
        ("time", 1),
        ("Timestamp", 1),
        ("__time", 1),
        ("Time (UTC)", 1),
        ("t (s)", 1),
        ("t_ms", 10**3),
        ("time [us]", 10**6),
        ("timestamp", 10**3),
        ("%time", 10**9),
    ],
)
def test_the_time_is_read_under_its_usual_names_and_units(read, heading, second):
    def log(*times):
        return f"{heading},x,v,u\n" + "".join(f"{(1.8e9 + t) * second:f},1,2,3\n" for t in times)

    assert read(log(0, 0.5, 1, 2.5, 3)).runs.tolist() == [0, 0, 0, 1, 1]
    with pytest.raises(InputError, match="advances by 1 s a row, but the task's period is 0.5"):
        read(log(0, 1, 2, 3))


def test_one_of_several_times_counts(read):
    rows = "".join(f"7,12:00:0{t},1,2,3\n" for t in (0, 0.5, 1, 2.5, 3))
    for header in ("time,t", "timestamp,time", "T (K),time"):
        assert read(f"{header},x,v,u\n{rows}").runs.tolist() == [0, 0, 0, 1, 1]


@pytest.mark.parametrize("heading", ["time", "time (s)"])
def test_a_state_that_is_called_time_stays_a_state(heading):
    spec = TaskFile(state=["time", "v"], period=0.5)
    log = read_logs(pd.DataFrame({heading: [9, 4, 7], "v (m/s)": 1}), spec)
    assert (log.states[:, 0].tolist(), log.runs.tolist()) == ([9, 4, 7], [0, 0, 0])


def test_one_state_is_not_taken_for_another_with_a_unit():
    with pytest.raises(InputError, match="column 'q' is missing"):
        read_logs({"q_m": [1, 2]}, TaskFile(state=["q", "q_m"], period=0.5))


def test_a_packed_log_is_read_and_written(read, tmp_path):
    path = tmp_path / "log.csv.gz"
    write_log(path, read(CLEAN), SPEC)
    write_log(path, read_logs(path, SPEC), SPEC)
    assert read(gzip.decompress(path.read_bytes()).decode()).states[-1].tolist() == [10, 11]
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="log.csv.gz: is not a whole gzip file"):
        read_logs(path, SPEC)
    path.write_bytes(gzip.compress(b"notes"))
    with pytest.raises(InputError, match="is not a simulated log, so it is kept"):
        write_log(path, read(CLEAN), SPEC)


def test_a_packed_file_is_held_to_the_limit(tmp_path):
    (path := tmp_path / "task.yaml.gz").write_bytes(gzip.compress(b" " * 2 * 10**6))
    with pytest.raises(InputError, match="unpacks to over the limit of 1 MB"):
        read_task_file(path)


def test_empty_cells_break_the_run_and_are_reported(read, caplog):
    assert read("x,v,u\n1,2,3\n4,5,\n").actions.ravel().tolist() == [3, 0]
    assert not caplog.text
    log = read("x,v,u\n1,0,0\n2,0,\n3,0,0\n4,0,0\n5,,0\n6,0,0\n7,0,0\n")
    assert (log.states[:, 0].tolist(), log.runs.tolist()) == (
        [1, 2, 3, 4, 6, 7],
        [0, 0, 1, 1, 2, 2],
    )
    assert "skipped 1 rows with an empty state, and the steps across 2 gaps" in caplog.text
    with pytest.raises(InputError, match="line 2: column 'u' is empty; over half"):
        read("x,v,u\n1,2,\n4,5,\n7,8,9\n")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "no column 'x'"),
        ("x,u\n1,2\n", "no column 'v'"),
        ("x,v,u\n", "0 rows"),
        ("title\nx,v,u\n1,2,3\n\n4,five,6\n", "line 5: column 'v' is 'five'"),
        ("x,v,u\n1,2,3\n4,inf,6\n", "line 3: column 'v' is 'inf'"),
        ("x,v,u\n1,2,3\nNaN,5,6\n", "line 3: column 'x' is 'NaN'"),
        ("x,v,u,v\n1,2,3,4\n1,2,3,4\n", "'v' appears twice"),
        ("x,v,u\n1,5,2,5,3,5\n1,5,2,5,3,5\n", "line 2"),
        ("x;v;u\n1,234;2;3\n2,345;2;3\n", "line 2: column 'x' is '1,234'.*thousands"),
        ("x,v,u\n1,2,3\n#N/A,5,6\n7,8,9\n", "line 3: column 'x' is '#N/A'"),
        ("1,2,3\nx,v,u\n4,5,6\n7,8,9\n", "line 1: is a row above the header"),
        ('x,v,u,note\n1,2,3,"a\nb"\n4,five,6\n', "line 4: column 'v' is 'five'"),
        (CLEAN.replace("episode", "epsiode"), "'epsiode' may be meant for 'episode'"),
        (CLEAN.replace(",t,", ",t [ms],"), r"'t \[ms\]' advances by 0.0005 s"),
        (CLEAN.replace(",x,", ",x (mm),"), r"'x \(mm\)' is in mm; give it in SI units"),
        (CLEAN.replace(",v,", ",v_deg,"), "'v_deg' is in deg; give it in SI units"),
        (CLEAN.replace(",x,", ",x_v,"), "no column 'x'"),
        ("x (m),x_m,v,u\n1,2,3,4\n1,2,3,4\n", "'x' appears twice"),
        ("rol,x,v,u\ntraining,1,2,3\ntraining,4,5,6\n", "'rol' may be meant for 'role'"),
        ("role,x,v,u\ntraining,1,2,3\ntraning,4,5,6\n", "line 3: column 'role' is 'traning'"),
        ("t,x,v,u\n0,1,2,3\n500,1,2,3\n", "advances by 500.*period is 0.5"),
    ],
)
def test_bad_logs_name_the_place(read, text, complaint):
    with pytest.raises(InputError, match=f"log.csv.*{complaint}"):
        read(text)


def test_logs_round_trip_and_files_stay_apart(tmp_path, puck, puck_files):
    log = read_logs([puck_files[0]], puck.spec)
    write_log(tmp_path / "copy.csv", log, puck.spec)
    both = read_logs([puck_files[0], tmp_path / "copy.csv"], puck.spec)
    assert both.states == pytest.approx(np.vstack([log.states] * 2), abs=1e-15)
    assert len(set(both.runs)) == 2 * len(set(log.runs))


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("period", "peroid", "unknown key 'peroid'; did you mean period"),
        ("0.05", ".nan", "period: .*finite"),
        ("period: 0.05", "period: 0.05\nperiod: 0.1", "line 5.*given twice"),
        ("configuration: [x, y]", "configuration: [x, z]", "configuration: 'z' is not one of"),
        ("[fx, fy]", "[fx, X]", "'x' is used twice"),
        ("[0, 1]", "[1, 0]", "bounds.x"),
        ("[x, y, vx, vy]", "[x, y", "not valid YAML"),
    ],
)
def test_bad_task_files_name_the_key(tmp_path, old, new, complaint):
    (path := tmp_path / "task.yaml").write_text(PUCK.read_text().replace(old, new))
    with pytest.raises(InputError, match=f"task.yaml.*{complaint}"):
        read_task_file(path)


def test_a_task_file_from_another_editor(tmp_path):
    text = (
        PUCK.read_text()
        .replace("period", "Period")
        .replace("1.0e-4", "1e-4")
        .replace("\n  ", "\n\t")
    )
    (path := tmp_path / "task.yaml").write_text(text, "utf-8-sig", newline="\r\n")
    assert read_task_file(path) == read_task_file(PUCK)


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("[0.12, 0.09]", "[120, 90]", "metres"),
        ("[0.015, 0.055]", "[0.5, 0.055]", "start.*off the board"),
        ("[0.0, 0.045, 0.07, 0.045]", "[0.0, 0.045, 0.07]", "walls.0"),
        ("goal: [0.015, 0.035]", "", "goal: is missing"),
    ],
)
def test_bad_maze_files_name_the_key(tmp_path, old, new, complaint):
    (path := tmp_path / "maze.yaml").write_text(SMALL_MAZE.read_text().replace(old, new))
    with pytest.raises(InputError, match=f"maze.yaml.*{complaint}"):
        read_maze(path)


def test_parameter_files_follow_namespaces_and_later_files_win(tmp_path):
    (path := tmp_path / "params.yaml").write_text(
        "/**: {ros__parameters: {seed: 3}}\n"
        "planner: {ros__parameters: {weights: {speed: 7}}}\n"
        "/a/region_server: {ros__parameters: {alpha: 0.2}}\n"
        "/b: {region_server: {ros__parameters: {alpha: 0.3}}}\n"
    )
    first, second = (read_params([CONFIG / "labyrinth.yaml", path], name) for name in ("a", "/b"))
    assert (first["region_server"]["alpha"], second["region_server"]["alpha"]) == (0.2, 0.3)
    assert (first["plant"]["seed"], first["planner"]["weights.speed"]) == (3, 7)
    assert "weights.progress" in first["planner"]
