from dataclasses import replace

import numpy as np
import pytest
from conftest import CART, edited_task, write_runs
from scipy.interpolate import make_lsq_spline

from benchmarks._band_coverage import holds, tube_holds
from capture_ros.bands import (
    Checker,
    Obstacle,
    Verdict,
    fit_bands,
    load_bands,
    save_bands,
)
from capture_ros.bands.runs import Runs
from capture_ros.bands.splines import fit_matrices, fit_residuals, knots_for
from capture_ros.errors import InputError
from capture_ros.robots.lqr_quadrotor import system
from capture_ros.tasks import load_task
from capture_ros.trajectories.rollout_cache import RolloutCache
from capture_ros.world.obstacles import SHAPES
from capture_ros.world.sweeps import first_touch

QUICK = {"budget": 1200, "calibration": 2000, "effort": 0.5}
HOVER = np.zeros(12)


@pytest.fixture(scope="module")
def quadrotor():
    task = load_task("lqr_quadrotor")
    return load_bands(task.fitted("bands", ""), task.black_box)


@pytest.fixture(scope="module")
def free_cart(cart):
    """With no criteria, so that no run ends early."""
    return replace(cart, spec=cart.spec.model_copy(update={"success": None, "failure": None}))


@pytest.mark.parametrize("form", ["spectral", "published"])
def test_joint_coverage_from_both_sides(free_cart, tmp_path, rng, form):
    settings = QUICK | {"form": form, "effort": 0.5 if form == "spectral" else 0.15}
    save_bands(tmp_path / "bands.npz", fit_bands(free_cart, rng=rng, **settings))
    predictor = load_bands(tmp_path / "bands.npz", free_cart)
    runs = Runs.from_rollouts(free_cart, predictor.starts, 6000, rng, RolloutCache(free_cart))
    for alpha, slack in ((0.05, 0.018), (0.2, 0.03)):
        bands = predictor.at_alpha(alpha).bands(runs.starts)
        assert holds(bands, runs.paths).mean() == pytest.approx(1 - alpha, abs=slack)
    assert np.array_equal(bands.mean[:, 0], runs.starts)
    assert (bands.upper - bands.lower).mean() < (0.05 if form == "spectral" else 2)
    assert (predictor.model.rates.real < 0).all()
    later = replace(predictor.model, times=np.array([0.05, 0.075, 1e6]))(runs.starts[:5]).mean
    assert later[:, 0] == pytest.approx(predictor.model(runs.starts[:5]).mean[:, 1])
    assert np.isfinite(later).all()


def test_sensor_noise_is_calibrated_for(tmp_path, rng):
    noisy = edited_task(
        tmp_path, CART, ("task.yaml", "horizon", "noise: {x: 0.02, v: 0.05}\nhorizon")
    )
    predictor = fit_bands(noisy.black_box, rng=rng, **QUICK)
    true = predictor.starts.sample(4000, rng)
    bands = predictor.bands(true + rng.normal(size=true.shape) * (0.02, 0.05))
    held = holds(bands, np.array(noisy.black_box.rollout(true))[:, :61])
    assert held[bands.bounded].mean() == pytest.approx(0.95, abs=0.025)
    save_bands(tmp_path / "bands.npz", predictor)
    with pytest.raises(InputError, match="whose noise differs"):
        load_bands(tmp_path / "bands.npz", load_task(CART).black_box)


def test_logs_alone_and_too_few_of_them(free_cart, tmp_path, rng):
    starts = rng.uniform(-0.5, 0.5, (900, 2))
    paths = free_cart.rollout(starts)
    predictor = fit_bands(free_cart, [write_runs(tmp_path / "a.csv", paths[:450])], rng, effort=0.3)
    bands = predictor.bands(starts[450:])
    assert 0.88 < holds(bands, np.array(paths[450:])[:, :61])[bands.bounded].mean() < 1
    assert bands.bounded.mean() > 0.95 and not predictor.band([0, 1.5]).bounded
    cut = [path[: 121 if index % 3 else 20] for index, path in enumerate(paths[:90])]
    for some, reason in (
        (paths[:30], "needs 19 calibration runs"),
        (cut, "end before the horizon"),
    ):
        few = fit_bands(free_cart, [write_runs(tmp_path / "b.csv", some)], rng, effort=0.02)
        found = Checker(few).check([0, 0])
        assert found.verdict == Verdict.UNKNOWN and reason in found.reason


