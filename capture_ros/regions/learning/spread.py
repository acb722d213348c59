"""A small network that says how far off each step's prediction may be, and which way."""

from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.networks import smooth_relu
from capture_ros.regions.learning.adam import descend

_WIDTH = 32
_BATCH = 256
_ITERATIONS = 800
_STEP_SIZE = 0.01
_WEIGHT_DECAY = 1e-4
_DEGREES_OF_FREEDOM = 6  # of Student's t, so that a few outliers do not set the spread
_LEAST_SPREAD = 0.01  # of a step's usual error
LOG_LIMIT = 8.0
_IMPACT_EXPONENT = 0.35
_CAP_QUANTILE = 0.98  # of the errors' sizes, which no spread exceeds
_Units = tuple[Array, Array]  # a layer's values, and their slopes


class Spread(NamedTuple):
    """The network's arrays, in single precision. Fitted files use these names.

    Attributes:
        feature_range: (2, F). The features are clipped to what the log showed.
        feature_scaling: (2, F). The mean and the standard deviation that standardise them.
        first_layer: (width, F + 1). Each layer's last column is its bias.
        second_layer: (width, width + 1).
        last_layer: (2d + 1, width + 1). It gives a `Cloud`.
        log_cap: (d,). The logarithm of the widest spread.
    """

    feature_range: Array
    feature_scaling: Array
    first_layer: Array
    second_layer: Array
    last_layer: Array
    log_cap: Array


class Cloud(NamedTuple):
    """Errors as `exp(log_spread) * (shift + z)`, for standard draws z.

    Attributes:
        log_spread: (…, d, n).
        shift: (…, d, n).
        shear: (…, n). For a planar robot, the second z gains this multiple of the first.
    """

    log_spread: Array
    shift: Array
    shear: Array


def _layer(weights: Array, inputs: Array) -> Array:
    return weights[:, :-1] @ inputs + weights[:, -1:]


def _standardised(spread: Spread, features: Array) -> Array:
    lower, upper = spread.feature_range[..., None]
    mean, deviation = spread.feature_scaling[..., None]
    return (np.minimum(np.maximum(features, lower), upper) - mean) / deviation


def _activations(spread: Spread, inputs: Array) -> tuple[_Units, _Units, Cloud]:
    first = smooth_relu(_layer(spread.first_layer, inputs))
    second = smooth_relu(_layer(spread.second_layer, first[0]))
    out = _layer(spread.last_layer, second[0])
    size = out.shape[-2] // 2
    log_spread = np.minimum(np.maximum(out[..., :size, :], -LOG_LIMIT), spread.log_cap[:, None])
    return first, second, Cloud(log_spread, out[..., size:-1, :], out[..., -1, :])


def cloud_of(spread: Spread, features: Array) -> Cloud:
    """What the network `spread` makes of `features` (…, F, n)."""
    return _activations(spread, _standardised(spread, features))[2]


def surprise(cloud: Cloud, errors: Array, is_planar: bool) -> tuple[Array, Cloud]:
    """The negative log-likelihood (d, n) of `errors` (d, n) under `cloud`, and its gradient.

    The shear counts only if the robot `is_planar`.
    """
    inverse = np.exp(-cloud.log_spread)
    draws = errors * inverse - cloud.shift
    if is_planar:
        draws[1] -= cloud.shear * draws[0]
    floor = (_LEAST_SPREAD * inverse) ** 2
    tails = 1 + (draws**2 + floor) / _DEGREES_OF_FREEDOM
    pull = (1 + 1 / _DEGREES_OF_FREEDOM) / tails
    by_draws = pull * draws
    by_shear = np.zeros_like(cloud.shear)
    if is_planar:
        by_shear = -by_draws[1] * draws[0]
        by_draws[0] -= cloud.shear * by_draws[1]
    gradient = Cloud(1 - by_draws * errors * inverse - pull * floor, -by_draws, by_shear)
    return cloud.log_spread + (_DEGREES_OF_FREEDOM + 1) / 2 * np.log(tails), gradient


def fit_spread(
    features: Array,
    errors: Array,
    weights: Array,
    is_planar: bool,
    noise: float,
    rng: np.random.Generator,
) -> Spread:
    """Fit the network by maximum likelihood.

    Args:
        features: (n, F), as `describing.py` lists them.
        errors: (n, d), each in units of its step's usual error.
        weights: (d,). How much each state counts.
        is_planar: Whether the first two states are x and y.
        noise: Added to the standardised features, so that few examples are not learned by heart.
        rng: Draws the minibatches, the noise and the first weights.
    """
    deviation = features.std(axis=0)
    shapes = (_WIDTH, features.shape[1]), (_WIDTH, _WIDTH), (2 * errors.shape[1] + 1, _WIDTH)
    layers = [rng.normal(0, 1 / np.sqrt(width), (count, width + 1)) for count, width in shapes]
    layers[-1] *= 0.1
    fields = (
        [features.min(axis=0), features.max(axis=0)],
        [features.mean(axis=0), np.where(deviation > 1e-6, deviation, 1)],
        *layers,
        np.full(errors.shape[1], LOG_LIMIT),
    )
    spread = Spread(*(np.array(field, np.float32) for field in fields))
    trained = spread.first_layer, spread.second_layer, spread.last_layer
    shares = (weights / _BATCH).astype(np.float32)[:, None]
    jitter = noise * rng.standard_normal((features.shape[1], 16 * _BATCH), np.float32)
    jitter[0] = 0  # the step's number

    def gradient() -> list[Array]:
        samples = rng.integers(len(features), size=_BATCH)
        offset = rng.integers(15 * _BATCH)
        inputs = _standardised(spread, features[samples].T) + jitter[:, offset : offset + _BATCH]
        (first, first_slopes), (second, second_slopes), cloud = _activations(spread, inputs)
        by = surprise(cloud, errors[samples].T, is_planar)[1]
        by_out = np.vstack([by.log_spread * shares, by.shift * shares, by.shear * shares[0]])
        by_second = spread.last_layer[:, :-1].T @ by_out * second_slopes
        by_first = spread.second_layer[:, :-1].T @ by_second * first_slopes
        pairs = (by_first, inputs), (by_second, first), (by_out, second)
        return [
            np.column_stack([slope @ values.T, slope.sum(axis=1)]) + _WEIGHT_DECAY * layer
            for (slope, values), layer in zip(pairs, trained, strict=True)
        ]

    descend(trained, gradient, _ITERATIONS, _STEP_SIZE)
    largest = np.quantile(np.abs(errors), _CAP_QUANTILE, axis=0)
    return spread._replace(log_cap=np.log(largest + _LEAST_SPREAD).astype(np.float32))


def for_impacts(spread: Spread, in_configuration: Array) -> Spread:
    """Let the part of a `spread` that is `in_configuration` (d,) grow with that of the rest.

    Doubt about the velocities foretells an impact, whose errors have a heavy tail.
    """
    last_layer = spread.last_layer.copy()
    log_spreads = last_layer[: len(in_configuration)]
    others = log_spreads[~in_configuration]
    log_spreads[in_configuration] += _IMPACT_EXPONENT * others.sum(axis=0) / max(len(others), 1)
    return spread._replace(last_layer=last_layer)
