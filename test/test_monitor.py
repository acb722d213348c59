import itertools
from dataclasses import replace

import numpy as np
import pytest
from conftest import TEST

from capture_ros.bands import BandMonitor, Obstacle, Verdict, load_bands
from capture_ros.conformal import CoverageStatus, Monitor
from capture_ros.conformal.e_process import EProcess
from capture_ros.errors import InputError
from capture_ros.files.logs import Log
from capture_ros.planning.risk import risk_curves
from capture_ros.regions import RegionMonitor, check_coverage
from capture_ros.regions.storage import decode_regions, encode_regions
from capture_ros.tasks import load_task


def feed(monitor, rng, scales, steps):
    """Planar Gaussian errors, of a kind drawn at random. Returns the kinds and the hits."""
    kinds = rng.integers(len(scales), size=steps)
    hits = []
    for kind, score in zip(kinds, rng.rayleigh(np.take(scales, kinds)), strict=True):
        score /= monitor.factors[0, kind]
        ratio = score / np.sqrt(-2 * np.log(monitor.alpha))
        monitor.observe([np.exp(-(score**2) / 2)], np.array([kind]), np.array([ratio]))
        hits.append(ratio <= 1)
    return kinds, np.array(hits)


@pytest.mark.parametrize("alpha", [0.01, 0.1, 0.5])
def test_the_evidence_is_a_fair_bet_at_the_tolerated_rate(alpha):
    edges = np.array([alpha / 9, alpha / 3, alpha, 1])
    mean = 0
    chances = np.diff([0, *1.2 * edges[:3], 1])
    for bins in itertools.product(range(4), repeat=4):
        evidence = EProcess(alpha, 1)
        for p_value in edges[[*bins]]:
            evidence.add(0.99 * p_value, 0)
        mean += chances[[*bins]].prod() * evidence.value
    assert mean == pytest.approx(1 - 1000 / 1004)


def test_alarms_are_rare_without_a_change_and_quick_with_one(rng):
    delays = []
    for _ in range(30):
        monitor = Monitor(0.1, 1, 2, adapt=True)
        feed(monitor, rng, [1, 1], 1000)
        assert not monitor.alarms and (monitor.factors == 1).all()
        while not monitor.alarms:
            feed(monitor, rng, [1.4, 1.4], 1)  # 69% coverage
        delays.append(monitor.count - 1000)
    assert 10 < np.median(delays) < 70


def test_each_kind_gets_its_coverage_back_and_narrows_again(rng):
    monitor = Monitor(0.1, 1, 3, adapt=True)
    feed(monitor, rng, [1, 2, 30], 300)
    kinds, hits = feed(monitor, rng, [1, 2, 30], 6000)
    unchanged, *changed = (hits[kinds == kind].mean() for kind in range(3))
    assert 0.89 < unchanged < 0.96 and changed == pytest.approx([0.9, 0.9], abs=0.02)
    assert monitor.status == CoverageStatus.RECOVERED
    assert monitor.factors[0] == pytest.approx([1, 2, 30], rel=0.4)
    feed(monitor, rng, [0.7] * 3, 5000)
    assert monitor.factors.max() < 1.2


def test_a_rare_kinds_alarm_does_not_widen_the_rest(rng):
    for _ in range(5):
        monitor = Monitor(0.1, 1, 20, adapt=True)
        while not monitor.alarms:
            feed(monitor, rng, [1] * 19 + [2], 1)
        assert monitor.factors.max() < 1.25


def test_a_frozen_monitor_stays_in_alarm(rng):
    monitor = Monitor(0.1, 1, 1, adapt=False)
    feed(monitor, rng, [3], 600)
    assert (monitor.status, monitor.alarms, monitor.factors.item()) == (CoverageStatus.ALARM, 1, 1)
    assert monitor.coverage()[0].share == pytest.approx(0.23, abs=0.07)


def test_what_could_not_miss_is_not_counted_as_covered(rng):
    monitor = Monitor(0.1, 1, 1, adapt=True)
    for _ in range(200):
        monitor.observe([1.0], np.array([0]), np.array([np.nan]))
    assert [part.share for part in monitor.coverage()] == [None, None]
    assert monitor.untested().share == 1
    feed(monitor, rng, [1e9], 20)
    assert np.isinf(monitor.factors.item())
    tested = monitor.coverage()[0]
    monitor.observe([1.0], np.array([0]), np.array([0.0]))
    for _ in range(200):
        monitor.observe([1.0], np.array([0]), np.array([np.nan]))
    assert (monitor.coverage()[0], monitor.status) == (tested, CoverageStatus.ALARM)


@pytest.mark.parametrize("adapt", [True, False])
def test_a_restored_monitor_has_recovered_only_with_its_factors(rng, adapt):
    earlier = Monitor(0.1, 1, 2, adapt=True)
    later = Monitor(0.1, 1, 2, adapt)
    feed(earlier, rng, [2, 4], 1000)
    later.restore(*earlier.state())
    assert earlier.status == CoverageStatus.RECOVERED and later.alarms == earlier.alarms
    assert later.status == (CoverageStatus.RECOVERED if adapt else CoverageStatus.ALARM)
    assert np.array_equal(later.factors, earlier.factors if adapt else [[1, 1]])


