"""Intervals and alarms for steps that depend on each other, on synthetic planar errors."""

import itertools
import json

import numpy as np
import pytest

from benchmarks._lasting_errors import episodic, independent, lasting, overlapping
from capture_ros.conformal import (
    INDEPENDENT,
    CoverageStatus,
    Dependence,
    GroupedScores,
    Monitor,
    Proportion,
    Reference,
)
from capture_ros.conformal.e_process import BIN_EDGES, EProcess, plausible_rates

ALPHA = 0.1
KIND = np.array([0])


def slipping(rng, count):
    return lasting(rng, count, 600, 0.7)


def calibrate(errors, rows=None):
    rows = np.arange(len(errors)) if rows is None else rows
    norms = np.hypot(*errors[rows].T)
    scores = GroupedScores.collect(norms)
    dependence = Dependence.estimate(scores.p_values(norms), rows, 0 * rows, ALPHA, errors[rows])
    return scores, Reference([len(rows)], dependence)


def watch(monitor, scores, errors):
    """Feed `errors` to a monitor that has not widened, until it alarms. Returns the steps taken."""
    norms = np.hypot(*errors.T)
    ratios = norms[:, None] / scores.threshold(ALPHA)
    for step, p_value in enumerate(scores.p_values(norms).tolist()):
        monitor.observe([p_value], KIND, ratios[step], error=errors[step])
        if monitor.alarms:
            return step + 1
    return np.inf


def monitor_of(reference, adapt=False):
    return Monitor(ALPHA, 1, 1, adapt, references=[reference])


@pytest.mark.parametrize(
    ("draw", "widest"), [(independent, 1.2), (overlapping, 1.8), (episodic, 1.8), (slipping, 2)]
)
def test_intervals_hold_the_truth_without_needless_width(rng, draw, widest):
    rows = np.arange(6000)
    found = []
    for _ in range(60):
        norms = np.hypot(*draw(rng, len(rows)).T)
        covered = Proportion.of(norms <= np.sqrt(-2 * np.log(ALPHA)), rows, 0 * rows, norms)
        found.append([covered.share, *covered.interval()])
    shares, lower, upper = np.transpose(found)
    assert np.mean((lower <= 0.9) & (upper >= 0.9)) >= 0.9
    assert np.median(upper - lower) < widest * 2 * 1.96 * shares.std()


def test_scores_show_the_dependence_where_nothing_missed(rng):
    rows = np.arange(3000)
    hits = np.ones(3000, bool)
    covered = Proportion.of(hits, rows, 0 * rows, np.hypot(*lasting(rng, 3000, 600).T))
    assert covered.effective < 30 and covered.interval()[0] < 0.9
    assert Proportion.of(hits, rows, 0 * rows) == Proportion(3000, 3000)


def test_the_text_gives_the_effective_size_only_when_it_matters():
    assert str(Proportion(900, 1000, 50)).endswith(
        "(68.3% to 98.8%) of 1,000, worth 20 independent"
    )
    assert str(Proportion(900, 1000, 1.1)).endswith("of 1,000")


def test_sampled_rows_are_worth_more_but_their_errors_last_as_long(rng):
    rows = np.sort(rng.choice(30_000, 3000, replace=False))
    fits = [calibrate(lasting(rng, 30_000, 20), rows)[1].dependence for _ in range(9)]
    assert 18 < np.median([one.correlation_time for one in fits]) < 40  # the squares' is 20
    assert 2.5 < np.median([one.inflation for one in fits]) < 5  # and 2.9, at one row in ten


def test_a_short_log_seldom_underestimates_slow_errors(rng):
    fits = [calibrate(lasting(rng, 6000, 600))[1].dependence for _ in range(20)]
    sizes = [dependence.effective(6000) for dependence in fits]
    assert 3 < np.median(sizes) < 12 and max(sizes) < 25  # the squares are worth 10


def test_a_weak_slow_error_is_found(rng):
    fits = [calibrate(lasting(rng, 6000, 600, 0.1))[1].dependence for _ in range(10)]
    assert min(dependence.correlation_time for dependence in fits) > 2  # it is 7


def test_turning_the_errors_changes_nothing(rng):
    errors = slipping(rng, 3000) * [1, 0.3]
    first, second = (
        calibrate(one)[1].dependence for one in (errors, errors @ [[0.6, 0.8], [-0.8, 0.6]])
    )
    assert first.correlation_time == pytest.approx(second.correlation_time)
    assert first.innovations.quantiles == pytest.approx(second.innovations.quantiles)


@pytest.mark.parametrize("count", [0, 1, 2, 5, 300])
@pytest.mark.parametrize("scale", [0, 1])
def test_ties_and_a_handful_of_rows_give_a_working_monitor(rng, count, scale):
    _, reference = calibrate(scale * independent(rng, count))
    assert min(count, 1) <= reference.dependence.effective(count) <= count
    assert scale or reference.dependence == INDEPENDENT
    monitor = monitor_of(reference)
    monitor.observe([0.01], KIND, np.array([2.0]))
    assert 0 < monitor.evidence < 1


