"""The control sequences that a plan tries."""

from functools import cache

import numpy as np

from capture_ros.arrays import Array, kernel
from capture_ros.draws import fill_uniform
from capture_ros.lanes import WIDTH, aligned, broadcast, fma, load, store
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

    They are noise around the corrected nominal, then its opposite, the nominal, and last braking.

    Args:
        controls: Gives the limits and the braking sequence.
        settings: Gives n and the size of the noise.
        state: The state (d,) to brake from.
        nominal: The sequence (T, m) to sample around.
        correction: A change (T, m) to it, of which each pair takes a random multiple.
        rng: For the noise and those multiples.
    """
    steps = len(nominal)
    return _arrange(
        np.array([nominal, correction, controls.brake(state, steps)], np.float32),
        _noise_basis(steps),
        _amplitudes((settings.samples - 2) // 2, settings.noise),
        rng.random(),
        controls.lower,
        controls.upper,
        settings.samples,
    )


@cache
def _amplitudes(pairs: int, noise: float) -> Array:
    """Each pair's multiple of the noise. They rise, so that neighbouring samples move alike."""
    return noise * np.linspace(*_AMPLITUDES, pairs, dtype=np.float32)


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
    basis: Array,
    amplitudes: Array,
    seed: float,
    lower: Array,
    upper: Array,
    count: int,
) -> Array:
    """Lay out `count` samples. `bases` (3, T, m) are the nominal, the correction and braking."""
    _, steps, size = bases.shape
    pairs = len(amplitudes)
    knots = basis.shape[1]
    draws = aligned((size * knots + 1, WIDTH))
    out = aligned((steps, size, count))
    for first in range(0, pairs, WIDTH):
        fill_uniform(draws.reshape(-1), seed, first // WIDTH * draws.size)
        gain = (load(draws, (size * knots,)) + 0.5) * _MAX_CORRECTION
        amplitude = load(amplitudes, (first,))
        for step, axis in np.ndindex(steps, size):
            low = lower[axis]
            high = upper[axis]
            noise = broadcast(0)
            for knot in range(knots):
                if basis[step, knot]:
                    noise = fma(load(draws, (knot * size + axis,)), basis[step, knot], noise)
            centre = fma(gain, bases[1, step, axis], bases[0, step, axis])
            offset = noise * amplitude * (0.5 * (high - low))
            store(out[step, axis, :pairs], (first,), min(max(centre + offset, low), high))
            store(out, (step, axis, pairs + first), min(max(centre - offset, low), high))
    for step, axis, i in np.ndindex(steps, size, count - 2 * pairs):
        base = bases[0 if i else 2, step, axis]
        out[step, axis, count - 1 - i] = min(max(base, lower[axis]), upper[axis])
    return out
