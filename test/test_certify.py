"""Certificates of whole missions: the test, the search, the table of real runs and the file."""

import json
import logging
import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from bases import task_of
from conftest import PUCK, ROVER, TEST, blocks, capture
from scipy.stats import binom

from benchmarks._known_rates import KNOBS, fixed_count_is_false, impatient_user_is_wrong
from capture_ros.certify import (
    certify_episodes,
    certify_mission,
    certify_outcomes,
    ledger,
    load_certificate,
    save_certificate,
)
from capture_ros.certify.stack import Stack
from capture_ros.conformal import Proportion, RateTest
from capture_ros.errors import InputError
from capture_ros.files.yaml_file import read_yaml
from capture_ros.planning import Planner, PlannerSettings
from capture_ros.tasks import load_task
from capture_ros.tasks.identity import task_digest

FITTED = str(TEST / "data/format_2/base/regions.npz")
QUICK = "planner: {ros__parameters: {samples: 64, horizon: 12}}"


def test_the_least_counts_are_the_published_ones():
    counts = [RateTest(rate).needed(failures) for rate in (0.05, 0.01) for failures in (0, 2)]
    assert counts == [59, 124, 299, 628]


def test_the_sequence_agrees_with_mapie(rng):
    from mapie.risk_control._base_controller import ltt_procedure

    lengths = set()
    for _ in range(300):
        rate, risk = rng.choice([0.01, 0.05, 0.2]), rng.choice([0.01, 0.05, 0.1])
        count = int(rng.integers(2, 12) / rate)
        failures = rng.binomial(count, rate * rng.uniform(0, 0.8, 6))
        tested = RateTest(rate, 1 - risk).in_sequence(Proportion(one, count) for one in failures)
        # It rounds the count of failures up, so a share must not be a hair too large.
        # Its other fixed sequence may turn the order round, after a look at the failures.
        arguments = (
            failures[None] / count * (1 - 1e-12),
            np.array([[rate]]),
            risk,
            np.full((1, 6), count),
        )
        valid, _ = ltt_procedure(*arguments, binary=True, fwer_method="split_fixed_sequence")
        assert valid == [[*range(tested.passed)]]
        lengths.add(tested.passed)
    assert len(lengths) == 7


@pytest.mark.parametrize("rate", [0.01, 0.2])
def test_the_anytime_test_spends_most_of_its_risk_and_no_more(rate):
    """The exact chance that trials which fail at just that rate ever pass, up to 60 failures."""
    test = RateTest(rate, anytime=True)
    alive, done, passed = np.eye(200)[0], 0, 0.0
    for failures in range(60):
        needed = test.needed(failures)
        assert test.bound(Proportion(failures, needed)) <= rate
        assert test.bound(Proportion(failures, needed - 1)) > rate
        alive = np.convolve(alive, binom.pmf(range(200), needed - done, rate))[:200]
        passed += alive[failures]
        alive[failures], done = 0, needed
    assert 0.04 < passed <= 0.05


@pytest.mark.parametrize("attempt", [fixed_count_is_false, impatient_user_is_wrong])
def test_few_certificates_are_false_and_a_good_setting_gets_one(attempt, rng):
    worst = [attempt(KNOBS["just too often everywhere"], rng) for _ in range(600)]
    assert (
        worst.count(True) / 600 > 0.01 and Proportion(worst.count(True), 600).interval()[0] < 0.05
    )
    good = [attempt(KNOBS["times out when careful"], rng) for _ in range(100)]
    assert good.count(False) > 85


def search(rates, failure=0.05, times=None, **options):
    """Each value fails at one seed in so many, or never; and the calls that were made."""
    calls = []

    def run(value, seed):
        calls.append((value, seed))
        is_failure = rates[value] and seed % rates[value] == rates[value] - 1
        return None if is_failure else (times or {}).get(value, 20 - value)

    return certify_episodes(run, [*rates], failure, **options), calls


def test_the_sequence_ends_at_the_first_refusal_and_pilots_are_thrown_away():
    evidence, calls = search({1: 0, 2: 0, 3: 10, 4: 0})
    counts = [(one.value, one.failures, one.episodes) for one in evidence.trials]
    assert counts == [(1, 0, 124), (2, 0, 124), (3, 3, 30)]
    assert (evidence.certified, evidence.best.value) == (True, 2)
    assert len(calls) == len({*calls}) == 124 + 124 + 30 + 3 * 6
    assert all(seed % 10 == 9 for seed in evidence.trials[2].failed_seeds)


def test_a_pilot_passes_over_settings_that_fail_or_gain_nothing():
    evidence, _ = search({1: 1, 2: 0, 3: 2, 4: 0, 5: 0}, times={4: 18})
    assert [one.value for one in evidence.trials] == [2, 5]


def test_the_other_settings_are_tried_if_the_first_is_refused():
    evidence, _ = search({1: 0, 2: 10, 3: 0}, first=1)
    assert [(one.value, one.confidence) for one in evidence.trials] == [
        (2, 0.96),
        (1, 0.99),
        (3, 0.99),
    ]
    assert (evidence.certified, evidence.best.value) == (True, 3)


