"""`safe` means safe, on tasks that are not our own. Each is held against the true rollout."""

from dataclasses import replace

import numpy as np
import pytest
from closed_loops import BANDS, CART, Loops, cart_starts, is_safe

from benchmarks._band_coverage import holds
from capture_ros.bands import BandMonitor, Checker, Obstacle, fit_bands, load_bands, save_bands
from capture_ros.errors import InputError
from capture_ros.tasks.task_file import TaskFile

LOGGED = BANDS | {"calibration": None}


@pytest.fixture
def loops(tmp_path):
    return Loops(tmp_path)


def assert_right(safe, violates, useful=0.75):
    """A violation needs a miss and a constraint just there, so it is far rarer than alpha."""
    assert 0.05 < violates.mean() < 0.95
    assert (safe & violates).mean() <= 0.01
    assert safe[~violates].mean() > useful


@pytest.mark.parametrize("column", ["goal", "setpoint_x"])
def test_a_logged_setpoint_is_used(loops, rng, column):
    def draw(count):
        goals = rng.uniform(0.3, 0.9, count)
        starts = rng.uniform([-0.5, -0.5], [2.5, 0.5], (count, 2)) + np.outer(goals, [1, 0])
        return starts, goals, loops.servo(starts, goals)

    box = loops.black_box(
        action=["goal"] * (column == "goal"), setpoint=["x"], limits={"x": [0.7, 5]}
    )
    _, goals, runs = draw(400)
    bands = fit_bands(box, loops.log(runs, **{column: goals}), rng, **LOGGED)
    starts, goals, runs = draw(300)
    assert_right(is_safe(bands, starts, goals[:, None]), (runs[..., 0] < 0.7).any(axis=1))


def test_a_log_whose_setpoint_is_unknown_or_moves_is_refused(loops, rng):
    runs = loops.servo(cart_starts(60, rng), 0.5, steps=100)
    with pytest.raises(InputError, match="settle at x = 0.5.*add the columns setpoint_x"):
        fit_bands(loops.black_box(setpoint=["x"]), loops.log(runs), rng, **LOGGED)
    goals = np.tile(np.where(np.arange(101) < 30, 0.5, 0.6), (60, 1))
    box = loops.black_box(action=["goal"], setpoint=["x"])
    with pytest.raises(InputError, match="with one setpoint"):
        fit_bands(box, loops.log(runs, goal=goals), rng, **LOGGED)


@pytest.mark.parametrize(
    ("action", "expected"),
    [
        (["a", "b"], ("a", "b")),
        (["goal_y", "goal_x"], ("goal_x", "goal_y")),
        (["mode", "setpoint_y", "setpoint_x"], ("setpoint_x", "setpoint_y")),
        (["a", "b", "c"], ()),
    ],
)
def test_which_actions_are_the_setpoint(action, expected):
    spec = TaskFile(state=["x", "y", "z"], action=action, setpoint=["x", "y"], period=1)
    assert spec.setpoint_actions == expected


def test_a_simulator_that_stops_at_failure(loops, rng):
    keys = {**CART, "rollout": "cart_until_off_track", "limits": {"x": [-1.5, 1.5]}}
    box = loops.black_box(**keys, failure="off_track")
    path = loops.folder / "bands.npz"
    save_bands(path, fit_bands(box, rng=rng, **BANDS))
    bands = load_bands(path, box)
    starts = cart_starts(500, rng)
    truth = loops.cart(starts)[:, :61]
    assert_right(is_safe(bands, starts), (np.abs(truth[..., 0]) > 1).any(axis=1))
    assert holds(bands.bands(starts), truth).mean() == pytest.approx(0.95, abs=0.04)
    found = Checker(bands).check([0.9, 1.9])
    assert found.reason == "failure criterion" and found.time <= 0.1
    assert np.isfinite(found.band.upper[0]).all() and np.isinf(found.band.upper[3:]).all()
    assert np.isinf(bands.control_points(found.band).upper).all()
    for changed in ({}, {"failure": "far_off_track"}):
        with pytest.raises(InputError, match="failure criterion differs"):
            load_bands(path, loops.black_box(**keys, **changed))


def test_a_small_failure_set_is_found_within_the_tube(loops, rng):
    box = loops.black_box(**CART, rollout="servo", failure="in_pit", noise={"x": 0.02, "v": 0.02})
    starts = cart_starts(600, rng)
    safe = is_safe(fit_bands(box, rng=rng, **BANDS), starts + rng.normal(0, 0.02, starts.shape))
    assert_right(safe, np.array([loops.in_pit(run).any() for run in loops.servo(starts)]), 0.6)


@pytest.mark.parametrize("rollout", ["swinging_until_home", "swinging_frozen_at_home"])
def test_a_simulator_that_stops_at_success_while_it_moves(loops, rng, rollout):
    keys = {"starts": {"x": [0.3, 1], "v": [-0.5, 0.5]}, "limits": {"x": [-0.3, 5]}}
    box = loops.black_box(**keys, rollout=rollout, success="home")
    bands = fit_bands(box, rng=rng, **BANDS)
    starts = rng.uniform([0.3, -0.5], [1, 0.5], (300, 2))
    truth = loops.swinging(starts)
    violates = (truth[..., 0] < -0.3).any(axis=1)
    assert violates.mean() > 0.3 and not is_safe(bands, starts)[violates].any()
    assert holds(bands.bands(starts), truth).mean() == pytest.approx(0.95, abs=0.04)
    roomy = loops.black_box(**keys | {"limits": {"x": [-1.2, 5]}}, success="home")
    assert is_safe(replace(bands, black_box=roomy), starts).mean() > 0.9


