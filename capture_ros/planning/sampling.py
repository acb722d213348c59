"""The control sequences that a plan tries."""

from functools import cache

import numpy as np

from capture_ros.arrays import Array, kernel, weighted_sums
from capture_ros.planning.controls import Controls
from capture_ros.planning.settings import PlannerSettings

_TIME_SCALES = (12, 5, 2)  # steps between the knots of each layer of noise
_AMPLITUDES = (0.15, 1.5)  # the range of each pair's multiple of the noise
_MAX_CORRECTION = 1.3  # samples take random multiples of the correction, up to this


def sample_controls(
    controls: Controls,
    settings: PlannerSettings,
    state: Array,
    nominal: Array,
    correction: Array,
    rng: np.random.Generator,
) -> Array:
    """The n sequences (T, m, n) to try, of T steps and m controls, within the limits.

    They are antithetic pairs around the corrected nominal, then the nominal, and last braking.

    Args:
        controls: Gives the limits and the braking sequence.
        settings: Gives n and the size of the noise.
        state: The state (d,) to brake from.
        nominal: The sequence (T, m) to sample around.
        correction: A change (T, m) to it, of which each pair takes a random multiple.
        rng: For the noise and those multiples.
    """
    steps, size = nominal.shape
    pairs = (settings.samples - 2) // 2
    basis = _noise_basis(steps)
    amplitudes = _amplitudes(pairs, settings.noise)
    knots = rng.random((basis.shape[1], size * pairs), dtype=np.float32)
    knots -= 0.5
    return _arrange(
        np.array([nominal, correction, controls.brake(state, steps)], np.float32),
        weighted_sums(basis, knots).reshape(steps, size, pairs),
        amplitudes,
        _MAX_CORRECTION * rng.random(pairs, dtype=np.float32),
        controls.lower,
        controls.upper,
        settings.samples,
    )


@cache
def _amplitudes(pairs: int, noise: float) -> Array:
    """Each pair's multiple of the noise.

    They rise and then fall, so that neighbouring samples move alike, and threads get equal work.
    """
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
    bases: Array,
    noise: Array,
    amplitudes: Array,
    gains: Array,
    lower: Array,
    upper: Array,
    count: int,
) -> Array:
    """Lay out `count` samples. `bases` (3, T, m) are the nominal, the correction and braking."""
    steps, size, pairs = noise.shape
    out = np.empty((steps, size, count), np.float32)
    for step in range(steps):
        for axis in range(size):
            nominal, correction, braking = bases[:, step, axis]
            row = out[step, axis]
            draws = noise[step, axis]
            low = lower[axis]
            high = upper[axis]
            half_range = np.float32(0.5) * (high - low)
            for i in range(pairs):
                centre = nominal + gains[i] * correction
                offset = half_range * amplitudes[i] * draws[i]
                row[2 * i] = centre + offset
                row[2 * i + 1] = centre - offset
            row[2 * pairs :] = nominal
            row[-1] = braking
            for i in range(count):
                row[i] = min(max(row[i], low), high)
    return out
