import copy
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import shapely
from bases import AROUND, OPEN, WALL, Run, fitted, scan_of, task_of
from conftest import blocks

from benchmarks._barn.bases import BASES
from benchmarks._barn.logs import record
from capture_ros.errors import InputError
from capture_ros.regions import fit_regions, load_regions, save_regions
from capture_ros.regions.stop_findings import stop_findings
from capture_ros.regions.stopping import base
from capture_ros.regions.storage import decode_regions, encode_regions
from capture_ros.runtime import Driver, Shield, ShieldSettings, Verdict
from capture_ros.sim.course import Course
from capture_ros.world import OccupancyMap, Scan

REST = np.zeros(5)
FULL = np.array([1.5, 0.0])


def shield_of(name="heavy", **settings):
    return Shield(*fitted(name), ShieldSettings(**settings))


def grid_of(*boxes):
    y, x = np.mgrid[-3:3:0.05, -2:8:0.05] + 0.025
    inside = [(x > a) & (y > b) & (x < c) & (y < d) for a, b, c, d in boxes]
    return OccupancyMap(np.any(inside, axis=0), 0.05, (-2, -3))


def test_the_fit_finds_the_dead_time_the_brakes_and_the_steering():
    heavy, car = (fitted(name)[1].calibration.stops for name in ("heavy", "car"))
    assert (heavy.steering, car.steering) == (base.DIRECT, base.BY_ANGLE)
    assert heavy.model[base.DEAD_TIME] == pytest.approx(0.3, abs=0.05)
    assert heavy.model[[base.BRAKING, base.WHEEL_RATE]].min() == pytest.approx(0.8, rel=0.1)
    assert "up to 1.6 m/s" in stop_findings(fitted("heavy")[1])[0]


def test_real_stops_leave_the_tube_at_no_more_than_alpha_and_the_tube_is_not_idle():
    """The log's windows go on driving, so a tube for a stop is somewhat wider than it need be."""
    rng = np.random.default_rng(1)
    run = Run("heavy", OPEN, seed=1)
    shields = {alpha: shield_of(alpha=alpha, adapt=False) for alpha in (0.01, 0.3)}
    missed = {alpha: [] for alpha in shields}
    for step in range(1500):
        if step % 15 == 0:
            wanted = rng.uniform([0, -1.5], [1.5, 1.5])
        for shield in shields.values():
            shield.step(run.time, run.states[-1], wanted, scan_of(OPEN, angles=AROUND[::10]))
        if step % 5 == 4:
            body = copy.deepcopy(run.body)
            poses = np.array([body.step(wanted * (i == 0))[1][-1, :3] for i in range(35)])
            for alpha, shield in shields.items():
                tube = shield.tube()
                missed[alpha].append(not tube.contains(poses[: len(tube.half_widths)]))
        run.send(wanted)
    assert np.mean(missed[0.01]) <= 0.02
    assert 0.03 < np.mean(missed[0.3]) < 0.35


@pytest.mark.parametrize("name", ["heavy", "car"])
@pytest.mark.parametrize("senses", [{}, {"late": 40}, {"mount": (0.15, -0.1, 2.0)}])
def test_full_speed_at_a_wall_ends_just_short_of_it(name, senses):
    run = Run(name, WALL, **senses)
    decisions = run.steps(120, shield_of(name), FULL)
    assert 0 < run.clearance < 0.1
    assert decisions[3].verdict == Verdict.PASSED
    assert decisions[3].action.tolist() == FULL.tolist()
    assert decisions[-1].point[0] == pytest.approx(4, abs=0.15)


