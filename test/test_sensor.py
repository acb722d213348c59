"""Estimating a state from a noisy, late sensor, and the regions that run from the estimates."""

import json
from dataclasses import replace

import numpy as np
import pytest
import yaml
from conftest import PUCK, TEST, capture
from explored import MARBLE_HELD_OUT, SMALL_MAZE
from scipy.linalg import solve_discrete_are

from capture_ros.errors import InputError
from capture_ros.files.log_files import write_log
from capture_ros.files.logs import Log
from capture_ros.regions import (
    BoxSpace,
    RegionMonitor,
    check_coverage,
    fit_regions,
    load_regions,
    save_regions,
)
from capture_ros.regions.sensing.feasible import nearest_feasible
from capture_ros.runtime import Estimator, Observation
from capture_ros.sim import SimulatedRobot
from capture_ros.tasks import load_task
from capture_ros.tasks.collect import _explore
from capture_ros.tasks.sensor import SimulatedSensor

STORED = TEST / "data/format_2/sensor"
PERIOD, NOISE, PUSH = 0.1, 0.01, 0.5
MOTION, FORCE = np.array([[1, PERIOD], [0, 1]]), np.array([PERIOD**2 / 2, PERIOD])


def slide(states, actions, rng):
    return states @ MOTION.T + (actions + rng.normal(0, PUSH, actions.shape)) * FORCE


def cart(**sensor):
    keys = {"state": ["x", "v"], "action": ["a"], "period": PERIOD, "configuration": ["x"]}
    sensor = {"noise": {"x": NOISE}, "latency": 2 * PERIOD} | sensor
    return load_task(keys | {"model": slide, "sensor": sensor, "regions": {"steps": 2}})


def drive(task, rng, steps, dead_time=0):
    """True states, measurements and commands."""
    sensor = SimulatedSensor(task.spec, rng)
    states, commands = [np.array([rng.normal(), 0])], [np.zeros(1)] * dead_time
    for _ in range(steps):
        commands.append(rng.uniform(-3, 3, 1) - states[-1].sum())
        states.append(slide(states[-1], commands[-1 - dead_time], rng))
    return np.array(states), np.array([*map(sensor.read, states)]), np.array(commands[dead_time:])


def logged(task, rng, runs, dead_time=0):
    return [drive(task, rng, 60, dead_time)[1:] for _ in range(runs)]


def observations(measurements, commands):
    applied = np.vstack([0 * commands[:1], commands])
    stamps = (round(1e9 * PERIOD * step) for step in range(len(applied)))
    return [*map(Observation, stamps, measurements, applied)]


@pytest.fixture(scope="module")
def regions():
    task = cart()
    return fit_regions(task.system, logged(task, np.random.default_rng(1), 150))


def test_the_estimate_is_as_good_as_the_kalman_filter_that_knows_the_truth(regions, rng):
    states, *seen = drive(cart(), rng, 1200)
    estimator = Estimator(regions)
    errors = [estimator.estimate(now).state for now in observations(*seen)] - states
    pushes = PUSH**2 * np.outer(FORCE, FORCE)
    one_ahead = solve_discrete_are(MOTION.T, np.array([[1.0], [0]]), pushes, NOISE**2)
    best = np.sqrt(np.diag(MOTION @ one_ahead @ MOTION.T + pushes))
    assert errors[20:].std(axis=0) == pytest.approx(best, rel=0.12)


@pytest.mark.parametrize("step", [1, 2])
def test_regions_cover_what_the_sensor_will_show(regions, rng, step):
    coverage = check_coverage(regions, logged(cart(), rng, 150), rng, step)
    assert coverage.overall.share == pytest.approx(0.9, abs=0.02)


