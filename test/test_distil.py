"""Compiled stand-ins for slow models. They learn from few queries here, to be quick."""

import time
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from conftest import PUCK, explore, steer_puck

from benchmarks._slow_robots import pendulum, ring
from capture_ros.arrays import single
from capture_ros.errors import InputError
from capture_ros.files.archive import pack, unpack
from capture_ros.files.log_files import write_log
from capture_ros.files.logs import Log
from capture_ros.planning import Planner, PlannerSettings
from capture_ros.regions import (
    FunctionModel,
    Located,
    RegionPredictor,
    Space,
    check_coverage,
    fit_regions,
    load_regions,
    one_at_a_time,
)
from capture_ros.regions.distilling import wall_fitting
from capture_ros.regions.distilling.report import speed_advice
from capture_ros.regions.distilling.walls import measured
from capture_ros.regions.rest import moving_rows
from capture_ros.regions.storage import FORMAT, VERSION, decode_regions, encode_regions
from capture_ros.regions.windows import Windows, split
from capture_ros.tasks import load_task

QUERIES = 6000


@pytest.fixture(scope="module")
def log(puck):
    return explore(puck, 400, seed=1)


@pytest.fixture(scope="module")
def distilled(puck, log):
    return fit_regions(puck.system, log, steps=3, distil=True, queries=QUERIES)


def forecast(predictor, log, steps, count=300):
    rng = np.random.default_rng(0)
    windows = Windows.of(log, steps)
    windows = windows.take(windows.lengths == steps).sample(count, rng)
    return predictor.forecast(windows.inputs, rng), windows


def kinds_of(forecast):
    """Of each particle: (T, L, n)."""
    clouds = np.moveaxis(forecast.particles[:, forecast.system.axes], 1, -1)
    kinds = forecast.system.space.locate(clouds.reshape(-1, clouds.shape[-1])).kinds
    return kinds.reshape(clouds.shape[:-1])


def with_model(system, step):
    return replace(system, model=FunctionModel(step, system.is_angle))


def test_it_covers_each_kind_with_regions_about_as_wide_as_the_models(puck, log, distilled):
    fresh = explore(puck, 300, seed=2)
    own = fit_regions(puck.system, log, steps=3)
    for step in (1, 3):
        coverage = check_coverage(distilled, fresh, step=step)
        assert coverage.overall.share == pytest.approx(0.9, abs=0.025)
        assert coverage.strata["edge"].share == pytest.approx(0.9, abs=0.04)
    assert coverage.volume["mean"] < 1.3**2 * check_coverage(own, fresh, step=3).volume["mean"]


def test_particles_stay_in_the_box_and_touch_it_when_the_robot_does(puck, log, distilled):
    predicted, windows = forecast(distilled, log, 20)
    kinds = kinds_of(predicted)
    assert kinds.min() == 0
    touched = puck.space.locate(windows.outcomes[0, :2].T).kinds > 0
    assert (kinds[0][:, touched] > 0).mean() > 0.75 > 0.05 > (kinds[0][:, ~touched] > 0).mean()


def test_what_was_not_calibrated_is_unbounded(distilled):
    states = [[0.5, 0.3, 0, 0], [0.5, 0.3, 50, 0], [1.5, 0.3, 0, 0], [0.5, 0.3, 1e14, 0]]
    batch = distilled.predict([*states, states[0]], [[0, 0]] * 4 + [[30, 0]])
    assert np.isinf(batch.thresholds[0, 0]).tolist() == [False, True, True, True, True]


def test_a_query_is_the_same_alone_as_in_a_batch(log, distilled):
    batch, windows = forecast(distilled, log, 5, count=70)
    alone = distilled.forecast(windows.take([69]).inputs, np.random.default_rng(1))
    assert np.array_equal(alone.particles[..., 0], batch.particles[..., 69])


def test_a_stored_stand_in_plans_without_the_model(puck, log, distilled, rng):
    system = with_model(puck.system, lambda *_: 1 / 0)
    loaded = decode_regions(encode_regions(distilled), system, "file")
    before, after = (forecast(one, log, 6)[0].particles for one in (distilled, loaded))
    assert np.array_equal(before, after)
    settings = PlannerSettings(samples=128, temperature=0.005)
    planner = Planner(loaded, puck.mission().problem, settings)
    states, _ = steer_puck(planner, puck, rng, 60, [0.1, 0.5, 0, 0])
    assert np.linalg.norm(states[-1, :2] - [0.7, 0.3]) < 0.1


