from dataclasses import replace

import numpy as np
import pytest
import shapely
from conftest import explore, steer_puck

from capture_ros.errors import InputError
from capture_ros.planning import (
    Controls,
    Discs,
    Encounter,
    Planner,
    PlannerSettings,
    Problem,
    RiskTerm,
)
from capture_ros.planning.methods import METHODS
from capture_ros.regions import FunctionModel, ParticleModel, RegionPredictor, fit_regions

START, GOAL = np.array([0.3, 0.3, 0.0, 0.0]), np.array([0.7, 0.3])
PUSHES = Controls([-2, -2], [2, 2])
PIT = Discs([[0.5, 0.3]], 0.05)
GRADED = ("capture", "global", "uncalibrated")


def distance(rollouts):
    return np.linalg.norm(rollouts.forecast.path[1:, :2] - GOAL[:, None], axis=1).mean(axis=0)


def flat(rollouts):
    return np.zeros(rollouts.controls.shape[2])


def planner(regions, term=distance, hazards=(), controls=PUSHES, method="capture", **settings):
    settings = {"samples": 64, "temperature": 0.01, "horizon": 15, "margin": 0.03, **settings}
    return Planner(
        regions, Problem(controls, {"goal": term}, hazards), PlannerSettings(**settings), method
    )


@pytest.fixture(scope="module")
def calibrated(puck):
    """Each method's own calibration."""
    log = explore(puck, 300, seed=3)
    return {
        name: fit_regions(
            puck.system, log, np.random.default_rng(0), 0.1, method.steps or 3, method.grouping
        )
        for name, method in METHODS.items()
    }


def distance_from_pit(positions):
    return shapely.distance(shapely.LineString(positions), shapely.Point(PIT.centres)) - PIT.radius


@pytest.mark.parametrize("method", METHODS)
def test_every_method_takes_a_users_model_round_a_pit(puck, calibrated, rng, method):
    mppi = planner(calibrated[method], hazards=[PIT], method=method)
    states, plans = steer_puck(mppi, puck, rng, 80, START)
    positions = states[:, :2]
    assert distance_from_pit(positions) > 0
    assert np.linalg.norm(positions[-20:] - GOAL, axis=1).mean() < 0.06
    assert list(plans[-1].costs) == ["goal", "failure", method]


def test_each_method_charges_for_a_near_pass_as_it_says(calibrated):
    def risks(method):
        """At rest, for one step: 1.5 mm from the pit's edge, 4 mm, 15 mm and 100 mm."""
        mppi = planner(calibrated[method], hazards=[PIT], method=method)
        rest, rng = np.zeros((1, 2, 200), np.float32), np.random.default_rng(0)
        starts = [np.array([0.45 - gap, 0.3, 0, 0]) for gap in (0.0015, 0.004, 0.015, 0.1)]
        objectives = [mppi.objective(start, np.zeros(2)) for start in starts]
        return np.array([objective.evaluate(rest, rng).costs[-1] for objective in objectives])

    local, pooled, trusting = (risks(name).mean(axis=1) for name in GRADED)
    assert (np.diff(local) < 0).all() and local[-1] < 1e-3
    # At rest the puck is calmer than on the whole, and the model underrates its noise.
    assert pooled[1] > 1.2 * local[1] > 10 * trusting[1]
    assert risks("one-step").mean(axis=1)[[0, 2, 3]] == pytest.approx([1, 0, 0], abs=0.02)
    assert risks("margin").mean(axis=1) == pytest.approx([0.9, 0.75, 0.25, 0], abs=0.02)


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


def test_a_negative_temperature_is_refused():
    with pytest.raises(ValueError, match="temperature"):
        PlannerSettings(temperature=-1)


def test_the_automatic_temperature_ignores_the_scale_of_the_cost(puck_regions):
    def plan(scale, offset=0.0, temperature=0.0):
        def distance(rollouts):
            errors = rollouts.forecast.path[1:, :2] - np.array([[0.7], [0.3]])
            return scale * np.linalg.norm(errors, axis=1).mean(axis=0) + offset

        settings = PlannerSettings(samples=128, temperature=temperature)
        planner = Planner(puck_regions, Problem(Controls(-2, 2), {"distance": distance}), settings)
        return planner.plan([0.3, 0.3, 0, 0], np.random.default_rng(0)).actions

    for scale, offset in ((1e-9, 0), (1e12, -1e13)):
        assert plan(scale, offset) == pytest.approx(plan(1), abs=1e-3)
    assert plan(1e-9, temperature=1) != pytest.approx(plan(1), abs=0.1)


