"""Regions from one log of a vehicle: symmetry, the learned model, tubes, rest and combinations."""

import io
import json
import re
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
import shapely
import yaml
from conftest import ROVER, TEST

from benchmarks._rovers import drive
from capture_ros.errors import InputError
from capture_ros.files.log_files import write_log
from capture_ros.planning import Controls, Planner, PlannerSettings, Problem
from capture_ros.planning.exposure import CLEAR, exposure
from capture_ros.regions import (
    BoxSpace,
    Inputs,
    RegionMonitor,
    check_coverage,
    fit_regions,
    load_regions,
    save_regions,
)
from capture_ros.regions.advice import advice
from capture_ros.regions.learning.dynamics import Motion
from capture_ros.regions.learning.dynamics_fitting import Loss
from capture_ros.regions.learning.examples import Examples
from capture_ros.regions.learning.findings import responses
from capture_ros.regions.learning.model import LearnedModel
from capture_ros.regions.pose import turned
from capture_ros.regions.storage import decode_regions, encode_regions
from capture_ros.regions.tube_calibration import tube_errors
from capture_ros.regions.windows import Windows
from capture_ros.tasks import load_task
from capture_ros.world import Obstacle, World

KEYS = yaml.safe_load(ROVER.read_text())
SLOW = {"dead_time": 0.3, "turn_gain": 0.5}
STEPS = 6


def unicycle(states, actions, rng):
    """Rough: it has no noise, and its lag is too short."""
    x, y, heading, speed, turn = states.T
    speed, turn = (states[:, 3:] + actions).T / 2
    x, y = x + 0.1 * speed * np.cos(heading), y + 0.1 * speed * np.sin(heading)
    return np.column_stack([x, y, heading + 0.1 * turn, speed, turn])


def rover(**keys):
    return load_task(KEYS | keys).system


def moved(states, angle=2.0, offset=(4e5, -5e6)):
    """As far away as a UTM origin is."""
    states = np.array(states, float)
    x, y = turned(states[..., 0], states[..., 1], angle)
    states[..., 0], states[..., 1] = x + offset[0], y + offset[1]
    if states.shape[-1] > 2:
        states[..., 2] = (states[..., 2] + angle + np.pi) % (2 * np.pi) - np.pi
    return states


def logged(seed, rows=6000, **options):
    return drive(rows, np.random.default_rng(seed), **options)


def window(log, row, steps=STEPS):
    """The start, the actions and the history of a query."""
    history = log.states[row - 10 : row], log.actions[row - 10 : row]
    return log.states[row], log.actions[row : row + steps], history


@pytest.fixture(scope="module")
def learned():
    fitted = fit_regions(rover(), logged(1, 9000, **SLOW), steps=STEPS)
    return decode_regions(encode_regions(fitted), rover(), "memory")


@pytest.fixture(scope="module")
def held_out():
    return logged(2, **SLOW)


@pytest.fixture(scope="module")
def given():
    return fit_regions(rover(model=unicycle), logged(3, 9000), steps=STEPS)


@pytest.mark.parametrize("name", ["learned", "given"])
def test_regions_and_tubes_move_and_turn_with_the_query(request, held_out, rng, name):
    predictor = request.getfixturevalue(name)
    for row in (50, 700, 1900):
        state, actions, history = window(held_out, row)
        far = moved(state), actions, 0, (moved(history[0]), history[1])
        here, there = predictor.region(state, actions, 0, history), predictor.region(*far)
        points = rng.uniform(*here.bounds(), (300, 2))
        assert 0.1 < here.contains(points).mean() < 0.95
        assert there.scores(moved(points)) == pytest.approx(here.scores(points), rel=1e-3)
        assert there.thresholds == here.thresholds
        lower, upper = there.bounds()
        inside = moved(points[here.contains(points)])
        assert ((lower <= inside) & (inside <= upper)).all()
        tubes = predictor.tube(state, actions, 0, history), predictor.tube(*far)
        assert tubes[1].path == pytest.approx(moved(tubes[0].path), abs=1e-5)
        assert tubes[1].half_widths == pytest.approx(tubes[0].half_widths, rel=1e-3)


def test_a_moved_log_gives_the_same_calibration(given):
    log = logged(3, 9000)
    other = fit_regions(given.system, replace(log, states=moved(log.states)), steps=STEPS)
    assert other.calibration.thresholds == pytest.approx(given.calibration.thresholds, rel=1e-4)


