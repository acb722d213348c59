import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from conftest import explore

from capture_ros.cli.answers import answer_table
from capture_ros.draws import BulkGenerator
from capture_ros.errors import InputError
from capture_ros.files.logs import Log
from capture_ros.lanes import WIDTH
from capture_ros.regions import (
    BoxSpace,
    FunctionModel,
    Inputs,
    ParticleModel,
    RegionMonitor,
    RegionPredictor,
    System,
    check_coverage,
    fit_regions,
)
from capture_ros.regions.contraction import contract, contracted
from capture_ros.regions.storage import decode_regions, encode_regions
from capture_ros.regions.windows import Windows, split
from capture_ros.tasks import load_task
from capture_ros.tasks.task_file import TaskFile


@pytest.fixture(scope="module")
def held_out(puck):
    return explore(puck, 2500, seed=2)


def walk(angles=()):
    """A random walk in free space, and a model with a fifth of its noise."""
    spec = TaskFile(state=["a"], configuration=["a"], angles=angles, period=1)
    model = FunctionModel(lambda s, a, rng: s + rng.normal(0, 0.02, s.shape), [bool(angles)])
    return System(spec, BoxSpace.free(1), model)


def walk_log(rng, episodes, steps, wrapped=False):
    paths = rng.uniform(-3, 3, (episodes, 1)) + rng.normal(0, 0.1, (episodes, steps + 1)).cumsum(1)
    paths = (paths + np.pi) % (2 * np.pi) - np.pi if wrapped else paths
    return Log.from_episodes((path[:, None], np.empty((steps, 0))) for path in paths)


@pytest.mark.parametrize("step", [1, 2, 3])
def test_coverage_holds_from_both_sides_in_each_kind(puck_regions, held_out, rng, step):
    strata = check_coverage(puck_regions, held_out, rng, step).strata
    assert list(strata) == ["free", "edge", "corner"]
    assert [part.share for part in strata.values()] == pytest.approx([0.9] * 3, abs=0.025)


def test_alpha_can_be_chosen_after_fitting(puck_regions, held_out, rng):
    coverage = check_coverage(puck_regions.at_alpha(0.3), held_out, rng)
    assert coverage.overall.share == pytest.approx(0.7, abs=0.02)


def test_the_baselines_miss_what_local_calibration_holds(puck, puck_log, held_out, rng):
    pooled, trusting = (
        check_coverage(fit_regions(puck.system, puck_log, rng, grouping=grouping), held_out, rng)
        for grouping in ("global", "uncalibrated")
    )
    assert pooled.overall.share == pytest.approx(0.9, abs=0.01)
    assert max(abs(part.share - 0.9) for part in pooled.strata.values()) > 0.04
    assert trusting.strata["free"].share < 0.5


def test_mean_coverage_over_small_logs_is_the_conformal_one(rng):
    system = walk()
    test = walk_log(rng, 400, 1)
    shares = []
    for _ in range(150):
        predictor = fit_regions(system, walk_log(rng, 60, 1), rng, alpha=0.2)
        shares.append(check_coverage(predictor, test, rng).overall.share)
    assert 0.78 < np.mean(shares) < 0.84


def test_wrapping_does_not_widen_regions(rng):
    predictor = fit_regions(walk(["a"]), walk_log(rng, 400, 20, wrapped=True), rng)
    coverage = check_coverage(predictor, walk_log(rng, 400, 20, wrapped=True), rng)
    assert coverage.overall.share == pytest.approx(0.9, abs=0.02)
    assert np.diff(predictor.region([3.14], [], rng).bounds(), axis=0) < 0.5


def test_one_long_run_is_enough(rng):
    log = walk_log(rng, 1, 8000, wrapped=True)
    coverage = check_coverage(fit_regions(walk(["a"]), log, rng), walk_log(rng, 400, 20, True), rng)
    assert coverage.overall.share == pytest.approx(0.9, abs=0.02)


