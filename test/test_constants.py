"""Uncertain constants, from the task file to the answers."""

import io

import numpy as np
import pandas as pd
import pytest
from conftest import CART, edited_task

from capture_ros.bands import BandMonitor, Checker, Verdict, fit_bands, load_bands, save_bands
from capture_ros.bands.scoring import worst_scores
from capture_ros.conformal import GroupedScores
from capture_ros.errors import InputError
from capture_ros.nodes import ros_is_available
from capture_ros.roa import Label, Reason, fit_verifier, load_verifier, save_verifier
from capture_ros.roa.suggestions import suggestions
from capture_ros.tasks import load_task
from capture_ros.trajectories.constants import OUTSIDE, Cells

LOADED = CART.with_name("loaded.yaml")
ROA = {"effort": 0.3, "lookahead": False}
BANDS = {"budget": 800, "calibration": 300, "effort": 0.6}


@pytest.fixture(scope="module")
def box():
    return load_task(LOADED).black_box


@pytest.fixture(scope="module")
def files(box, tmp_path_factory):
    folder = tmp_path_factory.mktemp("loaded")
    save_verifier(folder / "roa.npz", fit_verifier(box, **ROA))
    save_bands(folder / "bands.npz", fit_bands(box, **BANDS))
    return folder


def some_starts(count, rng):
    return rng.uniform([-1, -2], [1, 2], (count, 2))


def runs_at(box, starts, mass):
    return np.array(box.rollout(starts, np.array([mass])))


def holds(band, runs):
    paths = runs[:, : len(band.times)]
    return ((band.lower <= paths) & (paths <= band.upper)).all(axis=(1, 2))


def test_labels_hold_at_every_mass_and_are_more_for_a_given_one(box, files, rng):
    verifier = load_verifier(files / "roa.npz", box)
    starts = some_starts(600, rng)
    whole = verifier.query(starts)
    assert (whole.reasons == Reason.DEPENDS_ON_THE_CONSTANTS).mean() > 0.03
    for mass in (0.7, 0.9, 1.3):
        paths = box.until_failure([*runs_at(box, starts, mass)])
        truth = box.labels(np.array([path[-1] for path in paths]))
        given = verifier.query(starts, {"mass": mass}).labels
        for labels in (whole.labels, given):
            assert (truth[labels == Label.SUCC] == Label.SUCC).mean() >= 0.95
            assert (truth[labels == Label.FAIL] == Label.FAIL).mean() >= 0.95
        assert (given == Label.UNC).mean() < (whole.labels == Label.UNC).mean() < 0.35


def test_bands_hold_at_every_mass_and_are_narrower_for_a_given_one(box, files, rng):
    predictor = load_bands(files / "bands.npz", box)
    starts = some_starts(400, rng)
    whole = predictor.bands(starts)
    for mass in (0.7, 0.9, 1.3):
        given = predictor.bands(starts, mass)
        runs = runs_at(box, starts, mass)
        assert min(holds(whole, runs).mean(), holds(given, runs).mean()) > 0.92
        assert (given.upper - given.lower).mean() < 0.9 * (whole.upper - whole.lower).mean()
    assert 2 * whole.tube.mean() < 1.5 * (whole.upper - whole.lower).mean()
    monitor = BandMonitor(predictor)
    for run in runs[:30]:
        monitor.begin(run[0])
        for state in run[1:61]:
            monitor.observe((), state)
    assert monitor.monitor.count == 30 and not monitor.monitor.adapting


def test_a_resonance_within_a_cell_is_not_averaged_away(rng):
    """It fills a quarter of the cell, and ruins 15% of the starts: 3.75% of a cell's runs."""
    cells = Cells.of({"mass": (0, 1)}, 1, logged=False)
    trials = cells.trials(rng.random((2000, 1)), rng)
    x, mass = trials.T
    scores = rng.random(len(x)) + 9 * (x < 0.15) * (np.abs(mass - 0.375) < 0.125)
    samples = cells.samples(0, trials[:, 1:])
    thresholds = [
        GroupedScores.collect(worst_scores(scores, chosen)).threshold(0.05)
        for chosen in (samples, samples + cells.slices(0, trials[:, 1:]))
    ]
    assert thresholds[0] < 1 < 9 < thresholds[1]


def test_joined_scores_have_every_sample_s_threshold(rng):
    scores = rng.random(200)
    samples = np.split(np.arange(200)[:, None], [23, 80])
    joined = GroupedScores.collect(worst_scores(scores, samples))
    for alpha in np.linspace(0.01, 0.9, 90):
        own = [GroupedScores.collect(scores[rows[:, 0]]).threshold(alpha) for rows in samples]
        assert max(own) <= joined.threshold(alpha)