def test_a_velocity_in_the_world_frame_turns_too():
    def with_velocity(log):
        velocity = turned(log.states[:, 3], 0.0, log.states[:, 2])
        return replace(log, states=np.column_stack([log.states[:, :3], *velocity]))

    def coast(states, actions, rng):
        return states + 0.1 * np.column_stack([states[:, 3:], actions[:, 1], 0 * actions])

    keys = {"state": ["x", "y", "heading", "vx", "vy"], "topics": None, "model": coast}
    system = rover(**keys, world_frame=[["vx", "vy"]])
    log = logged(4, 3000)
    predictor = fit_regions(system, with_velocity(log))
    here = check_coverage(predictor, with_velocity(log))
    there = check_coverage(predictor, with_velocity(replace(log, states=moved(log.states))))
    assert there.total.unbounded == 0 and there.overall.share == pytest.approx(0.9, abs=0.025)
    assert there.volume == pytest.approx(here.volume, rel=1e-3)


def test_without_a_pose_another_bay_is_unbounded_and_the_fit_says_why():
    log = logged(5, 2000)
    predictor = fit_regions(rover(model=unicycle, pose=None, footprint=None), log)
    assert "add 'pose: [x, y, heading]'" in advice(predictor, log)[-1]
    report = check_coverage(predictor, replace(log, states=moved(log.states))).as_json()
    assert (report["coverage"], report["count"], report["unbounded"]) == (None, 1999, 1999)
    assert report["volume"] == {"mean": None, "median": None}
    with pytest.raises(InputError, match="tubes need the task's 'pose'"):
        predictor.tube(log.states[0], log.actions[0])
    # Such a file stays valid once the task has a pose, but not the other way round.
    reopened = decode_regions(encode_regions(predictor), rover(model=unicycle), "old")
    assert check_coverage(reopened, log).overall == check_coverage(predictor, log).overall
    with pytest.raises(InputError, match="whose pose differs"):
        decode_regions(
            encode_regions(fit_regions(rover(model=unicycle), log)), predictor.system, ""
        )


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"pose": ["x", "heading"]}, "two or three positions"),
        ({"pose": ["x", "y", "yaw"]}, "'yaw' is not one of"),
        ({"angles": None}, "angles: add 'heading'"),
        ({"pose": None}, "footprint: give"),
        ({"configuration": ["x"]}, "list both or neither"),
        ({"space": {"bounds": {"x": [0, 1]}}}, "motion depends on 'x'"),
    ],
)
def test_a_pose_that_cannot_hold_is_refused(keys, complaint):
    with pytest.raises(InputError, match=complaint):
        rover(**keys)


def test_the_dead_time_and_the_gains_are_found(learned):
    drive_response, steer_response = responses(learned)
    assert (drive_response.rate, steer_response.rate) == ("forward speed", "turn rate")
    assert (drive_response.gain, steer_response.gain) == pytest.approx((1, 0.5), rel=0.1)
    assert [one.dead_time for one in responses(learned)] == pytest.approx([0.3, 0.3], abs=0.06)
    assert learned.with_history.memory >= 3


def test_queries_with_a_history_and_without_are_each_calibrated(learned, held_out):
    without = type(learned)(learned.system, learned.calibration)
    reports = [check_coverage(one, held_out, step=STEPS) for one in (learned, without)]
    for report in reports:
        assert report.overall.share == pytest.approx(0.9, abs=0.03)
        assert report.parts["tube"].covered.share == pytest.approx(0.9, abs=0.03)
        assert report.total.unbounded < 60
    assert reports[0].volume["mean"] < 0.6 * reports[1].volume["mean"]
    state, actions, (states, earlier) = window(held_out, 100)
    short = learned.region(state, actions, 0, (states[-1:], earlier[-1:]))
    assert np.array_equal(short.particles, learned.region(state, actions).particles)
    with pytest.raises(InputError, match="history: has the shapes"):
        learned.region(state, actions, 0, (states, earlier[1:]))


def test_the_first_steps_of_runs_are_covered_though_they_are_unlike_the_rest(rng):
    def rough_starts(seed):
        log = logged(seed, 4000, **SLOW)
        states, actions = (
            rows.reshape(-1, 50, rows.shape[1]) for rows in (log.states, log.actions)
        )
        states[:, :3, :2] += rng.normal(0, 0.05, (len(states), 3, 2))
        return states, actions[:, :-1]

    fitted = fit_regions(rover(), rough_starts(4), steps=1)
    memory = fitted.with_history.memory
    states, actions = rough_starts(5)
    first = check_coverage(fitted, (states[:, : memory + 1], actions[:, :memory]))
    assert memory > 2 and first.overall.share == pytest.approx(0.9, abs=0.06)