def test_with_nothing_certified_the_bound_is_from_a_whole_count():
    evidence, _ = search({1: 25, 2: 10}, 0.01, first=1)
    best = evidence.best
    assert (evidence.certified, best.value, best.episodes, best.failures) == (False, 1, 459, 18)
    assert binom.cdf(18, 459, evidence.bound) == pytest.approx(0.01)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"episodes": 58}, "at least 59"),
        ({"failure": 2}, "failure"),
        ({"failure": 1e-9}, "higher rate"),
        ({"values": [1, 1]}, "each once"),
        ({"run": lambda value, seed: False}, "return seconds"),
    ],
)
def test_a_bad_search_is_refused(options, complaint):
    with pytest.raises(InputError, match=complaint):
        certify_episodes(**{"run": lambda *_: 1.0, "values": [1], "failure": 0.05, **options})


def test_caution_raises_risk_or_else_progress(puck_regions):
    problem = load_task(PUCK.with_name("goal.yaml")).mission().problem

    def weights(caution):
        planner = Planner(
            puck_regions, problem, PlannerSettings(caution=caution, weights={"goal": 3})
        )
        objective = planner.objective(np.full(4, 0.2), np.zeros(2))
        return {
            name: one
            for name, one in zip(objective.terms, objective.weights, strict=True)
            if one != 1
        }

    assert [weights(one) for one in (1, 4, 0.5)] == [
        {"goal": 3},
        {"goal": 3, "capture": 4},
        {"goal": 6},
    ]


@pytest.fixture
def puck_mission(tmp_path, puck_files, monkeypatch):
    """A copy of the puck's mission, which runs in this process; and its episodes' seeds."""
    shutil.copytree(PUCK.parent, tmp_path, dirs_exist_ok=True)
    shutil.copy(puck_files[1], tmp_path / "puck.npz")
    (tmp_path / "quick.yaml").write_text(QUICK)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    # With no `sleep`, as no simulation may follow the clock.
    monkeypatch.setattr("capture_ros.sim.robot.time", SimpleNamespace(perf_counter=lambda: 0))
    ran = []

    def in_turn(function, jobs):
        for index, job in enumerate(jobs):
            ran.append(job[1])
            yield index, function(*job)

    monkeypatch.setattr(ledger, "as_finished", in_turn)
    return ran


GIVEN = ["goal.yaml", "--fitted", "puck.npz", "--params", "quick.yaml", "--out", "p.yaml", "--json"]


def test_a_certificate_is_of_what_the_demo_runs(puck_mission, command, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    options = ["--failure", 0.5, "--episodes", 5, "--values", 2, "--report", "p.html"]
    result = json.loads(command("certify", *GIVEN, *options))
    assert "A setting takes 5 episodes" in caplog.text
    assert [result[key] for key in ("certified", "episodes", "failures")] == [True, 5, 0]
    assert result["bound"] == pytest.approx(1 - 0.05**0.2)
    assert (
        "in simulation" in result["claim"] and "in simulation" in (tmp_path / "p.html").read_text()
    )
    assert load_certificate("p.yaml").claim() == result["claim"]

    def standing(task="goal.yaml", **options):
        return Stack.read(task, "p.yaml", options).standing()

    assert standing(seed=5) == result["claim"]
    assert standing(caution=1) == "Not certified: caution is 1.0, and 2.0 was tested"
    assert "the calibration of regions is not" in standing(alpha=0.2)
    (tmp_path / "other.yaml").write_text((tmp_path / "goal.yaml").read_text().replace("0.8", "0.7"))
    assert "the task" in standing("other.yaml")
    demo = ["demo", "goal.yaml", "--params", "p.yaml", "--no-ros", "--seed", puck_mission[0]]
    summary = json.loads(capture(*demo, "--json").stdout)
    assert summary["certificate"] == result["claim"]
    (kept,) = (tmp_path / "cache").glob("*/episodes/*")
    assert json.loads(kept.read_text().split("\n")[1])[2] == pytest.approx(
        summary["seconds_to_goal"]
    )


def test_time_outs_fail_and_then_nothing_is_written(puck_mission, tmp_path):
    options = ["--failure", 0.5, "--episodes", 5, "--values", 1, "--time-limit", 0.05]
    result = json.loads(capture("certify", *GIVEN, *options).stdout)  # so on every core
    assert (result["certified"], result["failures"], result["bound"]) == (False, 5, 1)
    assert result["trials"][0]["timeouts"] == 5 and not (tmp_path / "p.yaml").exists()


def test_it_resumes_unless_the_kept_episodes_do_not_repeat(puck_mission, tmp_path):
    def certify():
        puck_mission.clear()
        given = {"fitted": "puck.npz", "params": "quick.yaml", "values": [1], "episodes": 5}
        return certify_mission("goal.yaml", 0.5, **given)

    whole = certify()
    (kept,) = (tmp_path / "cache").glob("*/episodes/*")
    kept.write_text(kept.read_text()[:-60])
    assert certify() == whole and len(puck_mission) == 1 + 2
    kept.write_text(kept.read_text().replace('"]', 'x"]'))
    assert certify() == whole and len(puck_mission) == 1 + 5


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["task.yaml"], "nothing says when an episode ends"),
        (["pendulum"], "has no mission"),
        ([ROVER], "plant: is missing"),
        (["goal.yaml", "--knob", "speed"], "no node's number"),
        (["goal.yaml", "--knob", "samples"], "give those of samples"),
        (["goal.yaml", "--values", "1,-1"], "caution"),
        (["goal.yaml", "--map", "a.yaml"], "map: is a parameter of none"),
        (["goal.yaml", "--out", "quick.yaml"], "is not a file of certified parameters"),
        (["goal.yaml", "--outcomes", "a.csv", "--episodes", 5], "only for simulation"),
    ],
)
def test_bad_input_is_refused_before_any_episode(puck_mission, command, arguments, complaint):
    with pytest.raises(InputError, match=complaint):
        command("certify", "--failure", 0.1, "--out", "p.yaml", *arguments)
    assert not puck_mission


