"""The control sequences that a plan tries."""

from functools import cache

import numpy as np

from capture_ros.arrays import Array, kernel, weighted_sums
from capture_ros.planning.controls import Controls
from capture_ros.planning.settings import PlannerSettings

_TIME_SCALES = (12, 5, 2)  # steps between the knots of each layer of noise
_AMPLITUDES = (0.15, 1.5)  # the range of the samples' own multiples of the noise
_MOST_CORRECTION = 1.3  # samples take random multiples of the correction, up to this


def sample_controls(
    controls: Controls,
    settings: PlannerSettings,
    state: Array,
    nominal: Array,
    correction: Array,
    rng: np.random.Generator,
) -> Array:
    """Sequences (T, m, n): opposite pairs around corrected nominals, the nominal, and braking."""
    (steps, size), pairs = nominal.shape, (settings.samples - 2) // 2
    basis, amplitudes = _noise_basis(steps), _amplitudes(pairs, settings.noise)
    knots = rng.random((basis.shape[1], size * pairs), dtype=np.float32)
    knots -= 0.5
    return _arrange(
        np.array([nominal, correction, controls.brake(state, steps)], np.float32),
        weighted_sums(basis, knots).reshape(steps, size, pairs),
        amplitudes,
        _MOST_CORRECTION * rng.random(pairs, dtype=np.float32),
        controls.lower,
        controls.upper,
        settings.samples,
    )


@cache
def _amplitudes(pairs: int, noise: float) -> Array:
    """They rise and fall, so that neighbours meet the same walls, and threads get equal work."""
    rising = noise * np.linspace(*_AMPLITUDES, pairs, dtype=np.float32)
    return np.concatenate([rising[::2], rising[1::2][::-1]])


@cache
def _noise_basis(steps: int) -> Array:
    """Hat functions (T, knots) at several time scales. Knots within ±1/2 give unit variance."""
    times = np.arange(steps)[:, None]
    hats = [
        np.maximum(0, 1 - np.abs(times - np.arange(0, steps + width - 1, width)) / width)
        for width in _TIME_SCALES
    ]
    basis = np.hstack(hats)
    return (12**0.5 * basis / np.linalg.norm(basis, axis=1, keepdims=True)).astype(np.float32)


@kernel
def _arrange(
    given: Array,
    noise: Array,
    amplitudes: Array,
    shares: Array,
    lower: Array,
    upper: Array,
    count: int,
) -> Array:
    steps, size, pairs = noise.shape
    out = np.empty((steps, size, count), np.float32)
    for step in range(steps):
        for axis in range(size):
            nominal, correction, braking = given[:, step, axis]
            row, own, low, high = out[step, axis], noise[step, axis], lower[axis], upper[axis]
            half = np.float32(0.5) * (high - low)
            for i in range(pairs):
                centre, offset = nominal + shares[i] * correction, half * amplitudes[i] * own[i]
                row[2 * i], row[2 * i + 1] = centre + offset, centre - offset
            row[2 * pairs :], row[-1] = nominal, braking
            for i in range(count):
                row[i] = min(max(row[i], low), high)
    return out
