"""The quick form of `./run bench hunt`."""

from itertools import combinations

import pytest

from benchmarks._hunt.loops import Loop
from benchmarks._hunt.trial import hunt
from benchmarks.hunt import wrong_safe_chance, wrong_succ_chance

SEEDS = (0, 1, 2, 4, 5, 17, 29, 48, 64)


def traits(seed):
    loop = Loop(seed)
    keys = ("angles", "quaternions", "setpoint", "noise", "limits", "obstacles")
    found = {key: key in loop.keys for key in keys}
    return {**found, "failure": loop.has_failure, "logs": loop.source != "rollouts"}


def test_the_seeds_hold_every_pair_of_keys_that_may_go_together():
    held = {pair for seed in SEEDS for pair in combinations(traits(seed).items(), 2)}
    assert held == {pair for seed in range(500) for pair in combinations(traits(seed).items(), 2)}


@pytest.mark.parametrize("seed", SEEDS)
def test_answers_hold_against_the_true_rollout(seed, tmp_path):
    bands, verifier = hunt(seed, tmp_path, asked=400, effort=0.25)
    assert wrong_safe_chance(bands) > 0.001 and wrong_succ_chance(verifier) > 0.001
    assert bands.confident > 300 and verifier.confident > 0
