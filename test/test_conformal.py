import math
from fractions import Fraction

import numpy as np
import pytest
from crepes import ConformalRegressor
from scipy.stats import binomtest

from capture_ros.conformal import GroupedScores, Proportion, conformal_rank, scores_needed
from capture_ros.errors import InputError


def test_eight_scores_are_unbounded_and_nine_give_the_largest():
    assert GroupedScores.collect(np.arange(8.0)).threshold(0.1) == np.inf
    assert GroupedScores.collect(np.arange(9.0)).threshold(0.1) == 8.0
    assert scores_needed(0.1) == 9


@pytest.mark.parametrize("alpha", ["0.1", "0.3", "0.05"])
def test_ranks_equal_exact_fractions(alpha):
    for count in range(1, 201):
        exact = math.ceil((count + 1) * (1 - Fraction(alpha)))
        assert conformal_rank(count, float(alpha)) == exact
        assert (exact <= count) == (count >= scores_needed(float(alpha)))


def test_a_computed_alpha_has_the_rank_of_the_typed_one():
    assert conformal_rank(9, 1 - 0.9) == 9


def test_six_scores_cover_six_sevenths(rng):
    draws = rng.exponential(size=(20_000, 7))
    scores = GroupedScores.collect(draws[:, :6].ravel(), np.repeat(np.arange(len(draws)), 6))
    assert np.mean(draws[:, 6] <= scores.thresholds(0.2)) == pytest.approx(6 / 7, abs=0.01)


@pytest.mark.parametrize("group", [1, 3, -1])
def test_a_group_without_scores_is_unbounded(group):
    scores = GroupedScores.collect(np.arange(40.0), np.repeat([0, 2], 20))
    assert scores.threshold(0.1, group) == np.inf
    assert scores.p_values([1e9], group) == [1.0]


def test_p_values_agree_with_thresholds_when_scores_tie(rng):
    for _ in range(200):
        scores = GroupedScores.collect(rng.integers(0, 8, rng.integers(1, 60)))
        alpha = rng.choice([0.05, 0.1, 0.3, 0.5])
        new = np.arange(-1, 9, 0.5)
        assert np.array_equal(scores.p_values(new) > alpha, new <= scores.threshold(alpha))


@pytest.mark.parametrize("alpha", [0.05, 0.1, 0.25])
def test_grouped_thresholds_match_crepes(rng, alpha):
    groups = np.repeat([0, 1, 2], [57, 203, 1001])
    residuals = rng.normal(0, 1 + groups)
    peer = ConformalRegressor().fit(residuals, bins=groups)
    intervals = peer.predict_int(np.zeros(3), bins=np.arange(3), confidence=1 - alpha)
    ours = GroupedScores.collect(np.abs(residuals), groups).thresholds(alpha)
    assert np.array_equal(ours, intervals[:, 1])


@pytest.mark.parametrize("alpha", [0, 1, -0.1, np.nan])
def test_alpha_must_be_a_rate(alpha):
    with pytest.raises(InputError, match="alpha"):
        conformal_rank(10, alpha)


def test_nan_scores_are_refused():
    with pytest.raises(InputError, match="NaN"):
        GroupedScores.collect([1.0, np.nan])


@pytest.mark.parametrize("hits", [0, 37, 50])
def test_intervals_are_clopper_pearson(hits):
    assert Proportion(hits, 50).interval() == pytest.approx(binomtest(hits, 50).proportion_ci())


def test_scores_that_cover_others_have_the_higher_threshold_at_every_alpha(rng):
    own, other = (
        GroupedScores.collect(rng.exponential(1, n), rng.integers(2, size=n)) for n in (900, 70)
    )
    for alpha in np.linspace(0.05, 0.9, 40):
        wanted = np.maximum(own.thresholds(alpha), other.thresholds(alpha))
        assert (wanted <= own.covering(other).thresholds(alpha)).all()
        coarser = np.maximum(own.thresholds(alpha), other.thresholds(alpha - 0.003))
        assert (own.covering(other).thresholds(alpha) <= coarser).all()