def shaken(puck, rng, episodes, shake):
    """Episodes of a puck whose pushes are off by this much."""
    plant = puck.plant()
    for _ in range(episodes):
        actions = np.repeat(rng.uniform(-2, 2, (4, 2)), 10, axis=0)
        pushes = actions + rng.normal(0, shake, actions.shape)
        yield np.array([plant.reset(rng), *map(plant.step, pushes)]), actions


def follow(regions, episodes):
    for states, actions in episodes:
        regions.begin(states[0])
        for action, state in zip(actions, states[1:], strict=True):
            regions.observe(action, state)


def test_regions_adapt_and_recalibrate_at_every_step_ahead(puck, puck_regions, rng):
    regions = RegionMonitor(puck_regions, rng)
    follow(regions, shaken(puck, rng, 2, 0))
    with pytest.raises(InputError, match="takes 100 steps, and there are 80"):
        regions.recalibrated()
    follow(regions, shaken(puck, rng, 25, 0))
    assert not regions.monitor.alarms
    assert regions.monitor.coverage()[0].share == pytest.approx(0.9, abs=0.05)
    follow(regions, shaken(puck, rng, 1, 3))
    assert regions.monitor.status == CoverageStatus.ALARM
    follow(regions, shaken(puck, rng, 45, 3))
    log = Log.from_episodes(shaken(puck, rng, 150, 3))
    fresh = decode_regions(encode_regions(regions.recalibrated()), puck.system, "fresh")
    for step in (1, 3):
        old, adapted, new, loose = (
            check_coverage(one, log, rng, step).overall.share
            for one in (puck_regions, regions.predictor, fresh, fresh.at_alpha(0.3))
        )
        assert old < 0.7 and adapted == pytest.approx(0.9, abs=0.06)
        assert (new, loose) == pytest.approx((0.9, 0.7), abs=0.04)


def test_unbounded_regions_report_no_coverage(puck, puck_regions, rng):
    regions = RegionMonitor(puck_regions.at_alpha(1e-6), rng)
    follow(regions, shaken(puck, rng, 1, 3))
    assert (regions.monitor.count, regions.monitor.coverage()[0].share) == (40, None)


def test_widening_reaches_membership_p_values_and_risk_alike(puck_regions, rng):
    factors = np.full((1, *puck_regions.calibration.counts.shape), 2.0)
    factors[0, 2] = np.inf
    wide = puck_regions.widened(factors)
    starts = np.tile([0.5, 0.3, 0, 0], (500, 1))
    batch = wide.predict(starts, np.zeros((500, 3, 2)), rng)
    points = rng.normal([[0.5], [0.3]], 0.01, (3, 2, 500))
    inside = batch.contains(points)[0]
    assert np.array_equal(inside, batch.p_values(points) > 0.1)
    assert 0.05 < inside[0].mean() < 0.95 and inside[2].all()
    old, new = (risk_curves(one.calibration)[0] for one in (puck_regions, wide))
    group = batch.groups(0)[:, 0]
    assert new[group] / old[group] == pytest.approx([2, 2, np.inf])


@pytest.mark.parametrize("adapt", [True, False])
def test_a_weaker_motor_raises_the_bands_alarm_and_withdraws_safe(rng, adapt):
    folder = TEST / "data/format_1/closed_loop"
    box = load_task(folder / "task.yaml").black_box
    bands = BandMonitor(load_bands(folder / "spectral.npz", box), adapt)

    def drive(runs, strength):
        for x, v in rng.uniform(-1, 1, (runs, 2)) * [1, 2]:
            bands.begin([x, v])
            for _ in range(60):
                push = strength * np.clip(-4 * x - 4 * v, -1, 1)
                x = x + 0.05 * (v + 0.025 * push)
                v = v + 0.05 * push
                if abs(x) > 1 or np.hypot(x, v) < 0.1:
                    break
                bands.observe([], [x, v])

    drive(300, 1)
    assert not bands.monitor.alarms and bands.checker.check([0, 1.1]).verdict == Verdict.SAFE
    drive(150, 0.5)  # it now stops at 1.21 m, off the track
    assert bands.monitor.alarms
    assert bands.checker.check([0, 1.1]).verdict == (Verdict.UNSAFE if adapt else Verdict.SAFE)
    drive(500, 0.5)
    assert (bands.monitor.coverage()[0].share > 0.94) == adapt


def test_sensor_noise_raises_no_alarm_and_endless_widening_is_unknown(rng):
    task = load_task("quadrotor")
    predictor = load_bands(task.fitted("bands", ""), task.black_box)
    bands = BandMonitor(predictor)
    for path in task.black_box.rollout(0.5 * predictor.starts.sample(40, rng)):
        first, *rest = path + rng.normal(0, task.spec.noise_levels, path.shape)
        bands.begin(first)
        for state in rest:
            bands.observe([0, 0, 0], state)
    assert bands.monitor.count > 70 and bands.monitor.coverage()[0].share > 0.95
    lost = BandMonitor(replace(predictor, widening=np.inf)).checker
    found = lost.check(np.eye(12)[2], [0, 0, 1], [Obstacle(sphere=(9, 9, 9, 1))])
    assert found.verdict == Verdict.UNKNOWN and "drifted" in found.reason