def test_scores_are_not_taken_for_errors():
    with pytest.raises(ValueError, match="signed vectors"):
        Dependence.estimate([0.5, 1], [0, 1], [0, 0], ALPHA, [1.2, 0.3])


def test_json_keeps_everything_and_refuses_damage(rng):
    dependence = calibrate(slipping(rng, 3000))[1].dependence
    stored = json.loads(json.dumps(dependence.as_json()))
    assert dependence.innovations and Dependence.from_json(stored) == dependence
    assert Dependence.from_json(INDEPENDENT.as_json()) == INDEPENDENT
    inner = stored["innovations"]
    for junk in (-1, np.nan, np.inf, "junk", [1]):
        damaged = [stored | {key: junk} for key in stored]
        damaged += [stored | {"innovations": inner | {key: junk}} for key in inner]
        for one in (junk, {}, *damaged):
            with pytest.raises(ValueError):
                Dependence.from_json(one)


@pytest.mark.parametrize("count", [100, 300])
def test_few_calibrations_are_unluckier_than_the_plausible_rates(rng, count):
    uniform = np.sort(rng.random((5000, count)), axis=1)
    true_rates = uniform[:, (ALPHA * BIN_EDGES * (count + 1)).astype(int) - 1]
    unlucky = (true_rates > plausible_rates(ALPHA, np.array([count]), 0.05)).any(axis=1)
    assert 0.025 < unlucky.mean() < 0.055


def test_the_evidence_is_a_fair_bet_at_each_kinds_own_rates():
    rates = plausible_rates(ALPHA, np.array([100, 300]), 0.005)
    chances = np.diff(rates, prepend=0, append=1)
    mean = 0
    for bins in itertools.product(range(4), repeat=2):
        evidence = EProcess(ALPHA, 2, rates)
        for kind, index in enumerate(bins):
            evidence.add(0.99 * [*ALPHA * BIN_EDGES, 1][index], kind)
        mean += chances[[0, 1], bins].prod() * evidence.value
    assert mean == pytest.approx(0.5 * (1 - 1000 / 1002) + 0.5 * (1 - 1000 / 1001))


def test_an_unlucky_small_calibration_raises_no_alarm(rng):
    scores = GroupedScores.collect(0.87 * np.sqrt(-2 * np.log(np.arange(1, 101) / 101)))  # 82%
    errors = independent(rng, 3000)
    assert watch(Monitor(ALPHA, 1, 1, False), scores, errors) < np.inf
    assert watch(monitor_of(Reference([100])), scores, errors) == np.inf
    assert watch(monitor_of(Reference([100])), scores, 3 * errors) < 30


@pytest.mark.parametrize(("draw", "slowest"), [(independent, 12), (slipping, 20)])
def test_a_healthy_robot_is_quiet_and_a_tripled_error_alarms_soon(rng, draw, slowest):
    delays = []
    for _ in range(9):
        scores, reference = calibrate(draw(rng, 6000))
        monitor = monitor_of(reference)
        errors = draw(rng, 3300)
        assert watch(monitor, scores, errors[:3000]) == np.inf
        delays.append(watch(monitor, scores, 3 * errors[3000:]))
    assert np.median(delays) <= slowest


def test_a_new_run_may_have_a_new_slip_but_not_a_gross_one(rng):
    scores, reference = calibrate(lasting(rng, 6000, 600, 0.95))
    noise = 0.2 * independent(rng, 100)
    slip = np.array([2.5, 0])
    jumped, restarted, broken = (monitor_of(reference) for _ in range(3))
    for monitor in (jumped, restarted):
        watch(monitor, scores, noise - slip)
    restarted.begin_run()
    assert watch(jumped, scores, noise + slip) < 15
    assert watch(restarted, scores, noise + slip) == np.inf
    assert watch(broken, scores, noise + 5 * slip) < 15


def test_surprises_that_the_regions_cover_raise_no_alarm(rng):
    monitor = monitor_of(calibrate(slipping(rng, 6000))[1])
    wide = GroupedScores.collect(np.hypot(*5 * independent(rng, 1000).T))
    assert watch(monitor, wide, 5 * independent(rng, 2000)) == np.inf


def test_an_alarm_on_innovations_widens_and_recovers(rng):
    scores, reference = calibrate(slipping(rng, 6000))
    monitor = monitor_of(reference, adapt=True)
    hits = []
    for error in 3 * slipping(rng, 2000):
        score = np.hypot(*error) / monitor.factors.item()
        ratios = np.array([score / scores.threshold(ALPHA)])
        monitor.observe([scores.p_values(score).item()], KIND, ratios, error=error)
        hits.append(ratios[0] <= 1)
    assert monitor.status == CoverageStatus.RECOVERED and monitor.alarms <= 3
    assert np.mean(hits) == pytest.approx(0.9, abs=0.03)
    assert monitor.coverage()[0].effective < 10
