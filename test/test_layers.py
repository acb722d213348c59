"""The verifier's compiled layers and lookahead, against the same in plain NumPy."""

from itertools import pairwise

import numpy as np
import pytest

from capture_ros.roa import load_verifier
from capture_ros.roa.manifold import embed, exp_map
from capture_ros.tasks import load_task
from capture_ros.trajectories.layers import evaluate
from capture_ros.trajectories.network import Network


@pytest.fixture(scope="module")
def cartpole():
    task = load_task("cartpole")
    return load_verifier(task.fitted("roa", ""), task.black_box)


@pytest.mark.parametrize("sizes", [(1, 7, 65, 16, 1), (18, 128, 128, 128, 129)])
def test_a_row_gets_the_networks_output_whatever_rows_are_with_it(sizes, rng):
    network = Network.of(
        [(rng.normal(size=(a, b)) / a**0.5, rng.normal(size=b)) for a, b in pairwise(sizes)]
    )
    inputs = (rng.normal(size=(13, sizes[0])) * np.geomspace(0.1, 30, 13)[:, None]).astype("f")
    outputs = evaluate(network.panels, inputs)
    assert outputs[:, : sizes[-1]] == pytest.approx(network(inputs), abs=1e-4)
    for first in range(len(inputs)):
        assert np.array_equal(evaluate(network.panels, inputs[first:]), outputs[first:])


def test_dropping_failed_paths_changes_no_paths_end(cartpole, rng):
    box = cartpole.black_box
    ahead = cartpole.model.estimator.lookahead
    manifold = cartpole.model.estimator.flow.manifold
    starts = cartpole.model.starts.sample(40, rng)
    points = manifold.points(starts).repeat(ahead.noise.shape[2], axis=1)
    ends = manifold.states(points)
    failed = np.zeros(len(ends), bool)
    for noise in ahead.noise:
        mean, log_error = np.split(ahead.network(embed(points, manifold.shape).T).T, 2)
        error = np.exp(log_error.clip(max=1)) * np.tile(noise, len(starts))
        change = np.ascontiguousarray(ahead.scale[:, None] * (mean + error), "f")
        points = exp_map(points, change, manifold.shape)
        ends[~failed] = manifold.states(points)[~failed]
        failed |= box.has_failed(ends)
    found, found_failed = ahead.reached(manifold, box, starts)
    assert 0.5 < failed.mean() < 0.95
    assert np.array_equal(found_failed.ravel(), failed)
    assert found.reshape(ends.shape) == pytest.approx(ends, abs=2e-3)


def test_an_estimate_is_the_same_to_the_last_bit_in_any_batch(cartpole, rng):
    estimator = cartpole.model.estimator
    starts = cartpole.model.starts.sample(300, rng)
    whole = estimator(starts)
    parts = [*map(estimator, np.split(starts, [0, 1, 2, 9, 70]))]
    for together, apart in zip(whole, zip(*parts, strict=True), strict=True):
        assert np.array_equal(together, np.concatenate(apart))
