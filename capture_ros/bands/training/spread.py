"""Shaping the conformal score, on runs that the mean was not fitted on."""

import numpy as np

from capture_ros.arrays import Array
from capture_ros.bands.model import Model, Scaling, Spread
from capture_ros.bands.runs import Runs
from capture_ros.trajectories.training import batches, exported, minimise, perceptron, tensor, torch

_FLOOR = 1e-7  # in normalised units
_HIDDEN, _BATCH, _RATE = (64, 64), 256, 5e-3
_FEWEST_FOR_A_NETWORK = 200
_QUANTILE = 0.9


def _misses(model: Model, runs: Runs, scaling: Scaling) -> Array:
    """How far (n, T, d) each run is outside the model's raw band."""
    parts = []
    for own in runs.chunks():
        curves = model(scaling(own.starts))
        errors = own.errors(own.starts[:, None] + curves.mean * scaling.unit) / scaling.unit
        parts.append(curves.excess(errors).clip(min=0).astype(np.float32))
    return np.concatenate(parts)


def by_dimension(model: Model, runs: Runs, scaling: Scaling) -> Spread:
    """The paper's: one weight for each state, from its usual largest miss."""
    weights = np.quantile(_misses(model, runs, scaling).max(axis=1), _QUANTILE, axis=0) + _FLOOR
    return Spread(np.tile(weights.astype(float), (runs.paths.shape[1], 1)))


def scaled(
    model: Model, runs: Runs, scaling: Scaling, effort: float, rng: np.random.Generator
) -> Spread:
    """A profile over time for each state, and a network's factor for each start and state."""
    from scipy.ndimage import maximum_filter1d

    misses = _misses(model, runs, scaling) + np.float32(_FLOOR)
    sizes = misses.max(axis=1, keepdims=True)
    profile = np.quantile(misses[:2000] / sizes[:2000], 0.95, axis=0) * np.median(sizes, axis=0)
    # With few runs the profile is ragged, and its dips would set every score.
    profile[1:] = maximum_filter1d(
        profile[1:], 1 + 2 * (len(profile) // max(len(misses), 4)), axis=0
    )
    profile = np.maximum(profile.astype(float), _FLOOR)
    if len(misses) < _FEWEST_FOR_A_NETWORK:
        return Spread(profile)
    inputs = tensor(scaling(runs.starts))
    targets = tensor(np.log((misses / profile.astype(np.float32)).max(axis=1)))
    network = perceptron([inputs.shape[1], *_HIDDEN, inputs.shape[1]], rng)
    network[-1].weight.data *= 0.1
    # Where some runs diverge, the factors span many orders of magnitude, and take longer to learn.
    span = max(1.0, float(targets.std()))
    steps = int(np.ceil(min(effort * span, 3) * np.clip(len(misses) / 6, 60, 1500)))

    def pinball(rows: torch.Tensor) -> torch.Tensor:
        excess = targets[rows] / span - network(inputs[rows])
        return torch.maximum(_QUANTILE * excess, (_QUANTILE - 1) * excess).mean()

    minimise(
        network.parameters(), map(pinball, batches(len(misses), _BATCH, steps, rng)), steps, _RATE
    )
    for part in network[-1].parameters():
        part.data *= span
    return Spread(profile, exported(network))