def test_each_value_is_answered_by_the_cell_that_holds_it(rng):
    cells = Cells.of({"a": (1, 2), "b": (-3, 5)}, 3, logged=False)
    values = np.vstack([rng.uniform([1, -3], [2, 5], (50, 2)), [[1, -3], [2, 5]]])
    for value, cell in zip(values, cells.locate(values, len(values)), strict=True):
        probes = cells.probes(cell)
        assert (
            len(probes) == 5 and (probes.min(0) <= value).all() and (value <= probes.max(0)).all()
        )
    assert cells.locate({"b": [0, 6]}, 2).tolist() == [0, OUTSIDE]
    for bad in ({"c": 1}, [1, 2, 3], [[1], [2]], {"a": "heavy"}):
        with pytest.raises(InputError, match=r"constants: .*\['a', 'b'\]"):
            cells.locate(bad, 2)
    with pytest.raises(InputError, match="the task lists none"):
        Cells().locate(1.0, 1)


def test_the_commands_read_a_column_for_the_constant(files, command, tmp_path):
    def table(method, verb):
        printed = command(method, verb, LOADED, files / f"{method}.npz", "in.csv")
        return pd.read_csv(io.StringIO(printed), keep_default_na=False)

    (tmp_path / "in.csv").write_text("x,v,Mass (kg)\n-.5,1.75,1.3\n-.5,1.75,.7\n-.5,1.75,\n0,0,2\n")
    answer = table("roa", "query")
    assert answer.label.tolist() == ["fail", "succ", "unc", "unc"]
    assert answer.reason[2:].tolist() == ["depends on the constants", "constant out of range"]
    assert table("bands", "check").verdict.tolist() == ["unsafe", "safe", "unsafe", "unknown"]
    reach = table("bands", "query").groupby("query").x_upper.max()
    assert reach[1] < 1 < reach[0] < reach[3] == np.inf


@pytest.mark.skipif(not ros_is_available(), reason="needs ROS 2")
def test_the_services_take_constants(files, new_stack):
    from capture_ros import srv

    stack = new_stack(None)
    stack.start("roa_verifier", task=LOADED, fitted=files / "roa.npz")
    stack.start("trajectory_checker", task=LOADED, fitted=files / "bands.npz")
    state = [-0.5, 1.75]

    def query(*masses):
        return stack.call(srv.QueryRoa, "roa_verifier/query", states=state * 2, constants=masses)

    def check(*masses):
        name = "trajectory_checker/check"
        return stack.call(srv.CheckTrajectory, name, state=state, constants=masses)

    labels = [query(*masses).labels for masses in ((), (0.7,), (1.3, 0.7))]
    assert labels == [["unc", "unc"], ["succ", "succ"], ["fail", "succ"]]
    assert [check(*mass).verdict for mass in ((), (0.7,), (2.0,))] == ["unsafe", "safe", "unknown"]
    assert not query(1.0, 1.0, 1.0).ok and not check(1.0, 1.0).ok


def test_another_range_or_none_is_refused(files, tmp_path):
    wider = edited_task(tmp_path, LOADED, ("loaded.yaml", "1.3]", "1.4]"))
    for task in (wider, load_task(CART)):
        for kind, load in (("roa", load_verifier), ("bands", load_bands)):
            with pytest.raises(InputError, match="whose constants differs"):
                load(files / f"{kind}.npz", task.black_box)


@pytest.mark.parametrize(
    ("constants", "complaint"),
    [
        ({"x": [0, 1]}, "'x' is used twice"),
        ({"my mass": [0, 1]}, "rename 'my mass'"),
        ({"mass": [1, 1]}, r"give \[lower, upper\]"),
        ({"load": [0, 1]}, "it must take load by name"),
    ],
)
def test_bad_constants_are_named(constants, complaint):
    keys = {"state": ["x", "v"], "period": 1, "rollout": f"{CART.with_name('cart.py')}:rollout"}
    with pytest.raises(InputError, match=complaint):
        load_task({**keys, "constants": constants}).black_box.rollout(np.zeros((1, 2)))


def test_logs_certify_the_ends_and_say_so(box, rng):
    table = suggestions(box, None, 200, 700, seed=0)
    assert {*table.mass[table.role == "calibration"]} == {0.7, 1.3}
    runs = box.rollout(table[["x", "v"]].to_numpy(), table[["mass"]].to_numpy())
    log = table.loc[table.index.repeat(121), ["episode", "mass"]]
    log[["x", "v"]] = np.concatenate(runs)
    verifier = fit_verifier(box, log, rng, **ROA)
    answer = verifier.query([0, 0], 1.0)
    assert (answer.labels, answer.reasons) == (Label.SUCC, Reason.CERTIFIED_ONLY_AT_THE_ENDS)
    assert verifier.certificate.count == 350 and "no logged run tests" in verifier.summary()
    predictor = fit_bands(box, log, rng, effort=0.5)
    starts = some_starts(300, rng)
    for mass in (0.7, 1.3):
        assert holds(predictor.bands(starts), runs_at(box, starts, mass)).mean() > 0.9
    assert Checker(predictor).check([0, 0])[::2] == (Verdict.SAFE, "certified only at the ends")
    with pytest.raises(InputError, match="'mass' changes within an episode"):
        fit_verifier(box, log.assign(mass=log.x), rng)
