"""Fitting a model's parameters and the score's scale to a log."""

from dataclasses import replace

import numpy as np
from numba import prange

from capture_ros.arrays import Array, threaded_kernel, wrap
from capture_ros.regions.forecast import Forecast
from capture_ros.regions.system import System
from capture_ros.regions.windows import Windows

_WINDOWS = 3000


def _misses(system: System, windows: Windows, rng: np.random.Generator) -> Array:
    """Each particle's configuration less the true one: (H, c, L, n)."""
    count, steps, axes = system.spec.regions.particles, windows.steps, system.axes
    particles = Forecast.run(system, windows.inputs, count, steps, rng).require_finite().particles
    misses = particles[:, axes] - windows.outcomes[:, axes, None]
    return wrap(misses, system.is_angle[axes, None, None])


def estimate_scale(system: System, windows: Windows, rng: np.random.Generator) -> Array:
    """The particles' root-mean-square miss for each step and dimension (H, c).

    Where the task gives `regions.scale`, its ratios hold and only their size is estimated.
    """
    given = system.spec.regions.scale
    ratios = np.array([given.get(name, 1.0) for name in system.spec.configuration])
    if not len(windows):
        return np.tile(ratios, (windows.steps, 1))
    windows = windows.sample(4 * _WINDOWS, rng)
    noise = np.random.default_rng(int(rng.integers(2**32)))
    counts = np.maximum(windows.valid.sum(axis=1, keepdims=True), 1)
    variances = np.zeros((windows.steps, len(ratios)))
    for chunk in windows.chunks(system, system.spec.regions.particles):
        squares = (_misses(system, chunk, noise) ** 2).mean(axis=2)
        variances += np.einsum("hcn,hn->hc", squares, chunk.valid / counts) / ratios**2
    if given:
        variances[:] = variances.mean(axis=1, keepdims=True)
    largest = variances.max(axis=1, keepdims=True)
    # A dimension that the model predicts exactly must not divide rounding errors by zero.
    floor = np.where(largest > 0, 1e-16 * largest, 1.0)
    return np.sqrt(np.maximum(variances, floor)) * ratios


def tune_model(system: System, windows: Windows, rng: np.random.Generator) -> dict[str, float]:
    """The parameter values with the least energy score, which rewards the right spread too."""
    given = {name: one.value for name, one in system.model.parameters.items()}
    parameters = {
        name: one for name, one in system.model.parameters.items() if one.lower < one.upper
    }
    if not parameters or len(windows) < 20 * len(parameters):
        return given
    from scipy.optimize import minimize

    windows, seed = windows.sample(_WINDOWS, rng), int(rng.integers(2**32))
    scale = estimate_scale(system, windows, rng)[:, :, None, None]
    chunks = list(windows.chunks(system, system.spec.regions.particles))
    stock, lower, upper = np.array(list(parameters.values())).T

    def values(unit: Array) -> dict[str, float]:
        """Each range is mapped to [1, 2], where relative steps are alike for all."""
        return given | dict(
            zip(parameters, (lower + (unit - 1) * (upper - lower)).tolist(), strict=True)
        )

    def energy(unit: Array) -> float:
        trial = replace(system, model=system.model.with_values(values(unit)))
        noise = np.random.default_rng(seed)
        misses = (_misses(trial, chunk, noise) / scale for chunk in chunks)
        energies = np.hstack([_energies(np.ascontiguousarray(one, np.float32)) for one in misses])
        return float(energies[windows.valid].mean(dtype=np.float64))

    start, bounds = 1 + (stock - lower) / (upper - lower), [(1, 2)] * len(stock)
    options = {"finite_diff_rel_step": 3e-3, "maxiter": 40, "ftol": 1e-6}
    best = minimize(energy, start, method="L-BFGS-B", jac="3-point", bounds=bounds, options=options)
    return values(best.x)


@threaded_kernel
def _energies(misses: Array) -> Array:
    """The energy score (H, n) of each cloud of `misses` (H, c, L, n)."""
    steps, size, count, samples = misses.shape
    totals = np.zeros((steps, samples), np.float32)
    for step in prange(steps):
        squares = np.empty(samples, np.float32)
        for one in range(count):
            for other in range(one + 1):  # a particle's pair with itself stands for the outcome
                squares[:] = 0
                share = np.float32(other != one)
                for axis in range(size):
                    first, second = misses[step, axis, one], misses[step, axis, other]
                    for i in range(samples):
                        squares[i] += (first[i] - share * second[i]) ** 2
                weight = np.float32(1 / count if other == one else -1 / count**2)
                for i in range(samples):
                    totals[step, i] += weight * np.sqrt(squares[i])
    return totals
