import math

import numba
import numpy as np
import pytest

from capture_ros.lanes import WIDTH, aligned, any_lane, load, reduce_max, reduce_min, store, where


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
