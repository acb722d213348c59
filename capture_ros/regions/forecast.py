"""Particle clouds, with their mean and spread."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import prange

from capture_ros.arrays import Array, kernel, threaded_kernel, wrapped
from capture_ros.errors import InputError
from capture_ros.regions.features import abs_differences, window_features
from capture_ros.regions.memory import require_memory
from capture_ros.regions.model import Inputs
from capture_ros.regions.system import System

# Limits on a cloud's scale, as fractions of the model's root-mean-square error.
SCALE_FLOOR = 0.25
_COMPACT_FLOOR = 0.1
_COMPACT_CAP = 0.6


@dataclass(frozen=True, eq=False)
class Forecast:
    """A model's L particles for each of T steps and n samples.

    There are d states, m actions and c configuration names.

    Attributes:
        system: The system whose model was rolled out.
        starts: (d, n). The states that the samples start from.
        actions: (T, m, n).
        particles: (T, d, L, n). The clouds after each action.
        window: How many steps are open loop. Each later step is treated as the last of a sliding
            window of this length.
    """

    system: System
    starts: Array
    actions: Array
    particles: Array
    window: int

    @classmethod
    def run(
        cls, system: System, inputs: Inputs, count: int, window: int, rng: np.random.Generator
    ) -> "Forecast":
        """Roll out the model of `system`, passing it `inputs`, `count`, `window` and `rng`.

        Raises:
            InputError: The particles would take too much memory, or come in the wrong shape.
        """
        starts, actions, _ = inputs
        size, samples = starts.shape
        require_memory(system, samples, len(actions), count)
        particles = system.model.rollout(inputs, count, window, rng)
        shape = (len(actions), size, count, samples)
        if getattr(particles, "shape", None) != shape:
            raise InputError(
                f"the model {type(system.model).__name__} must return an array of shape {shape}"
            )
        return cls(system, starts, actions, particles, window)

    @cached_property
    def path(self) -> Array:
        """The start, then the particles' mean after each step: (T + 1, d, n)."""
        path = np.empty((len(self.particles) + 1, *self.starts.shape), self.particles.dtype)
        path[0] = self.starts
        _fill_means(self.particles, self.system.is_angle, path)
        return path

    def require_finite(self) -> "Forecast":
        """Return this forecast. Raises InputError if the model gave NaN or infinity."""
        if not np.isfinite(self.path).all():
            name = type(self.system.model).__name__
            raise InputError(f"the model {name} returned NaN or infinity; keep it finite")
        return self

    def scales(self, rms_error: Array, compact: bool = False) -> Array:
        """Each cloud's scale (T, c, n): its standard deviation, with a floor.

        A cloud that is pressed flat against a wall thus gets a flat region.

        Args:
            rms_error: (H, c). The model's error at each calibrated step, which sets the floor.
                Later steps take the last row.
            compact: Cap the scale too, so that a wide cloud's region stays close to its particles.
        """
        dtype = self.particles.dtype
        floor = ((_COMPACT_FLOOR if compact else SCALE_FLOOR) * rms_error).astype(dtype)
        scales = _scales(self.particles, self.path, self.system.axes, self.system.is_angle, floor)
        if compact:
            cap = _COMPACT_CAP * rms_error.take(range(len(scales)), axis=0, mode="clip")
            np.minimum(scales, cap[..., None].astype(dtype), out=scales)
        return scales

    def scores(self, points: Array, scales: Array, k: int) -> Array:
        """The distances (T, n) from `points` to their `k`-th nearest particles, over `scales`.

        The points and the scales are both (T, c, n).
        """
        points = np.ascontiguousarray(points, dtype=self.particles.dtype)
        return self.system.score(self.particles, scales, k, points)

    def features(self, scales: Array) -> Array:
        """What is known of each step before its outcome: (T, 2d + m + c + 1, n).

        In order: the state at the window's start; the largest magnitude of each action since; the
        largest one-step change of each state since, which shows impacts; the `scales` (T, c, n);
        and the scaled distance travelled.
        """
        actions = np.ascontiguousarray(self.actions, dtype=self.particles.dtype)
        return window_features(
            self.path, actions, self.system.axes, self.system.is_angle, scales, self.window
        )


@kernel
def _mean(cloud: Array, is_angle: bool, out: Array) -> None:
    """The mean of `cloud` (L, n). Angles are averaged around the first particle."""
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
def _fill_means(particles: Array, is_angle: Array, path: Array) -> None:
    for step in prange(len(particles)):
        for state in range(len(is_angle)):
            _mean(particles[step, state], is_angle[state], path[step + 1, state])


@kernel
def _spread(cloud: Array, mean: Array, is_angle: bool, floor: float, out: Array) -> None:
    """The standard deviation of `cloud` (L, n), added in quadrature to `floor`."""
    deviation = np.empty_like(out)
    out[:] = 0
    for particle in range(len(cloud)):
        abs_differences(cloud[particle], mean, is_angle, deviation)
        for i in range(len(out)):
            out[i] += deviation[i] * deviation[i]
    for i in range(len(out)):
        out[i] = np.sqrt(out[i] / np.float32(len(cloud)) + floor * floor)


@threaded_kernel
def _scales(particles: Array, path: Array, axes: Array, is_angle: Array, floors: Array) -> Array:
    out = np.empty((len(particles), len(axes), particles.shape[3]), particles.dtype)
    for step in prange(len(particles)):
        for axis in range(len(axes)):
            state = axes[axis]
            floor = floors[min(int(np.int64(step)), len(floors) - 1), axis]
            mean = path[step + 1, state]
            _spread(particles[step, state], mean, is_angle[state], floor, out[step, axis])
    return out