def test_a_running_robot_is_scored_as_its_log_is_and_is_unbounded_until_settled(regions, rng):
    _, measurements, commands = drive(cart(), rng, 500)
    monitor, estimator, bounded = RegionMonitor(regions, rng), Estimator(regions), []
    for now in observations(measurements, commands):
        monitor.observe(now.applied, now.state, follows=now.stamp > 0)
        if len(bounded) < 20:
            estimator.estimate(now)
            bounded.append(np.isfinite(monitor.ahead([0.0]).thresholds).all())
            assert bounded[-1] == estimator.is_settled
    assert not bounded[2] and bounded[-1] and not monitor.monitor.alarms
    live = monitor.monitor.coverage()[0]
    offline = check_coverage(regions, [(measurements, commands)], rng).overall
    assert live.share == pytest.approx(offline.share, abs=0.025) and live.count > 450


def test_lost_measurements_are_bridged_and_a_long_gap_starts_afresh(regions, rng):
    states, *seen = drive(cart(), rng, 40)
    estimator, stream = Estimator(regions), observations(*seen)
    for now in [*stream[:20], *stream[21:28]]:
        estimate = estimator.estimate(now)
    assert estimator.is_settled and abs(estimate.state[0] - states[27, 0]) < 0.1
    assert (estimator.estimate(stream[27]).state == estimate.state).all()
    estimator.estimate(stream[35])
    assert not estimator.is_settled
    with pytest.raises(InputError, match="measurement"):
        estimator.estimate(stream[36]._replace(state=states[36]))


@pytest.mark.parametrize("glitch", [0.5, 1e3, 1e8])
def test_the_estimate_recovers_from_a_wild_measurement(regions, rng, glitch):
    states, measurements, commands = drive(cart(), rng, 40)
    measurements[15] += glitch
    estimator = Estimator(regions)
    *_, last = map(estimator.estimate, observations(measurements, commands))
    assert last.state == pytest.approx(states[-1], abs=0.4)


def test_a_dead_time_is_found_through_the_sensor(rng):
    fitted = fit_regions(cart().system, logged(cart(), rng, 60, dead_time=2))
    assert fitted.with_history.calibration.dead_time == 2
    coverage = check_coverage(fitted, logged(cart(), rng, 60, dead_time=2), rng)
    assert coverage.overall.share == pytest.approx(0.9, abs=0.03)


def test_a_fitted_file_keeps_its_filter_and_refuses_another_sensor(regions, tmp_path, rng):
    save_regions(tmp_path / "cart.npz", regions)
    log = logged(cart(), rng, 1)
    loaded = load_regions(tmp_path / "cart.npz", cart().system)
    assert (loaded.read(log).states == regions.read(log).states).all()
    exact = replace(cart().system, spec=cart().system.spec.model_copy(update={"sensor": None}))
    for system in (cart(latency=0).system, exact):
        with pytest.raises(InputError, match="sensor"):
            load_regions(tmp_path / "cart.npz", system)


@pytest.mark.parametrize(
    ("sensor", "complaint"),
    [
        ({"noise": {"v": 0.1}}, "add 'x'"),
        ({"noise": {"x": 0.1, "y": 0.1}}, "'y' is not one of"),
        ({"noise": {"x": 0}}, "greater than 0"),
        ({"latency": 80}, "in seconds"),
    ],
)
def test_a_bad_sensor_is_refused(sensor, complaint):
    with pytest.raises(InputError, match=complaint):
        cart(**sensor)


def test_the_verifier_and_the_bands_refuse_a_sensor():
    with pytest.raises(InputError, match="sensor"):
        _ = cart().black_box


def test_too_short_a_log_is_refused(regions, rng):
    short = [drive(cart(), rng, 2)[1:] for _ in range(30)]
    with pytest.raises(InputError, match="too short"):
        fit_regions(cart().system, short)
    with pytest.raises(InputError, match="no run of"):
        check_coverage(regions, short)


def test_a_point_in_a_wall_moves_to_the_nearest_one_outside(rng):
    space = BoxSpace(np.zeros(2), np.ones(2), 1e-6)
    points = rng.choice([0, 1, 0.5], (300, 2)) + rng.normal(0, 0.01, (300, 2))
    moved = nearest_feasible(space, points, np.full(2, 0.01))
    assert (space.locate(moved).kinds >= 0).all()
    distances = [np.linalg.norm(one - points, axis=1) for one in (moved, points.clip(0, 1))]
    assert (distances[0] <= 1.5 * distances[1] + 1e-3).all()
    assert np.abs(moved - points.clip(0, 1)).mean() < 0.01 / 20


