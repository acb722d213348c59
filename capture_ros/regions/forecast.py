"""Particle clouds, with their mean and spread."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import prange

from capture_ros.arrays import Array, kernel, threaded_kernel, wrapped
from capture_ros.errors import InputError
from capture_ros.regions.features import gaps, window_features
from capture_ros.regions.memory import require_memory
from capture_ros.regions.model import Inputs
from capture_ros.regions.system import System

SCALE_FLOOR = 0.25  # of the usual miss
_COMPACT = (0.1, 0.6)


@dataclass(frozen=True, eq=False)
class Forecast:
    """`particles` (T, d, L, n) from `starts` (d, n) under `actions` (T, m, n).

    Steps after the first `window` are treated as the last of a window that slides along.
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
        """Roll out the system's model with `count` particles."""
        starts, actions, _ = inputs
        require_memory(system, starts.shape[1], len(actions), count)
        particles = system.model.rollout(inputs, count, window, rng)
        shape = (len(actions), len(starts), count, starts.shape[1])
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
        """Itself, unless the model broke down."""
        if not np.isfinite(self.path).all():
            name = type(self.system.model).__name__
            raise InputError(f"the model {name} returned NaN or infinity; keep it finite")
        return self

    def scales(self, usual: Array, compact: bool = False) -> Array:
        """Each cloud's own scale (T, c, n): its spread, kept above a share of `usual` (H, c).

        A cloud that is pressed flat against a wall thus gets a flat region. A `compact` scale is
        capped too, so that a wide cloud's region stays close around its particles.
        """
        floor = ((_COMPACT[0] if compact else SCALE_FLOOR) * usual).astype(self.particles.dtype)
        scales = _scales(self.particles, self.path, self.system.axes, self.system.is_angle, floor)
        if compact:
            cap = _COMPACT[1] * usual[np.arange(len(scales)).clip(max=len(usual) - 1), :, None]
            np.minimum(scales, cap.astype(scales.dtype), out=scales)
        return scales

    def scores(self, points: Array, scales: Array, k: int) -> Array:
        """The score (T, n) of one configuration (T, c, n) for each step and sample."""
        points = np.ascontiguousarray(points, dtype=self.particles.dtype)
        return self.system.score(self.particles, scales, k, points)

    def features(self, scales: Array) -> Array:
        """What is known of each step before its outcome: (T, 2d + m + c + 1, n).

        In order: the state at the window's start; the largest size of each action since; the
        largest one-step change of each state since, which shows impacts; the `scales`; and the
        scaled distance travelled.
        """
        actions = np.ascontiguousarray(self.actions, dtype=self.particles.dtype)
        system = self.system
        return window_features(
            self.path, actions, system.axes, system.is_angle, scales, self.window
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
    gap = np.empty_like(out)
    out[:] = 0
    for particle in range(len(cloud)):
        gaps(cloud[particle], mean, is_angle, gap)
        for i in range(len(out)):
            out[i] += gap[i] * gap[i]
    for i in range(len(out)):
        out[i] = np.sqrt(out[i] / np.float32(len(cloud)) + floor * floor)


@threaded_kernel
def _scales(particles: Array, path: Array, axes: Array, is_angle: Array, floor: Array) -> Array:
    out = np.empty((len(particles), len(axes), particles.shape[3]), particles.dtype)
    for step in prange(len(particles)):
        for axis in range(len(axes)):
            state, least = axes[axis], floor[min(int(np.int64(step)), len(floor) - 1), axis]
            mean = path[step + 1, state]
            _spread(particles[step, state], mean, is_angle[state], least, out[step, axis])
    return out
