import math

import numba
import numpy as np
import pytest
from scipy import stats

from capture_ros.draws import BulkGenerator
from capture_ros.lanes import WIDTH, aligned, any_lane, load, reduce_max, reduce_min, store, where
from capture_ros.networks import dense, smooth_relu


@numba.njit
def formula(a, b):
    return min(max(a * b - 0.5, -a), abs(b)) / (1 + math.sqrt(a * a + b * b))


@numba.njit
def apply(values, out):
    for first in range(0, values.shape[1], WIDTH):
        a = load(values, (0, first))
        b = load(values, (1, first))
        store(out, (0, first), where(a < b, formula(a, b), 7))


@numba.njit
def reductions(values):
    lanes = load(values, (0, 0))
    return reduce_min(lanes), reduce_max(lanes), any_lane(lanes > 1)


@pytest.mark.parametrize("size", [1, WIDTH - 1, WIDTH, 2 * WIDTH + 3])
def test_lanes_round_as_numpy_does_and_stay_in_their_row(size, rng):
    a, b = values = rng.normal(size=(2, size)).astype(np.float32)
    out = np.zeros_like(values)
    apply(values, out)
    expected = np.minimum(np.maximum(a * b - 0.5, -a), abs(b)) / (1 + np.sqrt(a * a + b * b))
    assert np.array_equal(out[0], np.where(a < b, expected, 7)) and not out[1].any()
    assert reductions(values) == (a[:WIDTH].min(), a[:WIDTH].max(), (a[:WIDTH] > 1).any())


def test_aligned_arrays_start_on_a_cache_line():
    arrays = [aligned((3, size)) for size in range(1, 20)]
    assert {array.ctypes.data % 64 for array in arrays} == {0} and arrays[4].shape == (3, 5)


@pytest.mark.parametrize("outputs", [1, 4, 7])
def test_a_dense_layer_is_a_matrix_product(outputs):
    rng = np.random.default_rng(outputs)
    weights = rng.standard_normal((outputs, 6), np.float32)
    inputs, offsets = rng.standard_normal((2, 9, WIDTH), np.float32)
    out = np.zeros((outputs + 1, WIDTH), np.float32)
    product = weights[:, :-1] @ inputs[:5]
    dense(weights, inputs, out, True)
    assert np.allclose(out[:-1], smooth_relu(product + weights[:, -1:])[0], atol=1e-5)
    dense(weights[:, :-1].copy(), inputs, out, False, offsets)
    assert np.allclose(out[:-1], product + offsets[:outputs], atol=1e-5)
    assert not out[-1].any()


def test_bulk_normal_draws_are_independent_and_normal():
    rng = BulkGenerator(np.random.PCG64(0))
    draws = (rng.normal([1, -2], [0.5, 3], (100_000, 2)) - [1, -2]) / [0.5, 3]
    assert stats.kstest(draws.ravel(), "norm").pvalue > 0.01
    assert 490 < (np.abs(draws) > 3).sum() < 590
    first = draws[:, 0]
    others = [draws[:, 1], np.roll(first, 1), np.roll(first, WIDTH), rng.standard_normal(100_000)]
    for power in (1, 2):
        assert np.abs(np.corrcoef(np.power([first, *others], power))[0, 1:]).max() < 0.012
    assert isinstance(rng.normal(), float) and rng.normal(np.zeros((600, 1))).shape == (600, 1)