def test_a_task_is_known_by_its_values_and_its_code(tmp_path):
    shutil.copytree(PUCK.parent, tmp_path, dirs_exist_ok=True)

    def after(name, text):
        path = tmp_path / name
        path.write_text((path.read_text() if path.exists() else "") + text)
        return task_digest(load_task(tmp_path / "goal.yaml"))

    original = task_digest(load_task(PUCK.with_name("goal.yaml")))
    assert after("goal.yaml", "# a note\n") == after("steer.py", "x = 1\n") == original
    edits = [("puck.py", "import steer\n"), ("steer.py", "x = 2\n"), ("goal.yaml", "radius: 0.1\n")]
    assert len({original, *(after(*edit) for edit in edits)}) == 4


def on_hardware(outcomes, failure=0.05, **options):
    return certify_outcomes(task_of("car"), outcomes, failure, fitted=FITTED, **options)


def test_it_says_how_many_more_clean_runs_would_do():
    runs = ["success"] * 30 + ["timeout"]
    first = on_hardware({"outcome": runs})
    more = first.clean_runs_needed(first.best)
    assert not first.certified and first.best.timeouts == 1 and "on hardware" in first.claim()
    verdicts = [on_hardware({"outcome": runs + ["OK"] * n}).certified for n in (more - 1, more)]
    assert verdicts == [False, True] and [*first.tested.settings] == ["shield"]


def test_settings_on_hardware_are_tested_in_the_order_that_they_were_run(tmp_path):
    def runs(*settings):
        rows = [(alpha, 1 / alpha, "success") for alpha, count in settings for _ in range(count)]
        return on_hardware(pd.DataFrame(rows, columns=["alpha", "seconds", "outcome"]), 0.2)

    assert not runs((0.1, 3), (0.05, 40)).certified
    certificate = runs((0.05, 10), (0.1, 20), (0.05, 10), (0.2, 3), (0.3, 40))
    assert [one.value for one in certificate.trials] == [0.05, 0.1, 0.2]
    save_certificate(tmp_path / "p.yaml", certificate)
    assert read_yaml(tmp_path / "p.yaml")["/**/shield"]["ros__parameters"]["alpha"] == 0.1
    assert load_certificate(tmp_path / "p.yaml") == certificate


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("run,outcome\n1,success\n2,\n", "line 3: column 'outcome' is empty"),
        ("run,outcome\n1,success\n2,1\n", "write success, failure or timeout"),
        ("outcome\nsuccess\n# failure\n", "line 3: column 'outcome' is '# failure'"),
        ("run,result\n1,success\n", "no column 'outcome'"),
        ("run,outcome\n", "has no row"),
    ],
)
def test_no_real_run_is_dropped_or_guessed(tmp_path, text, complaint):
    (tmp_path / "runs.csv").write_text(text)
    with pytest.raises(InputError, match=complaint):
        on_hardware(tmp_path / "runs.csv")


def test_a_row_behind_a_hash_counts_and_a_note_does_not(tmp_path):
    (tmp_path / "runs.csv").write_text(
        "Run;Outcome;Seconds (s)\n1;Success;2,5\n# it rained\n#2;Timed out;n/a\n"
    )
    best = on_hardware(tmp_path / "runs.csv").best
    assert (best.episodes, best.timeouts, best.seconds) == (2, 1, 2.5)


def test_a_stored_certificate_opens():
    certificate = load_certificate(TEST / "data/format_2/certificate.yaml")
    assert certificate.certified and certificate.best.episodes == 80
    assert certificate.tested.settings["shield"]["alpha"] == 0.05


def test_the_manual_s_example(capsys):
    (code,) = blocks("certify.md", "python")
    exec(code, {})
    assert capsys.readouterr().out.strip() == code.strip().rpartition("  # ")[2]
