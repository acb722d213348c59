from dataclasses import replace

import numpy as np
import pytest
import shapely

from capture_ros.errors import InputError
from capture_ros.planning import Controls, Discs, Planner, PlannerSettings, Problem
from capture_ros.planning.methods import METHODS
from capture_ros.regions import FunctionModel, RegionPredictor

START, GOAL = np.array([0.3, 0.3, 0.0, 0.0]), np.array([0.7, 0.3])
PUSHES = Controls([-2, -2], [2, 2])
PIT = Discs([[0.5, 0.3]], 0.05)


def distance(rollouts):
    return np.linalg.norm(rollouts.forecast.path[1:, :2] - GOAL[:, None], axis=1).mean(axis=0)


def flat(rollouts):
    return np.zeros(rollouts.controls.shape[2])


def planner(regions, term=distance, hazards=(), controls=PUSHES, method="capture", **settings):
    settings = {"samples": 64, "temperature": 0.01, "horizon": 15, "margin": 0.03, **settings}
    return Planner(
        regions, Problem(controls, {"goal": term}, hazards), PlannerSettings(**settings), method
    )


@pytest.mark.parametrize("method", METHODS)
def test_every_method_takes_a_users_model_round_a_pit(puck, puck_regions, rng, method):
    mppi, plant, plan = planner(puck_regions, hazards=[PIT], method=method), puck.plant(), None
    plant.reset(rng)
    states = [START]
    plant.state = START
    for _ in range(80):
        plan = mppi.plan(states[-1], rng, plan)
        states.append(plant.step(plan.action))
    positions = np.array(states)[:, :2]
    assert np.linalg.norm(positions - PIT.centres, axis=1).min() > PIT.radius
    assert np.linalg.norm(positions[-20:] - GOAL, axis=1).mean() < 0.06
    assert list(plan.costs) == ["goal", "failure", method]


def test_a_nan_state_is_refused_and_the_warm_start_stays_clean(puck_regions):
    mppi, rng = planner(puck_regions), np.random.default_rng
    first = mppi.plan(START, rng(0))
    expected = mppi.plan(START, rng(1), first)
    with pytest.raises(InputError, match="vx is nan"):
        mppi.plan([0.3, 0.3, np.nan, 0], rng(1), first)
    assert np.array_equal(mppi.plan(START, rng(1), first).actions, expected.actions)


def test_no_noise_on_one_axis_gives_finite_commands(puck_regions, rng):
    plan = planner(puck_regions, controls=Controls([-2, 0], [2, 0])).plan(START, rng)
    assert plan.actions[:5, 0].mean() > 0 and (plan.actions[:, 1] == 0).all()
    assert (planner(puck_regions, noise=0).plan(START, rng).actions == 0).all()


def test_zero_temperature_is_refused():
    with pytest.raises(ValueError, match="temperature"):
        PlannerSettings(temperature=0)


def test_a_flat_cost_does_not_drift_and_then_no_plan_is_safe(puck_regions, rng):
    mppi, plan = planner(puck_regions, flat, samples=16), None
    for _ in range(200):
        plan = mppi.plan(START, rng, plan)
        assert plan.safe and np.abs(plan.actions).max() < 0.05
    plan = planner(puck_regions, hazards=[Discs([START[:2]], 0.2)]).plan(START, rng, plan)
    assert not plan.safe and (plan.actions == 0).all()


def test_the_mean_of_two_ways_round_a_pit_does_not_cross_it(puck_regions, rng):
    # So hot that both ways weigh the same, and their mean goes straight ahead.
    mppi = planner(puck_regions, hazards=[PIT], temperature=1e3, samples=256, noise=0.8)
    for _ in range(10):
        plan = mppi.plan([0.3, 0.3, 0.6, 0], rng)
        assert plan.safe
        assert np.linalg.norm(plan.path[:, :2] - PIT.centres, axis=1).min() > PIT.radius


def test_a_clear_plan_is_taken_even_where_crossing_costs_less(puck_regions, rng):
    free = {"failure": 0, "capture": 0}
    plan = planner(puck_regions, hazards=[PIT], weights=free).plan([0.3, 0.3, 0.4, 0], rng)
    assert plan.safe
    assert np.linalg.norm(plan.path[:, :2] - PIT.centres, axis=1).min() > PIT.radius - 0.005


def test_discs_measure_the_nearest_point_of_each_chord(puck_regions, rng):
    discs, controls = Discs(rng.uniform(0, 0.6, (9, 2)), 0.02), rng.uniform(-2, 2, (15, 2, 70))
    mppi = planner(puck_regions, hazards=[discs])
    rollouts, _ = mppi.evaluate(START, np.zeros(2), controls.astype(np.float32), rng)
    path = rollouts.forecast.path[:, :2].swapaxes(1, 2)
    chords = shapely.linestrings(np.stack([path[:-1], path[1:]], axis=2))
    expected = shapely.distance(chords, shapely.multipoints(discs.centres)) - 0.02
    assert rollouts.clearance == pytest.approx(expected, abs=1e-6)


def test_a_fast_rollout_cannot_jump_a_pit(puck_regions, rng):
    mppi = planner(puck_regions, hazards=[Discs([[0.325, 0.3]], 0.01)])
    still = np.zeros((15, 2, 1), np.float32)
    rollouts, _ = mppi.evaluate(np.array([0.3, 0.3, 1.0, 0]), np.zeros(2), still, rng)
    assert rollouts.steps_clear() == [0]


@pytest.mark.parametrize("method", METHODS)
def test_unbounded_regions_give_finite_plans(puck_regions, rng, method):
    unbounded = puck_regions.at_alpha(1e-9)
    assert np.isinf(unbounded.calibration.thresholds).all()
    plan = planner(unbounded, hazards=[PIT], method=method).plan(START, rng)
    assert np.isfinite([*plan.actions.ravel(), *plan.costs.values()]).all()


def test_rollouts_that_cost_nan_are_left_out(puck_regions, rng):
    def patchy(rollouts):
        return np.where(rollouts.controls[0, 0] < 0, np.nan, distance(rollouts))

    plan = planner(puck_regions, patchy).plan(START, rng)
    assert plan.safe and np.isfinite(plan.actions).all() and plan.action[0] >= 0


@pytest.mark.parametrize("step", [lambda s, a, rng: s[:, :1], lambda s, a, rng: list(s)])
def test_a_model_of_the_wrong_shape_is_named(puck_regions, rng, step):
    system = replace(puck_regions.system, model=FunctionModel(step, [False] * 4, "mine.py:step"))
    with pytest.raises(InputError, match=r"mine.py:step.*\(n, d\) = \(\d+, 4\)"):
        planner(RegionPredictor(system, puck_regions.calibration)).plan(START, rng)


def test_bad_terms_and_weights_are_named(puck_regions, rng):
    with pytest.raises(InputError, match="'goal' must return"):
        planner(puck_regions, lambda rollouts: 0.0).plan(START, rng)
    with pytest.raises(InputError, match="'gaol' is not one of goal"):
        planner(puck_regions, weights={"gaol": 1})