def test_the_camera_is_noisy_and_late_and_shows_no_velocity():
    robots = [
        SimulatedRobot(load_task(name, SMALL_MAZE)) for name in ("labyrinth-camera", "labyrinth")
    ]
    truths, errors = [robots[0].truth().state], []
    for step in range(200):
        for robot in robots:
            robot.command(0.3 * np.cos([step, step + 1.0]))
        errors.append(robots[0].observe().state - truths[-1][[0, 2, 4, 5]])
        truths.append(robots[0].true_state)
    assert np.sqrt(np.mean(np.square(errors), axis=0)) == pytest.approx(
        [3e-4, 3e-4, 2e-3, 2e-3], rel=0.15
    )
    assert (robots[0].true_state == robots[1].true_state).all()


def test_the_marble_is_identified_and_steered_through_the_camera(tmp_path, rng):
    task, true = load_task("labyrinth-camera", SMALL_MAZE), MARBLE_HELD_OUT.read()
    runs = np.split(np.arange(len(true.runs)), np.flatnonzero(np.diff(true.runs)) + 1)[:300]
    log = Log.from_episodes(
        (
            np.array([*map(SimulatedSensor(task.spec, rng).read, true.states[rows])]),
            true.actions[rows[:-1]],
        )
        for rows in runs
    )
    fitted = fit_regions(task.system, log, rng)
    assert fitted.fit.values["rolling"] == pytest.approx(5 / 7, abs=0.08)
    save_regions(tmp_path / "camera.npz", fitted)
    (tmp_path / "params.yaml").write_text("region_server: {ros__parameters: {fitted: camera.npz}}")
    options = "--sensor", "camera", "--maze", SMALL_MAZE, "--params", "params.yaml", "--no-ros"
    done = capture("demo", "labyrinth", *options, "--out", "run", "--json", cwd=tmp_path)
    summary = json.loads(done.stdout)
    assert summary["outcomes"] == ["success"] and summary["coverage"] > 0.75
    assert (tmp_path / "run/log.csv").read_text().startswith("episode,t,x,vx,y,vy,")


def test_the_commands_take_a_log_of_only_what_was_measured(command, tmp_path, rng):
    keys = yaml.safe_load(PUCK.read_text())
    keys |= {key: f"{PUCK.parent}/{keys[key]}" for key in ("model", "plant")}
    keys |= {"costs": {}, "sensor": {"noise": {"x": 0.002, "y": 0.002}, "latency": 0.05}}
    (tmp_path / "task.yaml").write_text(yaml.safe_dump(keys))
    task = load_task(tmp_path / "task.yaml")
    for name, seed in (("fit.csv", 1), ("new.csv", 2)):
        write_log(tmp_path / name, Log.from_episodes(_explore(task, 4000, [seed])), task.spec)
    assert (tmp_path / "fit.csv").read_text().startswith("episode,t,x,y,fx,fy\n")
    assert "Fitted a filter" in command("regions", "fit", "task.yaml", "fit.csv", "--out", "f.npz")
    text = command("regions", "check", "task.yaml", "f.npz", "new.csv", "--json")
    assert yaml.safe_load(text)["coverage"] == pytest.approx(0.9, abs=0.03)


def stored_answer(predictor):
    """The estimate after a made-up run, and the region from there."""
    steps = np.arange(13.0)[:, None]
    estimator = Estimator(predictor)
    *_, now = map(estimator.estimate, observations(0.02 * steps, np.sin(steps[:-1])))
    history = np.hsplit(estimator.past, [2])
    return [*now.state, *np.ravel(predictor.region(now.state, [0.5], history=history).bounds())]


def test_a_stored_filter_and_dead_time_answer_as_they_did():
    predictor = load_regions(STORED / "regions.npz", load_task(STORED / "task.yaml").system)
    assert predictor.fit.dead_time == 1
    expected = json.loads((STORED / "answer.json").read_text())
    assert stored_answer(predictor) == pytest.approx(expected, rel=1e-4)