def test_a_kind_never_seen_is_unbounded_and_the_others_are_not(puck, puck_log, rng):
    cornered = puck_log.runs[puck.space.locate(puck_log.states[:, :2]).kinds == 2]
    kept = ~np.isin(puck_log.runs, cornered)
    log = Log(*(part[kept] for part in vars(puck_log).values()))
    region = fit_regions(puck.system, log, rng).region([0.5, 0.3, 0, 0], [0, 0], rng)
    assert np.isinf(region.thresholds).tolist() == [False, False, True]
    assert region.contains([[0, 0], [1, 0.6], [0, 0.3], [0.9, 0.3]]).tolist() == [1, 1, 0, 0]


@pytest.mark.parametrize("steps", [1, 5])
def test_too_little_data_is_unbounded(rng, steps):
    log = walk_log(rng, 1, steps)
    fitted = fit_regions(walk(), log, rng, steps=2)
    predictor = decode_regions(encode_regions(fitted), walk(), "memory")
    assert np.ravel(predictor.region(log.states[0], [], rng).bounds()).tolist() == [-np.inf, np.inf]
    coverage = check_coverage(predictor, log, rng)
    assert (coverage.overall.share, coverage.unbounded) == (None, {"free": steps})


@pytest.mark.parametrize(
    ("state", "action"),
    [([0.5, 0.3, 9, 0], [0, 0]), ([0.5, 0.3, 0, 0], [0, -50]), ([-0.01, 0.3, 0, 0], [0, 0])],
)
def test_a_query_outside_the_calibration_is_unbounded(puck_regions, rng, state, action):
    region = puck_regions.region(state, action, rng)
    assert np.ravel(region.bounds()).tolist() == [0, 0, 1, 0.6]
    assert region.contains([[0.9, 0.1], [1.1, 0.1]]).tolist() == [True, False]


def test_batches_single_regions_and_p_values_agree(puck_regions, held_out, rng):
    windows = Windows.of(held_out, 3).sample(300, rng)
    batch = puck_regions.regions_from(puck_regions.forecast(windows.inputs, rng))
    points = windows.outcomes[:, :2]
    inside = batch.contains(points)[0]
    assert np.array_equal(inside, batch.p_values(points) > 0.1)
    for step, sample in np.ndindex(inside.shape):
        assert batch.region(step, sample).contains(points[step, :, sample]) == inside[step, sample]


@pytest.mark.parametrize(("step", "window", "kept"), [(2, 3, 1.0), (3, 3, 0.4), (1, 1, 0.0)])
def test_every_form_of_cloud_contracts_alike_past_the_window(rng, step, window, kept):
    lanes = rng.normal(size=(3, 8, WIDTH)).astype(np.float32)
    mean = lanes.mean(axis=1, keepdims=True)
    expected = mean + kept * (lanes - mean)
    in_numpy = contracted(lanes.transpose(1, 2, 0), step, window, np.zeros(3, bool))
    assert in_numpy.transpose(2, 0, 1) == pytest.approx(expected, abs=1e-6)
    numbers = lanes[..., 0].astype(float)
    contract(numbers, step, window)
    assert numbers == pytest.approx(expected[..., 0], abs=1e-6)
    contract(lanes, step, window)
    assert lanes == pytest.approx(expected, abs=1e-6)


def test_a_cloud_across_pi_contracts_the_short_way():
    cloud = contracted(np.array([[3.1], [-3.1]]), 1, 1, np.ones(1, bool))
    assert cloud.ravel() == pytest.approx([np.pi, -np.pi])


def test_splits_share_no_episode_and_windows_cross_no_run(rng):
    states = np.repeat(np.arange(100.0), 6).reshape(100, 6, 1)
    log = Log.from_episodes((s, np.empty((5, 0))) for s in states)
    first, second = split(log, np.ones(600, bool), 3, [0.35], rng)
    assert not set(first.inputs.starts[0]) & set(second.inputs.starts[0])
    assert (len(first), len(second)) == (35 * 5, 65 * 5)
    assert (first.outcomes == first.inputs.starts).all()
    assert first.valid.sum(axis=1).tolist() == [35 * 5, 35 * 4, 35 * 3]