def test_a_flat_cost_does_not_drift_and_then_no_plan_is_safe(puck_regions, rng):
    mppi, plan = planner(puck_regions, flat, samples=16), None
    for _ in range(200):
        plan = mppi.plan(START, rng, plan)
        assert plan.safe and np.abs(plan.actions).max() < 0.05
    plan = planner(puck_regions, hazards=[Discs([START[:2]], 0.2)]).plan(START, rng, plan)
    assert plan.blocked and not plan.safe and (plan.actions == 0).all()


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
    assert distance_from_pit(plan.path[:, :2]) > 0
    assert distance_from_pit(planner(puck_regions).plan([0.3, 0.3, 0.4, 0], rng).path[:, :2]) < 0


def test_discs_measure_the_nearest_point_of_each_chord(puck_regions, rng):
    discs, controls = Discs(rng.uniform(0, 0.6, (9, 2)), 0.02), rng.uniform(-2, 2, (15, 2, 70))
    mppi = planner(puck_regions, hazards=[discs])
    rollouts = (
        mppi.objective(START, np.zeros(2)).evaluate(controls.astype(np.float32), rng).rollouts
    )
    path = rollouts.forecast.path[:, :2].swapaxes(1, 2)
    chords = shapely.linestrings(np.stack([path[:-1], path[1:]], axis=2))
    expected = shapely.distance(chords, shapely.multipoints(discs.centres)) - 0.02
    assert rollouts.clearance == pytest.approx(expected, abs=1e-6)


def test_a_fast_rollout_cannot_jump_a_pit(puck_regions, rng):
    mppi = planner(puck_regions, hazards=[Discs([[0.325, 0.3]], 0.01)])
    still = np.zeros((15, 2, 1), np.float32)
    rollouts = (
        mppi.objective(np.array([0.3, 0.3, 1.0, 0]), np.zeros(2)).evaluate(still, rng).rollouts
    )
    assert rollouts.steps_clear() == [0]


def own_pit(forecast):
    """A hazard of a user's own, which gives only its nearest point."""
    return PIT(forecast)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("hazard", [PIT, own_pit])
@pytest.mark.parametrize("remaining", [None, lambda state: 1.0])
@pytest.mark.parametrize("cause", ["alpha", "widening", "speed", "infeasible"])
def test_unbounded_regions_give_the_safe_action(calibrated, rng, method, hazard, remaining, cause):
    regions = calibrated[method]
    if cause == "alpha":
        regions = regions.at_alpha(1e-9)
    if cause == "widening":
        regions = regions.widened(np.full((1, regions.calibration.steps, 3), np.inf))
    state = {"speed": [0.3, 0.3, -9, 0], "infeasible": [-0.01, 0.3, 0, 0]}.get(cause, START)
    problem = Problem(PUSHES, {"goal": distance}, [hazard], remaining)
    plan = Planner(regions, problem, PlannerSettings(samples=32), method).plan(state, rng)
    assert plan.blocked and not plan.safe and (plan.actions == 0).all()
    assert np.isfinite(list(plan.costs.values())).all()


def test_with_no_hazard_unbounded_regions_steer_but_vouch_for_nothing(puck_regions, rng):
    plan = planner(puck_regions.at_alpha(1e-9)).plan(START, rng)
    assert not plan.safe and not plan.blocked and plan.actions[:5, 0].mean() > 0


def test_controls_that_the_log_never_tried_are_not_used_near_a_hazard(puck_regions, rng):
    plan = planner(puck_regions, hazards=[PIT], controls=Controls(-5, 5)).plan(START, rng)
    assert plan.safe and np.abs(plan.actions[:3]).max() <= 2.4


@pytest.mark.parametrize("hazard", [PIT, own_pit])
def test_a_clear_mean_path_is_not_enough(puck_regions, rng, hazard):
    wide = puck_regions.widened(np.full((1, 3, 3), 1000.0))
    plan = planner(wide, hazards=[hazard]).plan(START, rng)
    assert plan.blocked and not plan.safe and (plan.actions == 0).all()


@pytest.mark.parametrize("state", [[0.448, 0.3, 0, 0], [0.412, 0.3, 0.35, 0]])
def test_a_robot_too_near_for_a_safe_plan_gets_away(puck_regions, rng, state):
    plan = planner(puck_regions, hazards=[PIT], samples=512, noise=0.8).plan(state, rng)
    assert not plan.safe and not plan.blocked
    assert plan.action[0] < 0 and distance_from_pit(plan.path[:, :2]) > 0


