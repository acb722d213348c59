"""Upper bounds on a motor's current, whose true quantiles are known, and plans under them."""

import json

import numpy as np
import pytest
import yaml
from conftest import TEST

from capture_ros.errors import InputError
from capture_ros.files.archive import pack, unpack
from capture_ros.files.log_files import read_logs, write_log
from capture_ros.planning import Planner, PlannerSettings
from capture_ros.regions import check_upper_bounds, fit_regions, load_regions, upper_bounds
from capture_ros.regions.storage import FORMAT, VERSION, decode_regions, encode_regions
from capture_ros.tasks import load_task

STORED = TEST / "data/format_2/ceiling"
KEYS = yaml.safe_load((STORED / "task.yaml").read_text()) | {"model": f"{STORED}/motor.py:model"}
TAIL = -np.log(0.05)  # a standard exponential's 95% quantile
MOST = 3 / (3 + TAIL)  # volts at which that of the current is the ceiling


def step(states, volts, rng):
    """The current has a long tail, which grows with the voltage."""
    speed = 0.8 * states[..., 0] + 0.2 * volts + rng.normal(0, 0.01, np.shape(volts))
    return np.stack([speed, abs(volts) * (3 + rng.exponential(size=np.shape(volts)))], axis=-1)


def logged(episodes, seed, late=0):
    rng = np.random.default_rng(seed)
    volts = rng.uniform(-1, 1, (20, episodes))
    states = [np.column_stack([rng.uniform(-1, 1, episodes), np.zeros(episodes)])]
    for acting in np.pad(volts, ((late, 0), (0, 0)))[:20]:
        states.append(step(states[-1], acting, rng))
    return np.swapaxes(states, 0, 1), volts.T[..., None]


def planner_of(task, regions, **settings):
    settings = PlannerSettings(samples=64, horizon=4, **settings)
    return Planner(regions, task.mission().problem, settings)


def drive(planner, steps, late=0):
    rng, state, plans = np.random.default_rng(0), np.zeros(2), [None]
    volts = [0.0] * late
    for _ in range(steps):
        plans.append(planner.plan(state, rng, plans[-1]))
        volts.append(plans[-1].action[0])
        state = step(state, volts[-1 - late], rng)
    return np.array(volts[late:]), plans[1:]


@pytest.fixture(scope="module")
def task():
    return load_task(KEYS)


@pytest.fixture(scope="module")
def regions(task):
    return fit_regions(task.system, logged(400, 1))


@pytest.fixture
def hasty(monkeypatch):
    monkeypatch.setattr("capture_ros.regions.upper_bound_fitting._ITERATIONS", 150)


def test_the_bound_covers_and_follows_the_true_quantile(regions):
    found = check_upper_bounds(regions, logged(300, 2))["current"]
    assert found.total.covered.share == pytest.approx(0.95, abs=0.015)
    volts = np.array([-0.8, -0.4, 0.3, 0.6])
    batch = regions.predict(np.tile([0, 1], (4, 1)), volts[:, None])
    assert upper_bounds(batch, "current")[0] == pytest.approx(abs(volts) * (3 + TAIL), rel=0.15)
    assert (upper_bounds(batch, "current", 0.01) > upper_bounds(batch, "current")).all()


def test_the_bound_is_infinite_beyond_the_log(regions):
    assert np.isinf(upper_bounds(regions.predict([0, 1], [3]), "current"))
    assert np.isinf(upper_bounds(regions.predict([0, 1], [0.1]), "current", alpha=1e-5))


def test_a_plan_draws_current_but_stays_under_the_ceiling(task, regions):
    volts, plans = drive(planner_of(task, regions), 20)
    assert all(plan.safe for plan in plans)
    assert 0.6 * MOST < volts[3:].mean() < volts.max() < 1.1 * MOST
    volts, plans = drive(planner_of(task, regions, weights={"ceiling": 0}), 5)
    assert volts[-1] > 0.8 and not plans[-1].safe


