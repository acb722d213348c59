"""What happens to a cloud after the open-loop window: it contracts towards its mean.

That stands for the feedback of later plans. A cloud that kept growing would stall the planner,
and one that restarted every few steps would let it time each hazard for just after a restart.

A model calls `contract` before every step if it is compiled, and `contracted` if it uses NumPy.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from capture_ros.arrays import Array, inlined, kernel, wrapped
from capture_ros.lanes import load, store


@register_jitable  # type: ignore[untyped-decorator]
def contraction(window: int) -> float:
    """The fraction of the way to the mean that a particle moves, at each step past `window`.

    After a window of one step, the cloud restarts from its mean.
    """
    return 1.0 if window == 1 else 0.6


@register_jitable(forceinline=True)  # type: ignore[untyped-decorator]
def _pulled(particle: Any, to_mean: Any, window: int) -> Any:
    return particle + contraction(window) * to_mean


def contracted(cloud: Array, step: int, window: int, is_angle: Array) -> Array:
    """The particles that `step`, counted from 0, starts from. They are unchanged within `window`.

    `cloud` is (L particles, …, d states). States that `is_angle` (d,) marks take the short way.
    """
    if step < window:
        return cloud
    last = cloud.ndim - 1
    columns = np.ascontiguousarray(cloud.transpose(last, *range(last)), np.result_type(cloud, 1.0))
    pulled = _contracted(columns.reshape(*columns.shape[:2], -1), window, is_angle)
    return pulled.reshape(columns.shape).transpose(*range(1, last + 1), 0)


@kernel
def _contracted(clouds: Array, window: int, is_angle: Array) -> Array:
    """For `clouds` (d, L, n)."""
    size, count, samples = clouds.shape
    out = np.empty_like(clouds)
    for state in range(size):
        offsets = out[state]
        mean = np.zeros(samples, clouds.dtype)
        for p in range(count):
            for i in range(samples):
                offset = clouds[state, p, i] - clouds[state, 0, i]
                offsets[p, i] = wrapped(offset) if is_angle[state] else offset
                mean[i] += offsets[p, i]
        for p in range(count):
            for i in range(samples):
                to_mean = mean[i] * (1 / count) - offsets[p, i]
                offsets[p, i] = _pulled(clouds[state, p, i], to_mean, window)
    return out


@inlined
def _read(cloud: Array, index: tuple[int, int]) -> Any:
    return load(cloud, index) if cloud.ndim == 3 else cloud[index]


@inlined
def contract(cloud: Array, step: int, window: int) -> None:
    """`contracted` for a kernel, in place, with the same `step` and `window`. No state wraps.

    `cloud` is (d states, L particles), and is an array of numbers or a `lane_table`.
    """
    if step < window:
        return
    count = cloud.shape[1]
    for state in range(len(cloud)):
        total = _read(cloud, (state, 0))
        for p in range(1, count):
            total += _read(cloud, (state, p))
        mean = total / count
        for p in range(count):
            particle = _read(cloud, (state, p))
            particle = _pulled(particle, mean - particle, window)
            if cloud.ndim == 3:
                store(cloud, (state, p), particle)
            else:
                cloud[state, p] = particle