def test_diverging_runs_do_not_widen_the_other_bands(tmp_path, rng):
    edit = ("cart.py", "-1, 1)", "-1, 1) + 300 * (x - 1.5).clip(0, 1e6)")
    box = edited_task(tmp_path, CART, edit, ("task.yaml", "[-2, 2]", "[-1.4, 1.4]")).black_box
    predictor = fit_bands(box, rng=rng, **QUICK)
    assert np.abs(box.rollout(np.array([[1, 1.4]]))[0]).max() > 1e6
    band = predictor.band([0.2, 0])
    assert (band.upper - band.lower).max() < 0.5


def test_an_angle_is_followed_through_its_seam(tmp_path, rng):
    (tmp_path / "spin.py").write_text(
        "import numpy as np\n"
        "def rollout(s): return np.angle(np.exp(1j * (s[:, None] + np.c_[:11] / 2)))"
    )
    (tmp_path / "task.yaml").write_text(
        "{state: [a], angles: [a], period: 0.1, horizon: 1,"
        " rollout: 'spin.py:rollout', starts: {a: [-3, 3]}}"
    )
    box = load_task(tmp_path / "task.yaml").black_box
    band = fit_bands(box, rng=rng, budget=100, effort=0.1).band([2.0])
    assert band.mean[:, 0] == pytest.approx(2 + np.arange(11) / 2, abs=0.02)


def test_the_tube_holds_between_the_samples(quadrotor, rng):
    starts = quadrotor.starts.sample(400, rng)
    bands = quadrotor.bands(starts)
    fine = system.integrate(starts, system.gain(), 10)
    assert holds(bands, fine[:, ::10]).mean() == pytest.approx(0.95, abs=0.035)
    assert tube_holds(bands, fine).mean() > 0.93
    unit = quadrotor.scaling.unit
    assert (2 * bands.tube / unit).mean() < 1.25 * ((bands.upper - bands.lower) / unit).mean()
    residuals = fit_residuals(bands.times, bands.mean, fine[:, ::10], unit)
    allowed = quadrotor.control_points(quadrotor.band(HOVER)).residual
    assert (residuals <= allowed).all(axis=1).mean() == pytest.approx(0.95, abs=0.035)


def test_control_points_hold_the_spline_of_any_trajectory_in_the_band(quadrotor, rng):
    for start in quadrotor.starts.sample(20, rng):
        band = quadrotor.band(start)
        points = quadrotor.control_points(band)
        row = rng.integers(len(points.times))
        worst = fit_matrices(band.times, points.knots)[1][row, :, None] > 0
        for shares in (rng.random(band.mean.shape), rng.integers(2, size=band.mean.shape), worst):
            path = band.lower + shares * (band.upper - band.lower)
            fitted = make_lsq_spline(band.times, path, points.knots).c
            assert (points.lower - 1e-9 <= fitted).all() and (fitted <= points.upper + 1e-9).all()
        assert fitted[row] == pytest.approx(points.upper[row], abs=1e-9)


def test_knots_follow_activity_and_stay_well_conditioned(rng):
    for _ in range(200):
        times = np.arange(rng.integers(8, 300)) * 10 ** rng.uniform(-3, 0)
        mean = (
            rng.normal(size=(len(times), 2))
            * (rng.random((len(times), 1)) < rng.random())
            * 10 ** rng.uniform(-4, 2)
        )
        assert np.linalg.cond(fit_matrices(times, knots_for(times, mean, np.ones(2)))[0]) < 100
    times = np.linspace(0, 2.5, 251)
    gaps = np.diff(knots_for(times, np.exp(-8 * times)[:, None], np.ones(1))[3:-3])
    assert gaps[0] < gaps[-1] / 4