def test_what_passes_keeps_its_tube_clear_of_every_hit():
    rng = np.random.default_rng(2)
    verdicts = set()
    for _ in range(150):
        discs = np.column_stack([rng.uniform(-3, 3, (25, 2)), np.full(25, 0.1)])
        scan = scan_of(Course(discs[np.hypot(*discs[:, :2].T) > 0.6]))
        state = [0, 0, 0, *rng.uniform([-0.5, -1.5], [1.2, 1.5])]
        shield = shield_of()
        verdict = shield.step(0, state, rng.uniform([-0.5, -2], [1.5, 2]), scan).verdict
        verdicts.add(verdict)
        if verdict in (Verdict.PASSED, Verdict.CHANGED):
            hits = (scan.ranges.clip(max=20) * np.array([np.cos(AROUND), np.sin(AROUND)])).T
            assert not shield.tube().swept().intersects(shapely.multipoints(hits))
    assert {Verdict.PASSED, Verdict.CHANGED, Verdict.STOPPED} <= verdicts


@pytest.mark.parametrize("gap", [0.004, -0.02])
@pytest.mark.parametrize("side", [0.175, 5])
def test_it_creeps_away_from_a_wall_and_never_into_it(gap, side):
    course = Course(boxes=[[0.21 + gap, -2, 1, 2], [-3, side, 1, 6]])
    pushing = shield_of().step(0, REST, FULL, scan_of(course))
    assert pushing.action[0] <= 0
    run = Run("heavy", course)
    decisions = run.steps(30, shield_of(), [-0.5, 0])
    assert decisions[0].verdict == Verdict.CREEPING
    assert run.poses[-1, 0] < -0.08


def test_unseen_space_is_not_free_until_it_has_been_seen():
    run = Run("heavy", OPEN, angles=np.linspace(-1.6, 1.6, 180))
    shield = shield_of()
    refused = run.steps(30, shield, [-0.5, 0])
    assert run.poses[:, 0].min() > -0.05
    assert "no sensor has seen" in refused[-1].reason
    run.steps(35, shield, [0.8, 0])
    furthest = run.poses[-1, 0]
    run.steps(100, shield, [-0.5, 0])
    assert furthest > 1.5
    assert -0.15 < run.poses[-1, 0] < 0.5


def test_it_stops_within_the_sensor_s_reach():
    near = Scan(AROUND, np.full(360, np.inf), 0.8)
    assert shield_of().step(0, [0, 0, 0, 1.2, 0], FULL, near).verdict == Verdict.STOPPED
    assert shield_of().step(0, [0, 0, 0, 1.2, 0], FULL, scan_of(OPEN)).verdict == Verdict.PASSED


def test_a_hit_is_remembered_behind_a_laser_that_looks_ahead():
    run = Run("heavy", Course([[-1, 0.1, 0.02]]), (0, 0, np.pi), angles=np.linspace(-1.6, 1.6, 360))
    shield = shield_of()
    run.steps(8, shield, [0.3, 0])
    while abs(run.poses[-1, 2]) > 0.3 and run.time < 30:
        run.step(shield, [0, 0.5])
    run.steps(80, shield, [-0.3, 0])
    assert 0 < run.clearance < 0.15


def test_a_map_is_enough_and_may_be_in_another_frame():
    shield = shield_of()
    shield.set_map(grid_of((-2, -3, 8, -2.5)), (1.5, 0, np.pi / 2))
    run = Run("heavy", WALL)
    run.steps(100, shield, FULL, has_laser=False)
    assert 3.65 < run.states[-1][0] < 3.79


