"""Training the default model."""

import numpy as np

from capture_ros.arrays import Array
from capture_ros.bands.model import Scaling
from capture_ros.bands.runs import Runs
from capture_ros.bands.spectral import SpectralModel, modes
from capture_ros.bands.training.modes import time_functions
from capture_ros.trajectories.training import (
    array,
    batches,
    exported,
    minimise,
    perceptron,
    tensor,
    torch,
)

_HIDDEN, _BATCH, _RATE = (128, 128, 192), 256, 5e-3
_DIRECTIONS = 96  # of the residual, in which the network trains
_RIDGES = (1e-9, 1e-6, 1e-4, 1e-2, 1.0, 1e12)  # the last leaves the linear flow alone


def _coefficients(runs: Runs, scaling: Scaling, functions: Array) -> Array:
    parts = [
        functions.T @ (own.paths - own.starts[:, None]) / scaling.unit for own in runs.chunks()
    ]
    return np.concatenate(parts).reshape(len(runs.starts), -1)


def _ridge(inputs: Array, targets: Array, weights: Array, free: int) -> list[Array]:
    """Weighted least squares for each ridge, which spares the first `free` inputs."""
    weighted = inputs.T * weights / weights.sum()
    gram, moments, penalised = (
        weighted @ inputs,
        weighted @ targets,
        np.arange(inputs.shape[1]) >= free,
    )
    return [
        np.linalg.solve(gram + np.diag(1e-13 + ridge * penalised), moments) for ridge in _RIDGES
    ]


def fit(
    runs: Runs, held_out: Runs, scaling: Scaling, times: Array, steps: int, rng: np.random.Generator
) -> SpectralModel:
    """Train a network on what the linear flow leaves, and then solve for its last layer exactly."""
    rates, mixing = time_functions(runs.paths[:2000] / scaling.unit, times)
    functions, starts = modes(rates, times) @ mixing, scaling(runs.starts)
    targets, size = _coefficients(runs, scaling, functions), starts.shape[1]
    affine = np.pad(starts, ((0, 0), (0, 1)), constant_values=1)
    left = targets - affine @ np.linalg.lstsq(affine, targets, rcond=None)[0]
    left = left @ np.linalg.eigh(left.T @ left)[1][:, -_DIRECTIONS:]
    usual = np.linalg.norm(left, axis=1).mean() + 1e-30
    inputs, wanted = tensor(starts), tensor(left / usual)
    network = perceptron([size, *_HIDDEN, left.shape[1]], rng)
    network[-1].weight.data *= 0.1

    def misses(rows: torch.Tensor | slice) -> torch.Tensor:
        """Norms and not their squares, so that a few wild runs do not widen every band."""
        return (network(inputs[rows]) - wanted[rows]).norm(dim=1)

    losses = (misses(rows).mean() for rows in batches(len(starts), _BATCH, steps, rng))
    minimise(network.parameters(), losses, steps, _RATE)

    def features(scaled: Array) -> Array:
        return np.hstack([scaled, np.ones((len(scaled), 1)), array(network[:-1](tensor(scaled)))])

    with torch.no_grad():
        missed = array(misses(slice(None))).astype(float)
        solutions = _ridge(
            features(starts), targets, 1 / (missed + np.median(missed) + 1e-12), size + 1
        )
        unseen, truth = (
            features(scaling(held_out.starts)),
            _coefficients(held_out, scaling, functions),
        )
    best = min(solutions, key=lambda one: np.linalg.norm(unseen @ one - truth, axis=1).mean())
    network[-1].weight.data, network[-1].bias.data = tensor(best[size + 1 :].T), tensor(best[size])
    return SpectralModel(times, rates, mixing, best[:size].copy(), exported(network))
