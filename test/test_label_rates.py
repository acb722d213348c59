"""The verifier's certificate from both sides, on made-up estimates whose errors are known."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import binom

from capture_ros.roa import Guarantee, Label, Reason, Verifier
from capture_ros.roa.calibration import Calibration
from capture_ros.roa.calibration_set import CalibrationSet
from capture_ros.roa.estimator import Estimate
from capture_ros.roa.model import RoaModel
from capture_ros.roa.rule import DecisionRule
from capture_ros.roa.sequential import Allowance
from capture_ros.tasks import load_task
from capture_ros.trajectories.constants import Cells
from capture_ros.trajectories.replay import Replays
from capture_ros.trajectories.rollout_cache import RolloutCache
from capture_ros.trajectories.starts import StartSet

GRID = np.random.default_rng(0).uniform(-1, 1, (200_000, 1))


class SignOfX:
    """Says that x > 0 succeeds, and is surer far from 0."""

    flow = SimpleNamespace(noise=np.zeros((1, 20)))

    def __call__(self, states):
        x = states[:, 0]
        return Estimate(np.column_stack([x > 0, x <= 0, 0 * x]), 9 * x, np.zeros(len(x), bool))


class Loop:
    """It belies the model at a rate of `errors(x, mass)`. It is its own cache, which is quicker."""

    def __init__(self, errors, **keys):
        self.errors = errors
        self.calls = []
        keys |= {"state": ["x"], "period": 1, "starts": {"x": [-1, 1]}, "rollout": self.rollout}
        self.box = load_task({**keys, "success": lambda states: states[:, 0] > 0}).black_box
        self.model = RoaModel(SignOfX(), DecisionRule(0.5, 0.025), StartSet.of(self.box.spec, ""))
        self.cells = Cells.of(self.box.spec.constants, None, logged=False)

    def rollout(self, starts, mass=1):
        x = starts[:, 0]
        ends = np.where(1e6 * x % 1 < self.errors(x, mass), -x, x)
        return np.stack([x, ends], axis=1)[..., None]

    def run(self, name, starts):
        self.calls.append(len(starts))
        return [*self.rollout(starts)]

    def verifier(self, rng, fixed=0, budget=200):
        cache = RolloutCache(self.box) if self.cells.ranges else self
        trials = self.cells.trials(self.model.starts.sample(fixed or 100, rng), rng)
        uniform = CalibrationSet.of(cache.run(None, trials), trials.shape[1])
        guarantee = Guarantee()
        calibration = Calibration(self.box, self.model, self.cells, uniform, guarantee)
        if fixed:
            found, chosen = calibration.at_a_fixed_count(), None
        else:
            allowance = Allowance.of(budget, 100, guarantee)
            found, chosen = calibration.in_sequence(allowance, cache, rng)
        parts = self.box, self.model, self.cells, uniform, chosen, guarantee, found
        return Verifier(*parts, Replays.none(trials.shape[1]))

    def wrong(self, labels, label, mass=1):
        given = GRID[: len(labels), 0][labels == label]
        return np.mean(self.errors(given, mass)) if len(given) else 0


def test_a_perfect_model_takes_the_fewest_rollouts_in_few_calls(rng):
    loop = Loop(lambda x, mass: 0 * x)
    verifier = loop.verifier(rng)
    assert 2 * 79 <= verifier.calibration_runs == sum(loop.calls) <= 185
    assert len(loop.calls) <= 7
    assert (verifier.query(GRID[:1000]).labels == (GRID[:1000, 0] < 0)).all()
    assert verifier.summary().count("(0 of 79 were in calibration)") == 2


@pytest.mark.parametrize("way", [{"fixed": 400}, {"budget": 200}, {"budget": 2000}])
def test_a_rate_just_over_the_limit_is_seldom_certified(rng, way):
    loop = Loop(lambda x, mass: 0.051 + 0 * x)
    found = [loop.verifier(rng, **way).certificate for _ in range(150)]
    passed = np.isfinite([(one.succ.level, one.fail.level) for one in found])
    assert passed.sum() <= binom.ppf(0.995, passed.size, 0.05)
    assert sum(loop.calls) < 150 * 900, "a hopeless test stops before its cap"


def test_a_large_budget_certifies_most_labels_of_a_fair_model(rng):
    loop = Loop(lambda x, mass: (x > 0) * np.where(x > 0.15, 0.015, 0.2))
    answers = [loop.verifier(rng, budget=4500).query(GRID[:2000]) for _ in range(10)]
    assert np.median([(answer.labels == Label.SUCC).mean() for answer in answers]) > 0.4
    assert sum(loop.calls) <= 10 * 1500


def test_a_poor_side_gives_fewer_labels_and_the_other_keeps_its_own(rng):
    """10% of the model's Fail labels are wrong, and all of those are in the least sure half."""
    loop = Loop(lambda x, mass: 0.2 * ((x < 0) & (x > -0.5)))
    answers = [loop.verifier(rng).query(GRID[:4000]) for _ in range(20)]
    assert sum(loop.wrong(answer.labels, Label.FAIL) > 0.05 for answer in answers) <= 2
    shares = np.mean([np.bincount(answer.labels, minlength=3) for answer in answers], 0) / 4000
    assert shares[Label.SUCC] > 0.45 and 0.15 < shares[Label.FAIL] < 0.34
    assert any((answer.reasons == Reason.NOT_CERTIFIED).any() for answer in answers)


def test_chosen_runs_never_calibrate_again_and_new_ones_may(rng):
    loop = Loop(lambda x, mass: 0 * x)
    verifier = loop.verifier(rng)
    without = verifier.recalibrated(True)
    assert without.calibration_runs == 100 and not without.claims[Label.SUCC].certified
    again = verifier.recalibrated(True, rollouts=1000)
    assert all(claim.certified for claim in again.claims)
    assert not np.isin(again.chosen.starts, verifier.chosen.starts).any()


def test_kept_runs_serve_only_the_starts_that_they_were_chosen_for(tmp_path):
    loop = Loop(lambda x, mass: 0 * x)
    for starts in (GRID[:5], GRID[5:10]):
        paths = RolloutCache(loop.box, tmp_path).run(None, starts)
        assert np.array_equal([path[0] for path in paths], starts)


def test_errors_at_one_end_are_not_averaged_away(rng):
    """Over the range they are 1% of Succ labels, and at its top 20%."""
    loop = Loop(lambda x, mass: 0.2 * (x > 0) * (mass > 1.27), constants={"mass": [0.7, 1.3]})
    verifier = loop.verifier(rng)
    labels = [verifier.query([0.9], given).labels for given in (None, 1.3, 1.2, 1.1, 0.7)]
    assert np.ravel(labels).tolist() == [Label.UNC] * 3 + [Label.SUCC] * 2
    assert "No Succ label is certified for mass 1.15 to 1.3" in verifier.summary()


def test_an_outcome_that_is_worst_inside_a_cell_is_not_claimed_for_every_value(rng):
    def errors(x, mass):
        return 1.0 * (np.abs(mass - 0.93) < 0.05) * (x > 0) * (x < 0.04)

    verifier = Loop(errors, constants={"mass": [0.7, 1.3]}).verifier(rng, fixed=1500)
    answer = verifier.query([[0.9], [0.9], [0.9]], [np.nan, 0.9, 1.2])
    assert (answer.labels == Label.SUCC).all()
    assert answer.reasons.tolist() == [Reason.CERTIFIED_ONLY_AT_THE_ENDS] * 2 + [Reason.NONE]
    assert "not for every one" in verifier.summary()