def test_runs_that_end_at_once_cannot_be_extrapolated_and_are_misses(loops, rng):
    keys = {"rollout": "slow_until_home", "success": "home", "horizon": 0.5}
    bands = fit_bands(
        loops.black_box(**keys, starts={"x": [0.09, 1], "v": [0, 1]}), rng=rng, **BANDS
    )
    assert 0 < np.isinf(bands.scores.of(0)).mean() < 0.03 and bands.band([0.5, 0.5]).bounded
    with pytest.raises(InputError, match="let it run to the horizon"):
        fit_bands(loops.black_box(**keys, starts={"x": [0, 0.09], "v": [0, 1]}), rng=rng, **BANDS)


@pytest.mark.parametrize("criteria", [{}, {"failure": "far_off_track"}])
def test_a_rollout_that_ends_early_for_no_reason_is_refused(loops, rng, criteria):
    box = loops.black_box(starts=CART["starts"], rollout="servo", horizon=9.0, **criteria)
    with pytest.raises(InputError, match="ended before the horizon.*return 181 rows"):
        fit_bands(box, rng=rng, **BANDS)


@pytest.fixture(scope="module")
def turntable(tmp_path_factory):
    loops = Loops(tmp_path_factory.mktemp("turntable"))
    keys = {"angles": ["x"], "position": ["x"], "rollout": "turntable"}
    keys["starts"] = {"x": [-3.14159, 3.14159], "v": [-2, 2]}
    return loops, keys, fit_bands(loops.black_box(**keys), rng=np.random.default_rng(0), **BANDS)


@pytest.mark.parametrize(
    ("constraint", "forbidden"),
    [
        ({"obstacles": [{"box": [-3.0, -2.8]}]}, (-3.0, -2.8)),
        ({"obstacles": [{"box": [9.3, 9.6]}]}, (9.3, 9.6)),
        ({"obstacles": [{"sphere": [3.1, 0.1]}], "radius": 0.1}, (2.9, 3.3)),
        ({"obstacles": [{"half_space": [1, 2.5]}]}, (2.5, np.pi)),
        ({"limits": {"x": [1.5, 5]}}, (5, 1.5 + 2 * np.pi)),
        ({"limits": {"x": [-np.inf, 2.5]}}, (2.5, np.pi)),
        ({"limits": {"x": [-2.8, 100]}}, (-np.pi, -2.8)),
    ],
)
def test_angles_wrap_for_obstacles_and_limits(turntable, rng, constraint, forbidden):
    loops, keys, bands = turntable
    starts = rng.uniform([-np.pi, -2], [np.pi, 2], (400, 2))
    past = (loops.turntable(starts)[..., 0] - forbidden[0]) % (2 * np.pi)
    starts[:, 0] += 2 * np.pi * rng.integers(-2, 3, 400)
    safe = is_safe(replace(bands, black_box=loops.black_box(**keys, **constraint)), starts)
    assert_right(safe, (past < forbidden[1] - forbidden[0]).any(axis=1), 0.9)


def test_a_whole_turn_is_no_limit_and_a_query_s_obstacle_wraps(turntable):
    loops, keys, bands = turntable
    checker = Checker(replace(bands, black_box=loops.black_box(**keys, limits={"x": [-4, 4]})))
    assert checker.check([3, 1.9]).verdict.value == "safe"
    assert checker.check([3, 1.9], (), [Obstacle(name="pin", box=(-2, -2))]).reason == "pin"


@pytest.fixture(scope="module", params=[{}, {"x": 0.005, "v": 0.02}])
def servo(tmp_path_factory, request):
    loops = Loops(tmp_path_factory.mktemp("servo"))
    keys = {"action": ["goal"], "setpoint": ["x"], "starts": {"x": [-2, 2], "v": [-2, 2]}}
    box = loops.black_box(**keys, rollout="servo", noise=request.param)
    return loops, fit_bands(box, rng=np.random.default_rng(0), **BANDS | {"budget": 2000})


@pytest.mark.parametrize("damping", [4.0, 2.0])
def test_the_monitor_follows_a_moving_setpoint(servo, rng, damping):
    loops, bands = servo
    watcher = BandMonitor(bands)
    state = np.zeros(2)
    goal = np.zeros(1)
    watcher.begin(state)
    for goal[0] in np.sin(0.025 * np.arange(1500)):
        state[:] = loops.servo(state[None], goal[0], damping, steps=1)[0, 1]
        watcher.observe(goal, state + rng.normal(size=2) * bands.black_box.spec.noise_levels)
    coverage = watcher.monitor.coverage()[0]
    assert coverage.count == 25 and watcher.monitor.alarms == (damping == 2)
    assert (coverage.share > 0.9) == (damping == 4)


def test_single_steps_are_not_reported_as_covered_trajectories(servo, rng):
    watcher = BandMonitor(servo[1])
    for first, second in servo[0].servo(cart_starts(50, rng), steps=1):
        watcher.begin(first)
        watcher.observe([0], second)
    assert watcher.monitor.count == 49 and watcher.monitor.coverage()[0].share is None


def test_a_check_leaves_its_arguments_alone(servo):
    checker = Checker(servo[1])
    state = np.array([1.0, 0])
    setpoint = np.array([0.5, 0])
    ends = [checker.check(state, setpoint).band.mean[-1, 0] for _ in range(2)]
    assert ends == pytest.approx([0.51, 0.51], abs=0.01) and setpoint.tolist() == [0.5, 0]