def test_the_default_covers_fast_steps_and_the_volume_is_the_regions(learned, held_out, rng):
    windows = replace(Windows.of(held_out, 1), memory=learned.with_history.memory)
    windows = windows.take(windows.has_history & (windows.inputs.starts[3] > 0.7))
    batch = learned.with_history.regions_from(learned.with_history.forecast(windows.inputs, rng))
    assert batch.contains(windows.outcomes[:, :2])[0].mean() == pytest.approx(0.9, abs=0.04)
    short = replace(held_out, **{key: rows[:40] for key, rows in vars(held_out).items()})
    areas = []
    for row in range(39):
        history = short.states[:row], short.actions[:row]
        region = learned.region(short.states[row], short.actions[row], 0, history)
        lower, upper = region.bounds()
        share = region.contains(rng.uniform(lower, upper, (2000, 2))).mean()
        areas.append(share * np.prod(upper - lower))
    areas = np.array(areas)[np.isfinite(areas)]
    assert check_coverage(learned, short).volume["mean"] == pytest.approx(areas.mean(), rel=0.06)


def test_the_recurrent_models_gradient_is_right(learned, held_out, rng):
    mean = learned.with_history.system.model.chosen.mean
    windows = replace(Windows.of(held_out, STEPS), memory=10).take(slice(20, 500, 8))
    examples = Examples.of(learned.system, windows)
    encoded, loss = examples.encoded(mean.units, mean.history), Loss(examples, mean.units)
    base = mean.dynamics.hidden.shape[1]
    linear = mean.dynamics.targets[:, : base + 4]
    dynamics = mean.dynamics._replace(
        hidden=rng.normal(0, 0.4, (5, base)).astype(np.float32),
        targets=np.hstack([linear, rng.normal(0, 0.3, (len(linear), 5))]).astype(np.float32),
        dead_time=np.float32([1.4, 2.6]),
        log_saturation=np.float32([0.3, 0.5]),
        log_rate_limit=mean.dynamics.log_rate_limit * 0 - 1,
    )

    def motion(parameters):
        return Motion(examples.layout, parameters, mean.units.rate_unit, encoded, STEPS)

    at = motion(dynamics)
    gradient = at.gradient(*np.split(loss(at)[1], [3], axis=1))
    for name, slopes in gradient._asdict().items():
        nudge = 2e-3 * (slopes / np.linalg.norm(slopes)).astype(np.float32)
        more, less = (
            loss(motion(dynamics._replace(**{name: getattr(dynamics, name) + step})))[0].sum()
            for step in (nudge, -nudge)
        )
        assert more - less == pytest.approx(2 * (slopes * nudge).sum(), rel=0.03), name


def test_a_tube_holds_whole_windows_and_all_that_the_footprint_sweeps(given, rng):
    log = logged(6)
    for steps in (2, STEPS):
        assert check_coverage(given, log, step=steps).parts["tube"].covered.share == pytest.approx(
            0.9, abs=0.03
        )
    state, actions, _ = window(log, 300)
    tube = given.at_alpha(0.01).tube(state, actions)
    swept = tube.swept().buffer(1e-9)
    for _ in range(30):
        errors = tube.half_widths * rng.choice([-0.999, 0.999, 0.3], tube.half_widths.shape)
        offsets = np.column_stack([*turned(*errors.T[:2], tube.path[1:, 2]), errors[:, 2]])
        poses = tube.path[1:] + offsets
        assert tube.contains(poses) and not tube.contains(poses + 2 * offsets)
        for x, y, heading in poses:
            corners = np.column_stack(turned(*tube.footprint.T, heading)) + np.array([x, y])
            assert swept.contains(shapely.Polygon(corners))
    travelled = np.linalg.norm(tube.path[-1, :2] - tube.path[0, :2])
    assert swept.area < 2.5 * 0.33 * (0.42 + travelled)
    assert given.tube(state, 9 * actions).swept() is None


def test_a_tube_is_small_at_a_crawl(learned):
    def widths(speed):
        history = np.tile([0, 0, 0, speed, 0], (10, 1)), np.tile([speed, 0], (10, 1))
        history[0][:, 0] = 0.1 * speed * np.arange(-10, 0)
        return learned.tube([0, 0, 0, speed, 0], history[1][:STEPS], 0, history).half_widths[-1]

    assert (widths(0.15)[:2] < 0.6 * widths(0.8)[:2]).all() and widths(0.15)[0] < 0.03


