"""Fitting a model's parameters and the score's scale to a log."""

from dataclasses import replace

import numpy as np
from numba import prange

from capture_ros.arrays import Array, threaded_kernel, wrap
from capture_ros.regions.forecast import Forecast
from capture_ros.regions.pose import turned
from capture_ros.regions.system import System
from capture_ros.regions.windows import Windows

_MAX_WINDOWS = 3000  # for tuning; the scale takes one pass, so four times as many


def _errors(system: System, windows: Windows, rng: np.random.Generator) -> Array:
    """Each particle's configuration less the true one, in the start's frame: (H, c, L, n)."""
    axes = system.axes
    count = system.spec.regions.particles
    forecast = Forecast.run(system, windows.inputs, count, windows.steps, rng).require_finite()
    errors = forecast.particles[:, axes] - windows.outcomes[:, axes, None]
    if system.plane:
        x, y = system.plane
        headings = forecast.starts[system.pose.heading]
        errors[:, x], errors[:, y] = turned(errors[:, x], errors[:, y], -headings)
    return wrap(errors, system.is_angle[axes, None, None])


def estimate_scale(system: System, windows: Windows, rng: np.random.Generator) -> Array:
    """The root-mean-square error (steps, dimensions) of the particles of `system` on `windows`.

    Where the task gives `regions.scale`, its ratios hold and only their size is estimated. With no
    windows, the ratios are all there is. `rng` picks the windows, and seeds the model.
    """
    settings = system.spec.regions
    ratios = np.array([settings.scale.get(name, 1.0) for name in system.spec.configuration])
    if not len(windows):
        return np.tile(ratios, (windows.steps, 1))
    windows = windows.sample(4 * _MAX_WINDOWS, rng)
    noise = np.random.default_rng(rng.integers(2**32))
    counts = np.maximum(windows.valid.sum(axis=1, keepdims=True), 1)
    variances = np.zeros((windows.steps, len(ratios)))
    for chunk in windows.chunks(system, settings.particles):
        squares = (_errors(system, chunk, noise) ** 2).mean(axis=2)
        variances += np.einsum("hcn,hn->hc", squares, chunk.valid / counts) / ratios**2
    if settings.scale:
        variances[:] = variances.mean(axis=1, keepdims=True)
    largest = variances.max(axis=1, keepdims=True)
    # A dimension that the model predicts exactly must not divide rounding errors by zero.
    floor = np.where(largest > 0, 1e-16 * largest, 1.0)
    return np.sqrt(np.maximum(variances, floor)) * ratios


def tune_model(system: System, windows: Windows, rng: np.random.Generator) -> dict[str, float]:
    """The values of the parameters of `system`'s model that predict `windows` best.

    They minimise the energy score, which rewards the right spread too. With under 20 windows for
    each free parameter, they stay as they are. `rng` picks the windows, and seeds the model.
    """
    parameters = system.model.parameters.items()
    defaults = {name: parameter.value for name, parameter in parameters}
    free = {name: parameter for name, parameter in parameters if parameter.lower < parameter.upper}
    if not free or len(windows) < 20 * len(free):
        return defaults
    from scipy.optimize import minimize

    windows = windows.sample(_MAX_WINDOWS, rng)
    seed = int(rng.integers(2**32))
    scale = estimate_scale(system, windows, rng)
    chunks = list(windows.chunks(system, system.spec.regions.particles))
    initial, lower, upper = np.array(list(free.values())).T
    span = upper - lower

    def values(normalised: Array) -> dict[str, float]:
        """The optimiser sees each range as [1, 2], where relative steps are alike for all."""
        tuned = lower + (normalised - 1) * span
        return defaults | dict(zip(free, tuned.tolist(), strict=True))

    def mean_energy(normalised: Array) -> float:
        trial = replace(system, model=system.model.with_values(values(normalised)))
        return energy_score(trial, chunks, scale, seed)

    result = minimize(
        mean_energy,
        1 + (initial - lower) / span,
        method="L-BFGS-B",
        jac="3-point",
        bounds=[(1, 2)] * len(free),
        options={"finite_diff_rel_step": 3e-3, "maxiter": 40, "ftol": 1e-6},
    )
    return values(result.x)


def energy_score(system: System, chunks: list[Windows], scale: Array, seed: int) -> float:
    """The mean energy score of `system` on `chunks` of windows, with noise from a `seed`.

    Errors count in units of the `scale` (H, c).
    """
    noise = np.random.default_rng(seed)
    energies = []
    for chunk in chunks:
        errors = _errors(system, chunk, noise) / scale[:, :, None, None]
        energies.append(energy_scores(errors.astype(np.float32, "C")))
    valid = np.hstack([chunk.valid for chunk in chunks])
    return float(np.hstack(energies)[valid].mean(dtype=np.float64))


@threaded_kernel
def energy_scores(errors: Array) -> Array:
    """The energy score (H, n) of each cloud of `errors` (H, c, L, n)."""
    steps, size, count, samples = errors.shape
    totals = np.zeros((steps, samples), np.float32)
    for step in prange(steps):
        squares = np.empty(samples, np.float32)
        for p in range(count):
            for q in range(p + 1):  # a particle's pair with itself stands for the outcome
                squares[:] = 0
                is_pair = np.float32(q != p)
                for axis in range(size):
                    first = errors[step, axis, p]
                    second = errors[step, axis, q]
                    for i in range(samples):
                        squares[i] += (first[i] - is_pair * second[i]) ** 2
                weight = np.float32(1 / count if q == p else -1 / count**2)
                for i in range(samples):
                    totals[step, i] += weight * np.sqrt(squares[i])
    return totals