@pytest.mark.parametrize(
    ("step", "complaint"),
    [
        (lambda s, a, rng: s[:, :1], r"shape \(\d+, 1\).*\(n, d\) = \(\d+, 4\)"),
        (lambda s, a, rng: s.tolist(), r"a list.*\(n, d\)"),
        (lambda s, a, rng: s * np.nan, "NaN"),
        (lambda s, a, rng: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_bad_model_is_named(puck, puck_log, rng, step, complaint):
    system = replace(puck.system, model=FunctionModel(step, [False] * 4, "mine.py:step"))
    with pytest.raises(InputError, match=f"mine.py:step.*{complaint}"):
        fit_regions(system, puck_log, rng)


def test_a_log_outside_the_space_is_refused(puck, puck_log, rng):
    with pytest.raises(InputError, match="outside the task's space.*tolerance"):
        fit_regions(puck.system, replace(puck_log, states=puck_log.states - 0.01), rng)


def test_a_space_of_the_users(tmp_path, rng):
    (tmp_path / "mine.py").write_text(
        "import numpy as np\n"
        "from capture_ros.regions import Space\n"
        "class Floor(Space):\n"
        "    kinds = ('air', 'floor')\n"
        "    def locate(self, points):\n"
        "        return (points[:, 0] <= 0).astype(int), np.maximum(points, 0)\n"
        "def step(s, a, rng):\n"
        "    return s + rng.normal(0, 0.02, s.shape)\n"
    )
    keys = "state: [a]\nconfiguration: [a]\nperiod: 1\nmodel: mine.py:step\nspace: mine.py:Floor"
    (tmp_path / "task.yaml").write_text(keys)

    def log():
        before = rng.uniform(0, 0.2, 8000)
        pairs = np.column_stack([before, np.maximum(before + rng.normal(-0.05, 0.1, 8000), 0)])
        return Log.from_episodes((pair[:, None], np.empty((1, 0))) for pair in pairs)

    predictor = fit_regions(load_task(tmp_path / "task.yaml").system, log(), rng)
    strata = check_coverage(predictor, log(), rng).strata
    assert [strata[kind].share for kind in ("air", "floor")] == pytest.approx([0.9, 0.9], abs=0.03)


def arc_log(rng, middle):
    starts = middle + rng.uniform(-0.4, 0.4, (600, 1))
    paths = np.hstack([starts, starts + rng.normal(0, 0.02, starts.shape)])
    return Log.from_episodes((path[:, None], np.empty((1, 0))) for path in paths)


def test_a_log_across_pi_calibrates_only_its_own_arc(rng):
    log = arc_log(rng, np.pi)
    log = replace(log, states=(log.states + np.pi) % (2 * np.pi) - np.pi)
    angles = [[3.0], [-3.0], [3.0 + 2 * np.pi], [0.0], [2.0], [-2.0]]
    batch = fit_regions(walk(["a"]), log, rng).predict(angles, np.empty((6, 0)), rng)
    assert np.isfinite(batch.thresholds).ravel().tolist() == [True] * 3 + [False] * 3


def test_a_box_encloses_a_region_in_a_bounded_angle_past_pi(rng):
    system = replace(walk(["a"]), space=BoxSpace(np.array([2.0]), np.array([4.0])))
    region = fit_regions(system, arc_log(rng, 3.3), rng).region([3.5], [], rng)
    region = replace(region, thresholds=region.thresholds[[0, 0]])  # the ends were never logged
    assert region.contains([3.5]) and np.ravel(region.bounds()) == pytest.approx(3.5, abs=0.1)


def test_where_a_model_breaks_down_regions_are_unbounded_and_a_fit_is_refused(rng):
    class Patchy(ParticleModel):
        def rollout(self, inputs, count, window, rng):
            particles = walk().model.rollout(inputs, count, window, rng)
            return np.where(inputs.starts[0] > 0, np.nan, particles)

    system = replace(walk(), model=Patchy())
    log = walk_log(rng, 200, 1)
    predictor = RegionPredictor(system, fit_regions(walk(), log, rng).calibration)
    batch = predictor.predict([[-1.0], [1.0]], np.empty((2, 0)), rng)
    assert batch.bounds(0)[1].ravel() == pytest.approx([-0.8, np.inf], abs=0.1)
    assert batch.contains(np.full((1, 1, 2), 2.0))[0].tolist() == [[False, True]]
    with pytest.raises(InputError, match="Patchy returned NaN"):
        fit_regions(system, log, rng)


def test_a_limit_that_few_steps_meet_is_part_of_the_model(rng):
    def step(states, actions, rng):
        return walk().model._function(states.clip(max=limit), actions, rng)

    system = replace(walk(), model=FunctionModel(step, [False]))
    log = walk_log(rng, 2000, 1)
    limit = 9
    data = encode_regions(fit_regions(system, log, rng))
    limit = np.quantile(log.states[::2], 0.99)
    with pytest.raises(InputError, match="whose model differs"):
        decode_regions(data, system, "file")


def test_rounding_that_an_impact_magnifies_is_no_change_of_model(rng):
    def step(states, actions, rng):
        return walk().model._function(states + (states + rounding > 5), actions, rng)

    system = replace(walk(), model=FunctionModel(step, [False]))
    rounding = 0
    log = walk_log(rng, 2000, 1)
    log.states[2 * np.arange(10)] = 5
    fitted = fit_regions(system, log, rng)
    assert (fitted.calibration.probes["starts"] == 5).sum() == 1
    rounding = 1e-7
    assert decode_regions(encode_regions(fitted), system, "file").calibration.steps == 1


@pytest.mark.parametrize(("shift", "spread"), [(0.02, 0.02), (0, 0.04), (0, 0.01), (0, 0)])
def test_a_model_with_a_generator_of_its_own_is_recognised_too(rng, shift, spread):
    def system(shift=0, spread=0.02):
        model = FunctionModel(
            lambda s, a, _: s + private_rng.normal(shift, spread, s.shape), [False]
        )
        return replace(walk(), model=model)

    private_rng = np.random.default_rng(1)
    data = encode_regions(fit_regions(system(), walk_log(rng, 200, 1), rng))
    assert all(decode_regions(data, system(), "file").calibration.steps for _ in range(20))
    with pytest.raises(InputError, match="whose model differs"):
        decode_regions(data, system(shift, spread), "file")


def test_memory_does_not_grow_with_the_rows(tmp_path, rng):
    names = [f"s{index}" for index in range(30)]
    sizes = {"particles": 256, "steps": 20, "compact": True}
    spec = TaskFile(state=names, configuration=names[:2], period=1, regions=sizes)
    model = FunctionModel(lambda s, a, rng: s + rng.normal(size=(len(s), 1)), [False] * 30)
    log = Log.from_episodes([(rng.normal(size=(500, 30)).cumsum(0), np.empty((499, 0)))])
    tracemalloc.start()
    predictor = fit_regions(System(spec, BoxSpace.free(2), model), log, rng)
    check_coverage(predictor, log, rng, step=20)
    np.savetxt(tmp_path / "rows.csv", log.states, header=" ".join(names), comments="")
    assert answer_table(predictor, tmp_path / "rows.csv", 20, rng).count("\n") == 501
    monitor = RegionMonitor(predictor, rng)
    for state in log.states[:3]:
        monitor.observe([], state)
    with pytest.raises(InputError, match="too much memory; ask for at most 512 at once"):
        predictor.predict(np.zeros((10_000, 30)), np.empty((10_000, 20, 0)), rng)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300e6  # all the log's particles would take 600 MB


def test_a_function_that_needs_rows_in_memory_gets_them(rng):
    def plain(states, actions, rng):
        layouts.add(states.flags.c_contiguous)
        return states + [1.0, 2.0] * actions

    def raw(states, actions, rng):
        return plain(states.ravel("K").reshape(-1, 2), actions, rng)

    inputs = Inputs.of(rng.normal(size=(2, 300)), rng.normal(size=(3, 1, 300)))
    layouts, rng = set(), BulkGenerator(rng.bit_generator)
    expected = FunctionModel(plain, [False] * 2).rollout(inputs, 4, 2, rng)
    assert layouts == {False, True}
    assert np.array_equal(FunctionModel(raw, [False] * 2).rollout(inputs, 4, 2, rng), expected)