@pytest.mark.parametrize("parked", [0.5, 0.95])
def test_motion_and_rest_are_each_covered_however_long_the_robot_was_parked(parked):
    # A footprint adds a fit of the stops, which is slow and leaves the regions as they are.
    keys = {"model": unicycle, "topics": None}
    systems = [rover(**keys), *[rover(**keys, footprint=None)] * 4]
    fits = [
        fit_regions(system, logged(seed, 20_000, parked=parked), seed)
        for seed, system in enumerate(systems)
    ]
    moving = logged(7, 3000)
    shares = [check_coverage(one, moving).overall.share for one in fits]
    assert np.mean(shares) == pytest.approx(0.9, abs=0.03)
    assert check_coverage(fits[0], logged(8, parked=0.8)).parts["rest"].covered.share > 0.87
    region = fits[0].region(np.zeros(5), [0, 0])
    assert np.diff(region.bounds(), axis=0).max() < 1e-4


@cache
def fitted_with_parking(share):
    return fit_regions(rover(model=unicycle), logged(9, parked=share), steps=1)


@pytest.mark.parametrize("parked", [0, 0.5])
def test_recalibrating_while_parked_leaves_motion_covered(rng, parked):
    predictor = fitted_with_parking(parked)
    monitor = RegionMonitor(predictor, rng)
    for _ in range(150):
        monitor.observe([0, 0], np.zeros(5))
    assert monitor.monitor.count == 0 and not monitor.monitor.alarms
    moving = logged(10, 3000)
    before, after = (check_coverage(one, moving) for one in (predictor, monitor.recalibrated()))
    assert after.parts["motion"] == before.parts["motion"] and after.total.unbounded < 90
    assert monitor.recalibrated().region(moved(np.zeros(5)), [0, 0]).contains(moved([0, 0]))
    monitor.monitor.declare_alarm()
    with pytest.raises(InputError, match="drive the robot"):
        monitor.recalibrated(150)


def test_a_robot_that_creeps_while_parked_raises_an_alarm(rng):
    monitor = RegionMonitor(fitted_with_parking(0.5), rng)
    for step in range(300):
        monitor.observe([0, 0], [0.001 * step, 0, 0, 0, 0])
    assert monitor.monitor.alarms


def test_arcs_are_unbounded_after_a_log_that_drives_or_turns():
    log = logged(11, has_arcs=False)
    predictor = fit_regions(rover(model=unicycle), log)
    assert any(
        re.search("no 'drive' over .* together with 'steer'", line)
        for line in advice(predictor, log)
    )
    for state, action, is_bounded in [
        ([0, 0, 0, 0.7, 0], [0.7, 0], True),
        ([0, 0, 0, 0, 0.8], [0, 0.8], True),
        ([0, 0, 0, 0.7, 0], [0.7, 0.8], False),
        ([0, 0, 0, 0.9, 1.2], [0.9, 0], False),
    ]:
        assert np.isfinite(predictor.region(state, action).thresholds[0]) == is_bounded
    assert check_coverage(predictor, logged(12, has_arcs=False), step=3).total.unbounded < 180


def test_commands_between_a_keyboards_few_are_bounded():
    log = logged(13, 3000)
    log = replace(log, actions=np.round(log.actions))
    region = fit_regions(rover(model=unicycle), log).region([0, 0, 0, 0.5, 0], [0.5, 0.5])
    assert np.isfinite(region.thresholds[0])


def test_what_the_log_lacks_is_said_in_the_users_words(given):
    lines = advice(given, logged(3, 9000))
    assert "The log has no driving backwards." in lines
    assert any(line.startswith("The log has no stops") and "m/s" in line for line in lines)
    assert "The log has only 6" in "".join(advice(given, logged(3, 12_000, parked=0.95)))


def test_live_regions_allow_for_commands_that_are_not_known_yet(learned, held_out, rng):
    windows = replace(Windows.of(held_out, STEPS), memory=learned.with_history.memory, is_held=True)
    windows = windows.take(windows.has_history & (windows.lengths == STEPS))
    shares = []
    for one in (learned.holding().with_history, learned.with_history):
        batch = one.regions_from(one.forecast(windows.inputs, rng))
        shares.append(batch.contains(windows.outcomes[:, :2])[0][-1].mean())
    assert shares[0] == pytest.approx(0.9, abs=0.03) and shares[1] < 0.85
    batch = learned.holding().with_history.regions_from(batch.forecast)
    errors = tube_errors(batch.forecast, windows.outcomes)
    assert (errors <= batch.tube_widths).all(axis=(0, 1)).mean() == pytest.approx(0.9, abs=0.03)
    monitor = RegionMonitor(learned, rng)
    for row in range(1, 301):
        monitor.observe(held_out.actions[row - 1], held_out.states[row])
    assert monitor.monitor.coverage()[0].share == pytest.approx(0.9, abs=0.05)
    state, actions, history = window(held_out, 300)
    asked = learned.holding().region(state, np.tile(actions[0], (STEPS, 1)), 0, history)
    live = monitor.ahead(actions[0]).region(STEPS - 1)
    assert live.particles == pytest.approx(asked.particles) and live.thresholds == asked.thresholds