def test_a_cloud_s_floor_is_free_and_its_obstacles_are_not():
    rays = np.column_stack([np.cos(AROUND), np.sin(AROUND), 0 * AROUND])
    floor = np.vstack([distance * rays - [0, 0, 0.5] for distance in (1, 3, 5)])
    mount = np.eye(4)
    mount[2, 3] = 0.5

    def verdict(*points):
        cloud = np.vstack([floor, [np.nan] * 3, *points])
        scan = Scan.from_points(cloud, mount, footprint=fitted("heavy")[0].spec.footprint)
        return shield_of().step(0, [0, 0, 0, 1.2, 0], FULL, scan).verdict

    assert verdict([0.9, 0, 3], [0.05, 0, 0]) == Verdict.PASSED  # a ceiling, and its own mast
    assert verdict([0.9, 0, 0]) == Verdict.STOPPED
    assert np.nanmax(Scan.from_points(2 * rays).ranges) == pytest.approx(2)  # a flat cloud


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"state": [np.nan, 0, 0, 0, 0]}, "x is nan"),
        ({"state": [0, 0]}, "has 2 values"),
        ({"state": [0, 0, 0, 5, 0]}, "faster or longer"),
        ({"wanted": [np.inf, 0]}, "drive is inf"),
        ({"wanted": None}, "wanted action"),
        ({"measured": 9.0}, "state is stale"),
        ({"scan": None}, "no scan or map"),
        ({"scan": scan_of(OPEN, stamp=9 * 10**9)}, "scan is stale"),
        ({"scan": scan_of(OPEN, stamp=12 * 10**9)}, "in the future"),
        ({"scan": Scan(AROUND, np.full(360, np.nan), 10)}, "no reading"),
        ({"scan": Scan([], [], 10)}, "no reading"),
        ({"scan": np.ones(360)}, "give a Scan"),
    ],
)
def test_bad_input_gives_the_stop_and_the_reason(change, reason):
    given = {"time": 10.0, "state": REST, "wanted": FULL, "scan": scan_of(OPEN)}
    decision = shield_of().step(**given | change)
    assert (decision.action.tolist(), decision.verdict) == ([0, 0], Verdict.FAULT)
    assert reason in decision.reason


def test_a_state_that_is_older_than_any_tube_lasts_gives_the_stop():
    decision = shield_of(timeout=10).step(10, REST, FULL, scan_of(OPEN), measured=5)
    assert (decision.action.tolist(), decision.verdict) == ([0, 0], Verdict.FAULT)


def test_a_laser_that_falls_silent_stops_the_robot_until_it_is_back():
    run = Run("heavy", OPEN)
    shield = shield_of()
    run.steps(5, shield, FULL)
    verdicts = [one.verdict for one in run.steps(7, shield, FULL, has_laser=False)]
    assert verdicts[:4] == [Verdict.PASSED] * 4
    assert verdicts[5:] == [Verdict.FAULT] * 2
    assert run.step(shield, FULL).verdict == Verdict.PASSED


def test_a_slow_log_limits_the_speed_and_a_short_one_allows_none():
    slow = replace(BASES["car"], mapping=BASES["car"].mapping.copy())
    slow.mapping["controls"] = {"drive": (-0.2, 0.5), "steer": (-0.45, 0.45)}
    task = task_of("car")
    shield = Shield(task, fit_regions(task.system, record(slow, 0)))
    decision = shield.step(0, REST, FULL, scan_of(OPEN))
    assert decision.verdict == Verdict.LIMITED
    assert "log" in decision.reason
    assert 0.4 < decision.action[0] < 0.6
    decision = shield_of(alpha=1e-4).step(0, REST, FULL, scan_of(OPEN))
    assert decision.verdict == Verdict.FAULT
    assert "times as long" in decision.reason


def test_poses_alone_are_enough():
    names = ["x", "y", "heading"]
    task = task_of("heavy", state=names)
    log = record(BASES["heavy"], 0)
    shield = Shield(task, fit_regions(task.system, replace(log, states=log.states[:, :3])))
    run = Run("heavy", WALL)
    for _ in range(100):
        scan = scan_of(WALL, run.poses[-1])
        run.send(shield.step(run.time, run.states[-1][:3], FULL, scan).action)
    assert 0 < run.clearance < 0.15


@pytest.mark.parametrize("changes", [False, True])
def test_the_alarm_comes_only_when_the_floor_changes(changes):
    run = Run("car", OPEN)
    shield = shield_of("car")
    if changes:
        run.body.halve_grip()
    for wanted in [[1.8, 0.1], [0.2, -0.2]] * 3:
        run.steps(15, shield, wanted)
    assert shield.alarm == changes
    assert (shield.widening >= 1.5) == changes


