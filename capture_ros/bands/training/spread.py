"""Scaling the nonconformity score, on runs that the mean was not fitted on."""

from math import ceil

import numpy as np

from capture_ros.arrays import Array
from capture_ros.bands.model import Model, Scaling, Spread
from capture_ros.bands.runs import Runs
from capture_ros.trajectories.training import batches, exported, minimise, perceptron, tensor, torch

_MIN_SCALE = 1e-7  # in normalised units
_HIDDEN = (64, 64)
_BATCH = 256
_RATE = 5e-3
_MIN_RUNS_FOR_A_NETWORK = 200
_QUANTILE = 0.9


def by_dimension(model: Model, runs: Runs, scaling: Scaling) -> Spread:
    """The paper's spread: a constant for each state.

    It is a high quantile of the `model`'s largest error on each of the `runs`, under `scaling`.
    """
    largest = _excesses(model, runs, scaling).max(axis=1)
    scales = np.quantile(largest, _QUANTILE, axis=0) + _MIN_SCALE
    return Spread(np.tile(scales.astype(float), (runs.paths.shape[1], 1)))


def scaled(
    model: Model, runs: Runs, scaling: Scaling, effort: float, rng: np.random.Generator
) -> Spread:
    """A profile over time for each state, and a network's factor for each start and state.

    Args:
        model: The mean, whose errors are to be scaled.
        runs: Those that show its errors. With under 200, there is no network.
        scaling: Normalises their states.
        effort: A multiple of the training steps.
        rng: Draws the first weights and the batches.
    """
    from scipy.ndimage import maximum_filter1d

    excesses = _excesses(model, runs, scaling) + np.float32(_MIN_SCALE)
    count, times, size = excesses.shape
    largest = excesses.max(axis=1, keepdims=True)
    shapes = excesses[:2000] / largest[:2000]
    profile = np.quantile(shapes, 0.95, axis=0) * np.median(largest, axis=0)
    # With few runs the profile is ragged, and its dips would set every score.
    window = 1 + 2 * (times // max(count, 4))
    profile[1:] = maximum_filter1d(profile[1:], window, axis=0)
    profile = np.maximum(profile.astype(float), _MIN_SCALE)
    if count < _MIN_RUNS_FOR_A_NETWORK:
        return Spread(profile)

    inputs = tensor(scaling(runs.starts))
    targets = tensor(np.log((excesses / profile.astype(np.float32)).max(axis=1)))
    network = perceptron([size, *_HIDDEN, size], rng, output_gain=0.1)
    # Where some runs diverge, the factors span many orders of magnitude, and take longer to learn.
    span = max(1.0, float(targets.std()))
    steps = ceil(min(effort * span, 3) * np.clip(count / 6, 60, 1500))
    losses = (
        pinball_loss(targets[rows] / span - network(inputs[rows]), _QUANTILE)
        for rows in batches(count, _BATCH, steps, rng)
    )
    minimise(network.parameters(), losses, steps, _RATE)
    for parameter in network[-1].parameters():
        parameter.data *= span
    return Spread(profile, exported(network))


def pinball_loss(residuals: torch.Tensor, level: float) -> torch.Tensor:
    """The mean loss of `residuals`, truth less prediction, for the quantile at `level`."""
    return torch.maximum(level * residuals, (level - 1) * residuals).mean()


def _excesses(model: Model, runs: Runs, scaling: Scaling) -> Array:
    """How far (n, T, d) each run is outside the model's uncalibrated band, in normalised units."""
    excesses = []
    for chunk in runs.chunks():
        curves = model(scaling(chunk.starts))
        errors = chunk.errors(chunk.starts[:, None] + curves.mean * scaling.unit) / scaling.unit
        excesses.append(curves.excess(errors).clip(min=0).astype(np.float32))
    return np.concatenate(excesses)