def test_its_calibration_is_refused_for_the_slow_model(puck, distilled):
    with pytest.raises(InputError, match="learned model"):
        RegionPredictor(puck.system, *distilled.calibrations)


def test_damaged_arrays_are_refused(puck, distilled):
    header, arrays = unpack(encode_regions(distilled), FORMAT, VERSION, "file")
    names = [name for name in arrays if "learned_" in name]
    assert len(names) > 20
    for name in names:
        array = arrays[name]
        damaged = [array[None], np.full(array.shape, np.nan), array.astype(np.float16)]
        if array.dtype == np.int64:
            damaged += [np.append(array[1:], 99), np.append(array[1:], -1)]
        if array.ndim and array.size:
            damaged += [array[..., :-1], array[:0]]
        for bad in [*({name: one} for one in damaged if one.size or array.size), {}]:
            kept = {key: value for key, value in arrays.items() if key != name}
            with pytest.raises(InputError, match="fit (it )?again"):
                decode_regions(pack(FORMAT, VERSION, header, kept | bad), puck.system, "file")


def test_it_learns_nothing_from_the_calibration_split_and_bounds_its_queries(puck, log):
    rows = []

    def step(states, actions, rng):
        rows.append(len(states))
        return puck.system.model.step(states[None], actions, 1, rng)[0]

    system = with_model(puck.system, step)
    _, held_out = split(log, moving_rows(system, log), 1, [0.35], np.random.default_rng(0))
    states = log.states.copy()
    states[held_out.rows, 2:] *= 2
    first, second = (
        fit_regions(system, one, distil=True, queries=2000).calibration.learned
        for one in (log, replace(log, states=states))
    )
    assert all(np.array_equal(first[name], second[name]) for name in first)
    assert 2000 <= sum(rows) / 2 <= 2200


def test_parameters_the_previous_action_and_angles():
    task, logger = pendulum()
    log = logger(6000, 1)
    regions = fit_regions(task.system, log, steps=2, distil=True, queries=QUERIES)
    regions = decode_regions(encode_regions(regions), task.system, "file")
    assert regions.system.model.parameters["late"].value == pytest.approx(0.4, abs=0.15)
    errors = [one.calibration.scale[0, 0] for one in (regions, regions.with_history)]
    assert errors[1] < 0.9 * errors[0]
    predicted, _ = forecast(regions.with_history, log, 20)
    assert 3.1 < np.abs(predicted.particles[:, :2]).max() <= np.float32(np.pi)
    assert check_coverage(regions, logger(6000, 2), step=2).overall.share == pytest.approx(
        0.9, abs=0.04
    )


def test_a_pose_and_a_vector_in_the_world_frame(rng):
    def step(states, actions, rng):
        x, y, heading, vx, vy = states.T
        push, turn = rng.normal(actions, 0.05).T
        vx, vy = 0.9 * vx + 0.1 * push * np.cos(heading), 0.9 * vy + 0.1 * push * np.sin(heading)
        return np.column_stack([x + 0.1 * vx, y + 0.1 * vy, heading + 0.1 * turn, vx, vy])

    names = ["x", "y", "heading", "vx", "vy"]
    keys = {"state": names, "action": ["push", "turn"], "period": 0.1, "angles": ["heading"]}
    keys |= {"configuration": names[:2], "pose": names[:3], "world_frame": [names[3:]]}
    system = load_task(keys | {"model": step, "regions": {"distil": True, "steps": 10}}).system
    actions = rng.uniform([0, -2], [3, 2], (4, 60, 2)).repeat(10, axis=0)
    states = [rng.uniform(-1, 1, (60, 5)) * [100, 100, 3, 1, 1]]
    for action in actions:
        states.append(step(states[-1], action, rng))
    log = Log.from_episodes(zip(np.stack(states, 1), actions.swapaxes(0, 1), strict=True))
    predicted, windows = forecast(fit_regions(system, log, queries=QUERIES), log, 10)
    travelled = np.hypot(*(windows.outcomes[-1, :2] - predicted.starts[:2])).mean()
    assert np.hypot(*(predicted.path[-1, :2] - windows.outcomes[-1, :2])).mean() < 0.03 * travelled


