"""The mean and the spread of clouds of particles."""

import numpy as np
from numba import prange

from capture_ros.arrays import Array, inlined, threaded_kernel, wrapped


@inlined
def fill_mean(cloud: Array, is_angle: bool, out: Array) -> None:
    """Fill `out` (n,) with the mean of `cloud` (L, n); around its first particle, if `is_angle`."""
    out[:] = 0
    for particle in range(1, len(cloud)):
        if is_angle:
            for i in range(len(out)):
                out[i] += wrapped(cloud[particle, i] - cloud[0, i])
        else:
            for i in range(len(out)):
                out[i] += cloud[particle, i] - cloud[0, i]
    for i in range(len(out)):
        out[i] = cloud[0, i] + out[i] / np.float32(len(cloud))


@threaded_kernel
def mean_path(starts: Array, particles: Array, is_angle: Array) -> Array:
    """The `starts` (d, n), and then the means of `particles` (T, d, L, n): (T + 1, d, n).

    `is_angle` (d,) marks the states that wrap.
    """
    steps, size, _, samples = particles.shape
    path = np.empty((steps + 1, size, samples), particles.dtype)
    for state, i in np.ndindex(size, samples):
        path[0, state, i] = starts[state, i]
    for step in prange(steps):
        for state in range(size):
            fill_mean(particles[step, state], is_angle[state], path[step + 1, state])
    return path


@inlined
def _variance(cloud: Array, mean: Array, is_angle: bool, floor: float, out: Array) -> None:
    """The variance of `cloud` (L, n), plus the square of `floor`."""
    out[:] = 0
    for particle in range(len(cloud)):
        if is_angle:
            for i in range(len(out)):
                out[i] += wrapped(cloud[particle, i] - mean[i]) ** 2
        else:
            for i in range(len(out)):
                out[i] += (cloud[particle, i] - mean[i]) ** 2
    for i in range(len(out)):
        out[i] = out[i] / np.float32(len(cloud)) + floor * floor


@inlined
def _principal_axes(
    clouds: Array, means: Array, axes: Array, plane: Array, variances: Array, direction: Array
) -> None:
    """Turn the `variances` (c, n) in the `plane`, if any, to the longest axis's `direction`."""
    if not len(plane):
        return
    x = axes[plane[0]]
    y = axes[plane[1]]
    along = variances[plane[0]]
    across = variances[plane[1]]
    covariance = direction[0]
    covariance[:] = 0
    count = clouds.shape[1]
    for p in range(count):
        for i in range(len(along)):
            covariance[i] += (clouds[x, p, i] - means[x, i]) * (clouds[y, p, i] - means[y, i])
    for i in range(len(along)):
        both = np.float64(covariance[i]) / count
        excess = (np.float64(along[i]) - across[i]) / 2
        radius = np.sqrt(excess * excess + both * both)
        longest = across[i] + excess + radius
        shortest = (np.float64(along[i]) * across[i] - both * both) / longest
        along[i] = longest
        across[i] = max(shortest, 1e-12 * longest)
        cos = radius + excess if excess >= 0 else abs(both)
        sin = both if excess >= 0 else np.copysign(radius - excess, both)
        length = np.sqrt(cos * cos + sin * sin)
        direction[0, i] = cos / length if length else 1.0
        direction[1, i] = sin / length if length else 0.0


@threaded_kernel
def cloud_shapes(
    particles: Array,
    path: Array,
    axes: Array,
    is_angle: Array,
    plane: Array,
    rms_error: Array,
    floor: float,
    cap: float,
) -> tuple[Array, Array]:
    """The scales (T, c, n) and directions (T, 2 or 0, n) that `Forecast.shapes` describes.

    Args:
        particles: (T, d, L, n).
        path: (T + 1, d, n). The start, and then their means.
        axes: (c,). The configuration's indices in the state.
        is_angle: (d,).
        plane: Where x and y stand in the configuration, if regions turn; or empty.
        rms_error: (H, c). Later steps take the last.
        floor: The least scale, as a fraction of that error.
        cap: The greatest, likewise.
    """
    steps, _, _, samples = particles.shape
    number = particles.dtype.type
    scales = np.empty((steps, len(axes), samples), particles.dtype)
    directions = np.empty((steps, len(plane), samples), particles.dtype)
    for step in prange(steps):
        errors = rms_error[min(int(np.int64(step)), len(rms_error) - 1)]
        clouds = particles[step]
        means = path[step + 1]
        out = scales[step]
        for axis in range(len(axes)):
            state = axes[axis]
            least = number(floor * errors[axis])
            _variance(clouds[state], means[state], is_angle[state], least, out[axis])
        _principal_axes(clouds, means, axes, plane, out, directions[step])
        for axis in range(len(axes)):
            most = number(cap * errors[axis])
            for i in range(samples):
                out[axis, i] = min(np.sqrt(out[axis, i]), most)
    return scales, directions
