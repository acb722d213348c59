"""Choosing the time functions, from trajectories alone."""

import numpy as np

from capture_ros.arrays import Array
from capture_ros.bands.spectral import modes

_FUNCTIONS = 32
_CONDITION = 1e-5


def linear_step(paths: Array) -> Array:
    """The least-squares F (d, d) with x[k + 1] = x[k] F, less the means, for `paths` (n, T, d)."""
    offsets = (paths - paths.mean(axis=0)).swapaxes(0, 1)
    before, after = (part.reshape(-1, paths.shape[2]) for part in (offsets[:-1], offsets[1:]))
    return np.linalg.lstsq(before, after, rcond=1e-8)[0]


def _rates(paths: Array, times: Array) -> Array:
    """The linear flow's eigenvalues, their pairwise sums, and a grid for what those miss."""
    horizon, step = times[-1], times[1]
    own = np.log(np.linalg.eigvals(linear_step(paths)) + 1e-12 + 0j) / step
    turns = np.pi / horizon * np.arange(min(len(times) // 2, 48))
    grid = [*(-2 / horizon + 1j * turns), *-np.geomspace(0.5 / horizon, 1 / step, 12)]
    rates = np.concatenate([own, (own[:, None] + own).ravel(), grid])
    rates = rates.real.clip(-2 / step, -0.01 / horizon) + 1j * np.abs(rates.imag)
    return np.unique(rates[rates.imag < np.pi / (2 * step)].round(9))


def time_functions(paths: Array, times: Array) -> tuple[Array, Array]:
    """Rates, and their mixing into the orthonormal functions that best fit `paths` (n, T, d)."""
    rates = _rates(paths, times)
    span, strengths, mixes = np.linalg.svd(modes(rates, times), full_matrices=False)
    kept = strengths > _CONDITION * strengths[0]
    changes = (paths - paths[:, :1]).swapaxes(1, 2).reshape(-1, len(times)) @ span[:, kept]
    best = np.linalg.eigh(changes.T @ changes)[1][:, ::-1][:, :_FUNCTIONS]
    return rates, mixes[kept].T / strengths[kept] @ best
