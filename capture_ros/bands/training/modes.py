"""Choosing the time functions, from trajectories alone."""

import numpy as np

from capture_ros.arrays import Array
from capture_ros.bands.spectral import modes

_MAX_FUNCTIONS = 32
_MIN_SINGULAR_VALUE = 1e-5  # relative to the largest


def linear_step(paths: Array) -> Array:
    """The least-squares F (d, d) with x[k + 1] = x[k] F, less the means, for `paths` (n, T, d)."""
    size = paths.shape[2]
    offsets = (paths - paths.mean(axis=0)).swapaxes(0, 1)
    before = offsets[:-1].reshape(-1, size)
    after = offsets[1:].reshape(-1, size)
    return np.linalg.lstsq(before, after, rcond=1e-8)[0]


def time_functions(paths: Array, times: Array) -> tuple[Array, Array]:
    """The orthonormal functions of time that best fit normalised `paths` (n, T, d) at `times` (T,).

    Returns:
        The complex rates (M,) of some modes, per second, and the matrix (2 M, J) that mixes those
        `modes` into J functions.
    """
    rates = _rates(paths, times)
    left, singular_values, right = np.linalg.svd(modes(rates, times), full_matrices=False)
    kept = singular_values > _MIN_SINGULAR_VALUE * singular_values[0]
    changes = (paths - paths[:, :1]).swapaxes(1, 2).reshape(-1, len(times)) @ left[:, kept]
    _, components = np.linalg.eigh(changes.T @ changes)
    principal = components[:, ::-1][:, :_MAX_FUNCTIONS]
    return rates, right[kept].T / singular_values[kept] @ principal


def _rates(paths: Array, times: Array) -> Array:
    """The linear flow's eigenvalues, their pairwise sums, and a grid for what those miss."""
    horizon = times[-1]
    period = times[1]
    eigenvalues = np.log(np.linalg.eigvals(linear_step(paths)) + 1e-12 + 0j) / period
    sums = np.add.outer(eigenvalues, eigenvalues).ravel()
    frequencies = np.pi / horizon * np.arange(min(len(times) // 2, 48))
    waves = -2 / horizon + 1j * frequencies
    decays = -np.geomspace(0.5 / horizon, 1 / period, 12)
    rates = np.concatenate([eigenvalues, sums, waves, decays])
    rates = rates.real.clip(-2 / period, -0.01 / horizon) + 1j * np.abs(rates.imag)
    return np.unique(rates[rates.imag < np.pi / (2 * period)].round(9))