def test_only_a_problem_that_trades_risk_goes_where_its_regions_do_not_fit(puck_regions, rng):
    gate = Discs([[0.5, 0.3 + side * 1.004] for side in (-1, 1)], 1.0)
    free = PlannerSettings(temperature=0.01, horizon=8, weights={"capture": 0})
    for remaining in (None, lambda state: 1.0):
        problem = Problem(PUSHES, {"goal": distance}, [gate], remaining)
        plan = Planner(puck_regions, problem, free).plan([0.4, 0.3, 0.2, 0], rng)
        assert (plan.path[-1, 0] > 0.5) == bool(remaining)
        assert not (remaining and (plan.safe or plan.blocked))


def test_a_model_that_breaks_down_gives_no_safe_plan(puck_regions, rng):
    class Broken(ParticleModel):
        def rollout(self, inputs, count, window, rng):
            return puck_regions.system.model.rollout(inputs, count, window, rng) * np.nan

    broken = RegionPredictor(replace(puck_regions.system, model=Broken()), puck_regions.calibration)
    assert not planner(broken, flat).plan(START, rng).safe
    assert planner(broken, flat, [PIT]).plan(START, rng).blocked


@pytest.mark.parametrize("value", [np.inf, -np.inf, np.nan])
def test_a_cost_of_no_weight_may_be_anything(puck_regions, value):
    terms = {"goal": distance, "off": lambda rollouts: flat(rollouts) + value}
    settings = PlannerSettings(samples=64, temperature=0.01, weights={"off": 0})
    plan = Planner(puck_regions, Problem(PUSHES, terms), settings).plan(
        START, np.random.default_rng(0)
    )
    expected = planner(puck_regions, horizon=20).plan(START, np.random.default_rng(0))
    assert plan.safe and plan.costs["off"] == 0 and np.array_equal(plan.actions, expected.actions)


@pytest.mark.parametrize("limits", [(-2, 2), (-2, [2, 2])])
def test_one_number_limits_every_control(puck_regions, limits):
    one, each = (
        planner(puck_regions, controls=own).plan(START, np.random.default_rng(0))
        for own in (Controls(*limits), PUSHES)
    )
    assert np.array_equal(one.actions, each.actions)


@pytest.mark.parametrize(
    "limits", [([-1] * 3, [1] * 3), ([-1], [1]), ([0, 0], [1] * 3), ([[0, 0]], 1), (1, 0), ("a", 1)]
)
def test_bad_controls_are_refused(puck_regions, limits):
    with pytest.raises(InputError, match="control"):
        planner(puck_regions, controls=Controls(*limits))


def test_a_plan_too_large_for_memory_is_refused_at_once(puck_regions):
    with pytest.raises(ValueError, match="13,107,200.*at most 1,000,000"):
        PlannerSettings(samples=65536, horizon=200)
    dense = RegionPredictor(puck_regions.system, replace(puck_regions.calibration, particles=1024))
    with pytest.raises(InputError, match="too much memory; ask for at most 97 "):
        planner(dense, samples=512, horizon=200)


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
    with pytest.raises(InputError, match="'failure' has the name"):
        Planner(puck_regions, Problem(PUSHES, {"failure": flat}, [PIT]))


def test_a_hazard_of_the_wrong_shape_is_named(puck_regions, rng):
    def line(forecast):
        return Encounter(PIT(forecast).clearance, PIT(forecast).points[:, :1], 0)

    with pytest.raises(InputError, match=r"hazard line must return.*points \(15, 2, 64\)"):
        planner(puck_regions, hazards=[line]).plan(START, rng)


def test_a_risk_term_of_ones_own_is_discounted_and_weighed(puck_regions, rng):
    class Constant(RiskTerm):
        def step_risks(self, rollouts, settings):
            return np.ones(rollouts.clearance.shape)

    settings = {"weights": {"mine": 3}, "discount": 0.5, "horizon": 4}
    mppi = planner(puck_regions, hazards=[PIT], method=Constant("mine"), **settings)
    assert mppi.plan(START, rng).costs["mine"] == 3 * (1 + 0.5 + 0.25 + 0.125)


@pytest.mark.parametrize("recorded", [True, False])
@pytest.mark.parametrize("method", METHODS)
def test_a_calibration_that_does_not_suit_the_risk_term_is_refused(calibrated, method, recorded):
    pooled = ["global", "uncalibrated"]
    suitable = ["one-step"] if method == "one-step" else ["capture", "one-step", "margin"]
    if method in pooled:  # their trees are alike
        suitable = [method] if recorded else pooled
    for name, regions in calibrated.items():
        if not recorded:
            regions = RegionPredictor(regions.system, replace(regions.calibration, grouping=None))
        if name in suitable:
            planner(regions, method=METHODS[method])
        else:
            with pytest.raises(InputError, match=f"refit.*grouping='{METHODS[method].grouping}'"):
                planner(regions, method=method)