@pytest.mark.parametrize("is_quick", [True, False])
def test_a_custom_space_is_kept_to_and_a_slow_one_is_not_asked(is_quick):
    task, logger = ring()
    log = logger(4000, 1)
    with mock.patch.object(wall_fitting, "is_quick", return_value=is_quick):
        regions = fit_regions(task.system, log, distil=True, queries=QUERIES)
    with mock.patch.object(task.space, "locate", wraps=task.space.locate) as locate:
        predicted, windows = forecast(regions, log, 10)
    assert bool(locate.call_count) == is_quick
    kinds = kinds_of(predicted)
    touched = task.space.locate(windows.outcomes[0, :2].T).kinds > 0
    assert (kinds < 0).mean() <= (0 if is_quick else 0.01)
    assert not is_quick or (kinds[0][:, touched] > 0).mean() > 0.6


def test_a_chart_finds_every_wall_of_a_maze(rng):
    labyrinth = load_task("labyrinth")
    space = labyrinth.space
    points = rng.uniform(0, space.maze.size, (20_000, 2))
    kinds = space.locate(points).kinds
    walls = wall_fitting.fit_walls(labyrinth.system, points[kinds >= 0].T, 0, rng).walls
    gaps, _, pushes = measured(walls, single(points.T))
    assert gaps.min(axis=0)[kinds < 0].max() < 0
    assert (gaps.min(axis=0)[kinds == 0] > 0).mean() > 0.995
    sunk = np.flatnonzero(((gaps < 0).sum(axis=0) == 1) & (gaps.min(axis=0) > -1))
    wall = gaps[:, sunk].argmin(axis=0)
    pushed = points[sunk] - gaps[wall, sunk, None] * pushes[wall, :, sunk]
    assert len(sunk) > 100
    assert (space.locate(pushed).kinds > 0).mean() > 0.95


def test_the_walls_of_a_space_with_no_gaps_are_found_beyond_a_plane(rng):
    class Ball(Space):
        kinds = ("free",)

        def locate(self, points):
            return Located(-1 * (np.linalg.norm(points, axis=1) > 1), points)

    keys = {"state": [*"xyz"], "configuration": [*"xyz"], "period": 1, "space": Ball()}
    fitted = wall_fitting.fit_walls(
        load_task(keys).system, rng.uniform(-0.57, 0.57, (3, 999)), 800, rng
    )
    directions = rng.choice([-1, 1], (3, 200)) + rng.normal(0, 0.2, (3, 200))
    directions /= np.linalg.norm(directions, axis=0)
    inner, outer = (measured(fitted.walls, single(r * directions))[0] for r in (0.96, 1.04))
    assert inner.min() > 0 > outer.max()


def test_bad_requests_are_refused(puck, log):
    unnamed = load_task({**puck.spec.model_dump(exclude_unset=True), "model": None})
    broken = with_model(puck.system, lambda states, *_: states * np.nan)
    few = Log.from_episodes([(log.states[:9], log.actions[:8])])
    for system, logs, keys, message in [
        (unnamed.system, log, {}, "names no model"),
        (puck.system, log, {"queries": 5}, "queries"),
        (puck.system, few, {}, "too few"),
        (broken, log, {}, "NaN"),
    ]:
        with pytest.raises(InputError, match=message):
            fit_regions(system, logs, distil=True, **keys)


def test_the_command_reports_the_stand_in(command, puck, log, tmp_path):
    write_log(tmp_path / "log.csv", log, puck.spec)
    fit = ["regions", "fit", PUCK, "log.csv", "--out", "puck.npz", "--queries", 2000]
    with pytest.raises(InputError, match="add --distil"):
        command(*fit)
    printed = command(*fit, "--distil")
    assert "Distilled a stand-in" in printed
    assert "x: model 0.00" in printed
    assert load_regions(tmp_path / "puck.npz", puck.system).calibration.learned


def test_a_slow_model_is_told_to_distil(puck, log):
    @one_at_a_time
    def slow(state, action, rng):
        time.sleep(1e-3)
        return state

    assert "--distil" in speed_advice(with_model(puck.system, slow), log)[0]
    hourly = puck.system.spec.model_copy(update={"period": 3600.0})
    assert not speed_advice(replace(puck.system, spec=hourly), log)
