"""Succ means success, on tasks and logs that are not our own."""

from dataclasses import replace

import numpy as np
import pytest
from closed_loops import BANDS, CART, ROA, Loops, cart_starts

from capture_ros.bands import fit_bands
from capture_ros.errors import InputError
from capture_ros.roa import Label, Reason, fit_verifier, load_verifier, save_verifier
from capture_ros.roa.suggestions import suggestions
from capture_ros.tasks.task_file import TaskFile
from capture_ros.trajectories import rollout_cache
from capture_ros.trajectories.repeats import group_repeats
from capture_ros.trajectories.starts import StartSet

HASTY = {"effort": 0.01, "lookahead": False}


@pytest.fixture
def loops(tmp_path):
    return Loops(tmp_path)


def succeeds(loops, starts, failure):
    return np.array([not failure(run).any() for run in loops.cart(starts)])


@pytest.mark.parametrize("lookahead", [False, True])
def test_a_start_that_has_failed_is_fail(loops, rng, lookahead):
    box = loops.black_box(**CART, rollout="cart", failure="on_buffer")
    verifier = fit_verifier(box, rng=rng, effort=0.2, lookahead=lookahead)
    starts = cart_starts(1000, rng)
    starts[:200, 0] = rng.uniform(0.9701, 1, 200) * rng.choice((-1, 1), 200)
    answer = verifier.query(starts)
    good = succeeds(loops, starts, loops.on_buffer)
    assert (answer.labels[:200] == Label.FAIL).all() and (answer.probabilities[:200, 1] == 1).all()
    succ = answer.labels == Label.SUCC
    assert good[succ].mean() > 0.95 and succ[good].mean() > 0.8


def test_the_summary_gives_the_cause_of_no_succ(loops, rng):
    box = loops.black_box(**CART, rollout="cart", failure="off_track")
    verifier = fit_verifier(box, rng=rng, calibration=300, **ROA)
    calibration_set = verifier.calibration_set

    def summary(**changed):
        return (
            replace(verifier, calibration_set=calibration_set._replace(**changed))
            .recalibrated(False)
            .summary()
        )

    assert "0 of the" in summary(ends=calibration_set.ends + 5) and "check the criteria" in summary(
        ends=calibration_set.ends + 5
    )
    assert "59 or more right ones" in summary(
        starts=calibration_set.starts[:40], ends=calibration_set.ends[:40]
    )
    spoilt = np.where(rng.random((len(calibration_set.ends), 1)) < 0.2, 5, calibration_set.ends)
    assert "surest were wrong" in summary(ends=spoilt)


def test_the_sensor_s_noise_is_calibrated_for(loops, rng):
    keys = {**CART, "rollout": "cart", "failure": "off_track"}
    noise = {"x": 0.15, "v": 0.3}
    settings = ROA | {"calibration": 1500}
    save_verifier(
        path := loops.folder / "roa.npz", fit_verifier(loops.black_box(**keys), rng=rng, **settings)
    )
    starts = cart_starts(4000, rng)
    measured = starts + rng.normal(0, [0.15, 0.3], starts.shape)
    good = succeeds(loops, starts, loops.off_track)
    unaware, aware = (
        load_verifier(path, loops.black_box(**keys, noise=levels)).query(measured).labels
        == Label.SUCC
        for levels in ({}, noise)
    )
    assert good[unaware].mean() < 0.94 and good[aware].mean() > 0.95 and aware[good].mean() > 0.3


def test_a_logged_setpoint_is_used(loops, rng):
    box = loops.black_box(action=["goal"], setpoint=["x"], success="parked", failure="off_track")
    offsets = np.outer(rng.uniform(3, 9, 500), [1, 0])
    log = loops.log(loops.cart(cart_starts(500, rng)) + offsets[:, None], goal=offsets[:, 0])
    labels = fit_verifier(box, log, rng, **ROA).query([[0.2, 0], [0.7, 1.6], [5, 0]]).labels
    assert labels.tolist() == [Label.SUCC, Label.FAIL, Label.UNC]


@pytest.mark.parametrize("marked", [True, False])
def test_starts_that_were_run_again_count_once(loops, rng, marked):
    box = loops.black_box(**CART, failure="off_track")
    table = suggestions(box, None, 20, 20, seed=0)
    starts = np.tile(table[["x", "v"]], (8, 1)) + rng.normal(0, 1e-3, (320, 2))
    log = loops.log(loops.cart(starts), **{"role": np.tile(table.role, 8)} if marked else {})
    verifier = fit_verifier(box, log, rng, **HASTY)
    assert len(verifier.calibration_set.starts) == 20
    assert (verifier.query(starts).labels != Label.SUCC).all()
    settings = BANDS | {"calibration": None, "effort": 0.01}
    assert 0 < len(fit_bands(box, log, rng, **settings).scores.of(0)) <= (20 if marked else 13)


def test_a_state_may_be_named_role(loops):
    box = loops.black_box(state=["role", "v"], starts={"role": [0, 1], "v": [0, 1]})
    table = suggestions(box, None, 2, 3, seed=0)
    assert list(table) == ["episode", "role", "v"] and table.role.between(0, 1).all()
    assert table.episode.str.startswith("calibration").sum() == 3


def test_repeats_are_found_and_independent_starts_are_left(rng):
    for trial in range(40):
        size = rng.integers(1, 7)
        count = int(10 ** rng.uniform(1.1, 2.8))
        spec = TaskFile(state=[f"s{axis}" for axis in range(size)], period=1)
        starts = (rng.normal if trial % 2 else rng.uniform)(size=(count, size))
        firsts = group_repeats(spec, [*starts[:, None]], 10)
        assert len({*firsts}) == count
        error = 10 ** rng.uniform(-5, -2) / count ** (1 / size)
        again = np.tile(starts, (4, 1)) + rng.normal(0, error, (4 * count, size))
        assert len({*group_repeats(spec, [*again[:, None]], 10)}) == pytest.approx(count, rel=0.1)


def test_calibration_starts_that_were_picked_speak_only_for_their_like(loops, rng):
    box = loops.black_box(**CART, failure="off_track")
    starts = cart_starts(900, rng)
    uniform = StartSet.of(box.spec, "")
    assert all(uniform.is_filled_by(cart_starts(count, rng)) for count in (5, 20, 100, 900))
    starts = starts[np.abs(starts[:, 1]) < 0.7]
    roles = np.resize(["training", "calibration"], len(starts))
    verifier = fit_verifier(box, loops.log(loops.cart(starts), role=roles), rng, **ROA)
    answer = verifier.query([[0, 0], [0.3, 1.8]])
    assert answer.labels[0] == Label.SUCC and answer.reasons[1] == Reason.OUTSIDE_CALIBRATED_STARTS


def test_rollouts_that_would_not_fit_in_memory_are_refused(loops, rng, monkeypatch):
    with pytest.raises(InputError, match="budget.*500000"):
        loops.black_box(**CART | {"budget": 10**9})
    monkeypatch.setattr(rollout_cache, "MAX_NUMBERS", 121 * 2 * 10)
    with pytest.raises(InputError, match="too many to hold at once.* 10 at most"):
        fit_verifier(loops.black_box(**CART, rollout="cart"), rng=rng, **HASTY)