def test_stops_are_stored_and_belong_to_their_task():
    task, regions = fitted("heavy")
    stored = decode_regions(encode_regions(regions), task.system, "file")
    query = 0, [0, 0, 0, 1, 0], FULL, scan_of(Course([[1.45, 0.1, 0.1]]))
    actions = [Shield(task, one).step(*query).action.tolist() for one in (regions, stored)]
    assert actions[0] == actions[1] != FULL.tolist()
    with pytest.raises(InputError, match="whose stop differs"):
        Shield(task_of("heavy", stop={"drive": 0.1}), stored)
    with pytest.raises(InputError, match="give the task a 'footprint'"):
        Shield(task_of("heavy", footprint=[]), stored)
    bare = type(regions)(task.system, replace(regions.calibration, stops=None))
    with pytest.raises(InputError, match="fit them again"):
        Shield(task, bare)


def test_stops_of_version_2_answer_as_they_did():
    folder = Path(__file__).parent / "data/format_2/base"
    expected = json.loads((folder / "answer.json").read_text())
    task = task_of("car")
    regions = load_regions(folder / "regions.npz", task.system)
    shield = Shield(task, regions, ShieldSettings(alpha=0.1))
    shield.step(0, [0, 0, 0, 1, 0.5], [1, 0.2], scan_of(OPEN))
    assert shield.tube().path[-1] == pytest.approx(expected["end"], abs=1e-3)
    assert shield.tube().half_widths[-1] == pytest.approx(expected["half_widths"], abs=1e-3)


def test_the_manual_s_example(tmp_path, monkeypatch, capsys):
    task, regions = fitted("heavy")
    save_regions(tmp_path / "robot.npz", regions)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("capture_ros.tasks.load_task", {"robot.yaml": task}.get)
    exec(*blocks("shield.md", "python"), {})
    assert capsys.readouterr().out == "[0. 0.] the stop would reach an obstacle\n"


TRAP = [[2, -1.5, 2.1, 1.5], [0.8, 1.4, 2.1, 1.5], [0.8, -1.5, 2.1, -1.4]]


def drive(run, driver, goal, **options):
    while not driver.arrived and run.time < 40:
        run.step(driver, goal, **options)
    assert driver.arrived
    assert run.clearance > 0
    return run.states[-1]


@pytest.mark.parametrize("name", ["heavy", "car"])
def test_the_driver_leaves_a_dead_end_and_comes_to_rest_at_its_goal(name):
    run = Run(name, Course(boxes=TRAP), (1.2, 0, 0), angles=np.linspace(-2.35, 2.35, 270))
    state = drive(run, Driver(*fitted(name)), (4, 0))
    assert np.hypot(state[0] - 4, state[1]) < 0.26
    assert abs(state[3]) < 0.1


def test_the_driver_ends_on_a_heading_with_only_a_map():
    driver = Driver(*fitted("heavy"))
    driver.set_map(grid_of(*TRAP))
    state = drive(Run("heavy", Course(boxes=TRAP)), driver, (4, 0, 2.0), has_laser=False)
    assert state[2] == pytest.approx(2, abs=0.2)


def test_the_driver_follows_a_path_that_ends_where_it_began():
    angles = np.linspace(0, 2 * np.pi, 60)
    run = Run("heavy", OPEN)
    drive(run, Driver(*fitted("heavy")), 2 * np.column_stack([np.sin(angles), 1 - np.cos(angles)]))
    assert run.poses[:, 1].max() > 3.5
    assert np.abs(np.hypot(run.poses[:, 0], run.poses[:, 1] - 2) - 2).max() < 0.5


def test_the_driver_stops_with_no_goal_or_a_bad_one_and_knows_a_closed_room():
    driver = Driver(*fitted("heavy"))
    run = Run("heavy", Course(boxes=[*TRAP, [0.7, -1.5, 0.8, 1.5]]), (1.4, 0, 0))
    assert run.step(driver, None).action.tolist() == [0, 0]
    assert "give a finite number" in run.step(driver, (np.nan, 0)).reason
    run.steps(5, driver, (4, 0))
    assert not driver.has_route