def test_the_ceiling_holds_for_commands_that_act_late(task, hasty):
    log = logged(300, 1, late=1)
    with pytest.raises(InputError, match="1 periods late; fit with more --steps"):
        planner_of(task, fit_regions(task.system, log))
    volts, _ = drive(planner_of(task, fit_regions(task.system, log, steps=2)), 20, late=1)
    assert 0.6 * MOST < volts[3:].mean() < volts.max() < 1.1 * MOST


def test_too_short_a_log_is_reported_and_blocks_the_plan(command, tmp_path, hasty):
    strict = KEYS | {"ceilings": {"current": {"at": 3, "alpha": 0.001}}}
    (tmp_path / "task.yaml").write_text(yaml.safe_dump(strict))
    task = load_task(strict)
    with pytest.raises(InputError, match="too short to learn a bound from"):
        fit_regions(task.system, logged(1, 1))
    write_log(tmp_path / "log.csv", read_logs(logged(30, 1), task.spec), task.spec)
    said = command("regions", "fit", "task.yaml", "log.csv", "--out", "short.npz")
    assert "it is infinite, so a planner will not move: alpha = 0.001 needs 999" in said
    volts, plans = drive(planner_of(task, load_regions("short.npz", task.system)), 2)
    assert plans[-1].blocked and not volts.any()


def test_regions_with_no_bound_keep_the_model_under_the_ceiling_and_say_so(caplog):
    task = load_task(KEYS | {"ceilings": {"current": 1}})
    plain = fit_regions(load_task(KEYS | {"ceilings": {}}).system, logged(50, 1))
    regions = decode_regions(encode_regions(plain), task.system, "plain")
    volts, plans = drive(planner_of(task, regions), 8)
    assert 0.4 < volts[-1] <= 0.5 and not plans[-1].safe
    assert "fitted with no ceiling on current" in caplog.text
    with pytest.raises(InputError, match="no bound on 'current'"):
        upper_bounds(regions.predict([0, 1], [0.1]), "current")


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"ceilings": {"amps": 3}}, "'amps'"),
        ({"ceilings": {"current": "3 A"}}, "ceilings.current"),
        ({"ceilings": {"current": {"at": 3, "alpha": 1}}}, "alpha"),
        ({"angles": ["current"]}, "give it 'limits'"),
        ({"sensor": {"noise": {"speed": 0.01}}}, "through a sensor"),
    ],
)
def test_a_bad_ceiling_is_refused(keys, complaint):
    with pytest.raises(InputError, match=complaint):
        load_task(KEYS | keys)


@pytest.mark.parametrize("name", ["levels", "units", "scaling", "first", "last", "scores"])
def test_a_bound_whose_arrays_disagree_is_refused(task, name):
    header, arrays = unpack((STORED / "regions.npz").read_bytes(), FORMAT, VERSION, "")
    arrays[f"0/upper_1_{name}"] = arrays[f"0/upper_1_{name}"][1:]
    with pytest.raises(InputError, match="is damaged"):
        decode_regions(pack(FORMAT, VERSION, header, arrays), task.system, "cut")


def test_a_stored_bound_answers_as_it_did(task, command, tmp_path):
    answer = json.loads((STORED / "answer.json").read_text())
    batch = load_regions(STORED / "regions.npz", task.system).predict(*answer["queries"])
    assert upper_bounds(batch, "current")[0] == pytest.approx(answer["bounds"], rel=1e-3)
    write_log(tmp_path / "log.csv", read_logs(logged(50, 3), task.spec), task.spec)
    check = "regions", "check", STORED / "task.yaml", STORED / "regions.npz", "log.csv"
    found = json.loads(command(*check, "--json"))["ceilings"]["current"]
    assert found["coverage"] == pytest.approx(0.95, abs=0.03)
    assert f"under the ceiling of 3 in {found['allowed']} steps" in command(*check)