def test_the_planner_keeps_the_history_and_clears_turned_regions(learned, held_out, rng):
    def effort(rollouts):
        return ((rollouts.controls - np.array([[0.5], [0]])) ** 2).sum(axis=(0, 1))

    system = rover(position=["x", "y"])
    predictor = decode_regions(encode_regions(learned), system, "memory")
    problem = Problem(Controls([0, -1], [1, 1]), {"effort": effort})
    planner = Planner(predictor, problem, PlannerSettings(samples=32, horizon=STEPS))
    plan = None
    for row in range(88, 101):
        plan = planner.plan(held_out.states[row], rng, plan, held_out.actions[row - 1])
    state, _, history = window(held_out, 100)
    asked = predictor.predict(state, plan.actions[None], history=[one[None] for one in history])
    assert plan.path == pytest.approx(asked.forecast.path[..., 0], abs=1e-5)
    region = asked.region(STEPS - 1)
    clear = []
    for centre in rng.uniform(*(region.bounds() + np.array([[-0.01], [0.01]])), (40, 2)):
        world = World(Obstacle(sphere=(*centre, 1e-4)))
        objective = planner.objective(state, plan.past[-1, 5:], world, past=plan.past)
        rollouts = objective.evaluate(plan.controls[..., None].copy(), rng).rollouts
        clear.append(exposure(rollouts, STEPS)[-1, 0] == CLEAR)
        assert not (clear[-1] and region.contains(centre)[0])
    assert 10 < sum(clear) < 40


def test_the_commands_report_size_and_use_a_logs_history(command, learned, held_out, tmp_path):
    short = replace(held_out, **{key: rows[:300] for key, rows in vars(held_out).items()})
    write_log(tmp_path / "log.csv", short, learned.system.spec)
    save_regions(tmp_path / "rover.npz", learned)
    files = ROVER, "rover.npz", "log.csv"
    report = json.loads(command("regions", "check", *files, "--json", "--plot", "rover.png"))
    assert report["volume"]["mean"] > 0 and report["tube"]["count"] == report["count"] == 299
    boxes = pd.read_csv(io.StringIO(command("regions", "query", *files)))
    state, actions, history = window(short, 200, 1)
    expected = np.transpose(learned.region(state, actions, 0, history).bounds()).ravel()
    assert len(boxes) == 300 and boxes.iloc[200].tolist() == pytest.approx(expected)


def test_a_file_of_version_2_answers_as_it_did():
    folder = TEST / "data/format_2/rover"
    expected = json.loads((folder / "answer.json").read_text())
    predictor = load_regions(folder / "regions.npz", load_task(folder / "task.yaml").system)
    query = expected["state"], expected["actions"], 0, expected["history"]
    assert np.ravel(predictor.region(*query).bounds()) == pytest.approx(
        expected["bounds"], abs=1e-4
    )
    assert predictor.holding().tube(*query).half_widths[-1] == pytest.approx(
        expected["held_tube"], rel=1e-3
    )


@pytest.mark.parametrize("far", [0, 5e6])
def test_a_window_models_particles_keep_to_a_box_and_to_their_mean(learned, rng, far):
    wall = BoxSpace(np.full(2, -np.inf), np.array([far + 0.1, np.inf]), 1e-3)
    walled, free = (
        LearnedModel(learned.system.spec, space).with_arrays(learned.calibration.learned)
        for space in (wall, BoxSpace.free(2))
    )
    near = Inputs.of(np.array([[0, 0, 0, 0.5, 0]]).T, rng.uniform(0, 1, (6, 2, 70)))
    expected = free.rollout(near, 8, 6, rng).astype(float)
    touches = expected[:, 0] > 0.099
    expected[:, 0] = far + np.where(touches, 0.1, expected[:, 0])
    inputs = near._replace(starts=near.starts + np.eye(5, 1) * far)
    assert 0.2 < touches.mean() < 0.9
    assert np.abs(walled.rollout(inputs, 8, 6, rng) - expected).max() < 1e-6
    path = walled.roll(inputs, 8, 6, keep=False).path
    assert np.abs(path[1:] - expected.mean(axis=2)).max() < 1e-6