def test_a_wall_thinner_than_one_step_is_found(quadrotor):
    start = HOVER + np.eye(12)[3] * 2.5
    point = replace(
        quadrotor.black_box,
        constraints=quadrotor.black_box.constraints.model_copy(update={"radius": 0.0}),
    )
    checker = Checker(replace(quadrotor, black_box=point))
    band = quadrotor.band(start)
    wall = band.mean[10:12, 0].mean()
    assert band.upper[10, 0] < wall < band.lower[11, 0]
    assert checker.check(start).verdict == Verdict.SAFE
    found = checker.check(start, (), [Obstacle(name="film", box=(wall, -1, -1, wall, 1, 1))])
    assert (found.verdict, found.reason) == (Verdict.UNSAFE, "film") and 0.10 < found.time < 0.11


def test_sweeps_never_miss_a_touch_and_are_tight_without_width(rng):
    shares = np.linspace(0, 1, 2001)[:, None]
    for trial in range(600):
        ends = rng.normal(size=(2, 3))
        corner = rng.normal(size=3) / 2
        size = rng.random(3)
        half = rng.random(3) * 0.3 * (trial % 2)
        shape = trial % 3
        points = ends[0] + shares * (ends[1] - ends[0]) + half * rng.choice((-1, 1), (2001, 3))
        values, inside = [
            (
                [*corner, *(corner + size)],
                ((points >= corner) & (points <= corner + size)).all(axis=1),
            ),
            ([*corner, size[0]], np.linalg.norm(points - corner, axis=1) <= size[0]),
            ([*corner, size[0]], points @ corner >= size[0]),
        ][shape]
        found = first_touch(ends, half[None], 0.0, {SHAPES[shape]: np.array([values])})[0]
        truth = shares[inside.argmax(), 0] if inside.any() else np.inf
        assert found <= truth + 1e-9 and (half.any() or found == pytest.approx(truth, abs=1e-3))


def test_verdicts(quadrotor):
    checker = Checker(quadrotor)
    assert checker.check(HOVER, [0, -1, 0]).verdict == Verdict.SAFE
    assert checker.check(HOVER, [2, 2, 0]).reason == "pillar"
    assert checker.check(HOVER, [-2.5, 0, 1.2]).reason == "balloon"
    assert checker.check(HOVER - 3 * np.eye(12)[2], [0, 0, -4.5]).reason == "floor"
    far = checker.check(HOVER, [6, 0, 0])
    assert far.verdict == Verdict.UNKNOWN and np.isinf(far.band.upper).all()
    assert np.isinf(quadrotor.control_points(far.band).lower).all()
    assert checker.check(HOVER, np.eye(12)[3]).verdict == Verdict.UNKNOWN
    moved = checker.check(HOVER + 30 * np.eye(12)[0], 31 * np.eye(12)[0])
    assert moved.verdict == Verdict.SAFE and moved.band.mean[-1, 0] == pytest.approx(
        31 - 0.363, abs=0.01
    )
    tight = quadrotor.black_box.constraints.model_copy(update={"limits": {"pitch": (-1, 0.03)}})
    found = Checker(
        replace(quadrotor, black_box=replace(quadrotor.black_box, constraints=tight))
    ).check(HOVER, [0.9, -2, 0])
    crossing = (
        0.01 * (system.rollout(-np.pad([[0.9, -2, 0]], ((0, 0), (0, 9))))[0, :, 7] > 0.03).argmax()
    )
    assert found.reason == "upper limit of pitch" and crossing - 0.02 < found.time <= crossing
    for setpoint, obstacles in (
        ([1, 2], []),
        ([np.nan] * 3, []),
        ([], [Obstacle(sphere=(0, 0, 1))]),
    ):
        with pytest.raises(InputError):
            checker.check(HOVER, setpoint, obstacles)
