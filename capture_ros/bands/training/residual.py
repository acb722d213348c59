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

_HIDDEN = (128, 128, 192)
_BATCH = 256
_RATE = 5e-3
_COMPONENTS = 96  # the principal ones of the residual, on which the network trains
_RIDGES = (1e-9, 1e-6, 1e-4, 1e-2, 1.0, 1e12)  # the last leaves the linear flow alone


def fit(
    runs: Runs, held_out: Runs, scaling: Scaling, times: Array, steps: int, rng: np.random.Generator
) -> SpectralModel:
    """Train a network on what the linear flow leaves, and then solve for its last layer exactly.

    Args:
        runs: What to train on. All must be complete.
        held_out: Other runs, which choose the last layer's ridge penalty.
        scaling: Normalises their states.
        times: Their times (T,), in seconds.
        steps: The optimiser's steps.
        rng: Draws the first weights and the batches.
    """
    rates, mixing = time_functions(runs.paths[:2000] / scaling.unit, times)
    functions = modes(rates, times) @ mixing
    starts = scaling(runs.starts)
    count, size = starts.shape
    coefficients = _coefficients(runs, scaling, functions)
    affine = _with_ones(starts)
    residuals = coefficients - affine @ np.linalg.lstsq(affine, coefficients, rcond=None)[0]
    _, components = np.linalg.eigh(residuals.T @ residuals)
    residuals = residuals @ components[:, -_COMPONENTS:]
    inputs = tensor(starts)
    targets = tensor(residuals / (np.linalg.norm(residuals, axis=1).mean() + 1e-30))
    network = perceptron([size, *_HIDDEN, targets.shape[1]], rng, output_gain=0.1)
    last_layer = network[-1]

    def errors(rows: torch.Tensor | slice) -> torch.Tensor:
        """Norms and not their squares, so that a few wild runs do not widen every band."""
        return (network(inputs[rows]) - targets[rows]).norm(dim=1)

    losses = (errors(rows).mean() for rows in batches(count, _BATCH, steps, rng))
    minimise(network.parameters(), losses, steps, _RATE)

    def features(scaled: Array) -> Array:
        return np.hstack([_with_ones(scaled), array(network[:-1](tensor(scaled)))])

    with torch.no_grad():
        final_errors = array(errors(slice(None))).astype(float)
        weights = 1 / (final_errors + np.median(final_errors) + 1e-12)
        solutions = _ridge_solutions(features(starts), coefficients, weights, size + 1)
        unseen = features(scaling(held_out.starts))
    truth = _coefficients(held_out, scaling, functions)
    best = min(solutions, key=lambda gains: np.linalg.norm(unseen @ gains - truth, axis=1).mean())
    last_layer.weight.data = tensor(best[size + 1 :].T)
    last_layer.bias.data = tensor(best[size])
    return SpectralModel(times, rates, mixing, best[:size].copy(), exported(network))


def _with_ones(values: Array) -> Array:
    return np.column_stack([values, np.ones(len(values))])


def _coefficients(runs: Runs, scaling: Scaling, functions: Array) -> Array:
    """Each run's normalised change (n, J d), in the J orthonormal `functions` (T, J)."""
    coefficients = [
        functions.T @ (chunk.paths - chunk.starts[:, None]) / scaling.unit
        for chunk in runs.chunks()
    ]
    return np.concatenate(coefficients).reshape(len(runs.starts), -1)


def _ridge_solutions(inputs: Array, targets: Array, weights: Array, free: int) -> list[Array]:
    """Weighted least squares for each ridge penalty, which spares the first `free` inputs."""
    weighted = inputs.T * weights / weights.sum()
    gram = weighted @ inputs
    moments = weighted @ targets
    penalised = np.arange(len(gram)) >= free
    return [
        np.linalg.solve(gram + np.diag(1e-13 + ridge * penalised), moments) for ridge in _RIDGES
    ]
