"""A dead time that a fit finds, and refitting a model while the robot runs."""

import numpy as np
import pytest

from capture_ros.errors import InputError
from capture_ros.planning import Planner, PlannerSettings
from capture_ros.regions import Parameter, RegionMonitor, check_coverage, compiled, fit_regions
from capture_ros.regions.search import CoordinateSearch
from capture_ros.regions.storage import decode_regions, encode_regions
from capture_ros.tasks import load_task

PERIOD = 0.1


@compiled(noise=1, parameters={"gain": Parameter(1.5, 0.2, 3.0), "push": Parameter(0.1, 0.0, 2.0)})
def slide(state, action, noise, gain, push):
    v = state[1] + PERIOD * (gain * action[0] + push * noise[0] - state[1])
    return state[0] + PERIOD * v, v


TASK = load_task(
    {
        "state": ["x", "v"],
        "action": ["a"],
        "period": PERIOD,
        "configuration": ["x", "v"],
        "model": slide,
        "regions": {"steps": 3},
        "controls": {"a": [-3, 3]},
        "costs": {"goal": {"x": 0.5}},
    }
)


class Cart:
    def __init__(self, rng, gain=1.0, push=0.3, dead_time=0):
        self.rng, self.gain, self.push, self.dead_time = rng, gain, push, dead_time
        self.state, self.commands = np.zeros(2), [np.zeros(1)] * 5

    def step(self, action=None):
        """By default, it wanders."""
        if action is None:
            action = np.clip(self.rng.uniform(-3, 3, 1) - self.state[0], -3, 3)
        self.commands.append(action)
        noise = self.rng.normal(size=1)
        acting = self.commands[-1 - self.dead_time]
        self.state = np.array(slide.py_func(self.state, acting, noise, self.gain, self.push))
        return action, self.state


def log_of(rng, runs=60, **robot):
    episodes = []
    for _ in range(runs):
        cart = Cart(rng, **robot)
        actions, states = zip(*(cart.step() for _ in range(80)), strict=True)
        episodes.append((np.array([np.zeros(2), *states]), np.array(actions)))
    return episodes


@pytest.fixture(scope="module")
def regions():
    return fit_regions(TASK.system, log_of(np.random.default_rng(1)))


@pytest.fixture(scope="module")
def late():
    return fit_regions(TASK.system, log_of(np.random.default_rng(2), dead_time=3))


def watched(regions, rng, steps, **change):
    """A monitor, after 30 steps of the fitted robot and some of a changed one; and its swaps."""
    cart, monitor, swaps = Cart(rng), RegionMonitor(regions, rng), []
    monitor.begin(cart.state)
    for step in range(-30, steps):
        vars(cart).update(change if step == 0 else {})
        monitor.observe(*cart.step())
        swaps += [step] * (monitor.refits - len(swaps))
    return monitor, swaps


def test_the_search_finds_a_minimum_and_leaves_what_does_not_matter():
    search = CoordinateSearch(
        lambda x: abs(x[0] - 0.83) - 1e-4 * x[1] - x[2],
        np.full(3, 0.2),
        np.array([0, 0, 0.2]),
        np.array([1, 1, 0.2]),
        penalty=0.01,
    )
    for _ in range(12):
        search.sweep()
    assert search.values == pytest.approx([0.83, 0.2, 0.2], abs=0.01)


def test_a_fit_finds_a_dead_time_only_where_there_is_one(regions, late, rng):
    assert [one.dead_time for one in regions.calibrations] == [0]
    assert [one.dead_time for one in late.calibrations] == [0, 3]
    assert late.with_history.calibration.model_values["gain"] == pytest.approx(1, abs=0.05)
    loaded = decode_regions(encode_regions(late), TASK.system, "the file")
    coverage = check_coverage(loaded, log_of(rng, dead_time=3), rng, step=3)
    assert coverage.overall.share == pytest.approx(0.9, abs=0.025)
    prompt = check_coverage(regions, log_of(rng), rng, step=3)
    assert coverage.volume["median"] < 1.5 * prompt.volume["median"]


def test_a_query_with_no_history_still_covers_a_late_robot(late, rng):
    states, actions = map(np.array, zip(*log_of(rng, dead_time=3), strict=True))
    batch = late.predict(states[:, 10:-1].reshape(-1, 2), actions[:, 10:].reshape(-1, 1), rng)
    inside, _ = batch.contains(states[:, 11:].reshape(1, -1, 2).swapaxes(1, 2))
    assert inside.mean() > 0.88


def test_the_planner_allows_for_the_commands_in_flight(regions, late, rng):
    def wobble(predictor):
        planner = Planner(predictor, TASK.mission().problem, PlannerSettings(samples=128))
        cart, plan, errors = Cart(np.random.default_rng(0), dead_time=3), None, []
        for _ in range(80):
            plan = planner.plan(cart.state, rng, plan)
            errors.append(cart.step(plan.action)[1][0] - 0.5)
        return np.abs(errors[30:]).mean()

    assert wobble(late) < min(0.05, wobble(regions) / 2)
    with pytest.raises(InputError, match="3 periods late"):
        Planner(late, TASK.mission().problem, PlannerSettings(horizon=3))


def test_a_robot_that_stays_the_same_is_never_refitted(regions, rng):
    monitor, swaps = watched(regions, rng, 600)
    assert not swaps and not monitor.monitor.alarms and monitor.predictor is regions


@pytest.mark.parametrize("change", [{"dead_time": 2}, {"gain": 0.5}, {"push": 1.0}])
def test_after_a_change_the_regions_cover_and_are_about_as_small_as_a_new_fit(regions, rng, change):
    monitor, swaps = watched(regions, rng, 260, **change)
    assert swaps[0] < (10 if "dead_time" in change else 100) and monitor.monitor.alarms
    assert swaps[-1] - swaps[-2] >= 120  # the steps that its fit had not seen
    adapted = decode_regions(encode_regions(monitor.predictor), TASK.system, "the message")
    calibration = adapted.with_history.calibration
    found = {"dead_time": calibration.dead_time, **calibration.model_values}
    assert {key: found[key] for key in change} == pytest.approx(change, rel=0.3)
    log = log_of(rng, **change)
    ours = check_coverage(adapted, log, rng, step=2)
    new = check_coverage(fit_regions(TASK.system, log_of(rng, 30, **change)), log, rng, step=2)
    assert 0.85 < ours.overall.share < 0.97
    assert ours.volume["median"] < 1.6 * new.volume["median"]


def test_a_parked_robot_does_not_finish_a_refit(regions, rng):
    cart, monitor = Cart(rng, dead_time=2), RegionMonitor(regions, rng)
    monitor.begin(cart.state)
    while not monitor.refits:
        monitor.observe(*cart.step())
    monitor.begin([0.0, 0.0])
    for _ in range(100):
        monitor.observe([0.0], [0.0, 0.0])
    assert monitor.refits == 1


def test_nothing_is_refitted_without_adapt(regions, rng):
    cart, monitor = Cart(rng, dead_time=2), RegionMonitor(regions, rng, adapt=False)
    monitor.begin(cart.state)
    for _ in range(80):
        monitor.observe(*cart.step())
    assert monitor.monitor.alarms and monitor.predictor is regions
