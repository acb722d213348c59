"""Particle clouds, and the features by which a tree sorts them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import prange

from capture_ros.arrays import Array, kernel, threaded_kernel
from capture_ros.errors import InputError
from capture_ros.regions.score import kth_distances, wrapped
from capture_ros.regions.system import System


@dataclass(frozen=True, eq=False)
class Forecast:
    """`particles` (T, d, L, n) from `starts` (d, n) under `actions` (T, m, n).

    The particles restart from their mean every `window` steps.
    """

    system: System
    starts: Array
    actions: Array
    particles: Array
    window: int

    @classmethod
    def run(
        cls,
        system: System,
        starts: Array,
        actions: Array,
        count: int,
        window: int,
        rng: np.random.Generator,
    ) -> "Forecast":
        """Roll out the system's model with `count` particles."""
        particles = system.model.rollout(starts, actions, count, window, rng)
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

    def scores(self, points: Array, scale: Array, k: int) -> Array:
        """The score (T, n) of one configuration (T, c, n) for each step and sample."""
        points = np.ascontiguousarray(points, dtype=self.particles.dtype)
        return kth_distances(
            self.particles, self.system.axes, self.system.is_angle, scale, k, points
        )

    def features(self, scale: Array) -> Array:
        """What is known of each step before its outcome: (T, 2d + m + 2, n).

        In order: the state at the window's start; the largest size of each action since; the
        largest one-step change of each state since, which shows impacts; the scaled distance
        travelled; and the particles' scaled spread.
        """
        actions = np.ascontiguousarray(self.actions, dtype=self.particles.dtype)
        system = self.system
        return _features(
            self.particles, self.path, actions, system.axes, system.is_angle, scale, self.window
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
def _distance(first: Array, second: Array, is_angle: bool, out: Array) -> None:
    if is_angle:
        for i in range(len(out)):
            out[i] = abs(wrapped(first[i] - second[i]))
    else:
        for i in range(len(out)):
            out[i] = abs(first[i] - second[i])


@kernel
def _step_features(
    cloud: Array, path: Array, actions: Array, axes: Array, is_angle: Array, scale: Array, out: Array
) -> None:
    """Features of the last step of `path` (h + 1, d, n), which begins at the window's start."""
    size, samples, controls = path.shape[1], path.shape[2], actions.shape[1]
    gap = np.empty(samples, np.float32)
    out[:] = 0
    for state in range(size):
        for i in range(samples):
            out[state, i] = wrapped(path[0, state, i]) if is_angle[state] else path[0, state, i]
    for step in range(len(actions)):
        for control in range(controls):
            row = out[size + control]
            for i in range(samples):
                row[i] = max(row[i], abs(actions[step, control, i]))
        for state in range(size):
            _distance(path[step + 1, state], path[step, state], is_angle[state], gap)
            row = out[size + controls + state]
            for i in range(samples):
                row[i] = max(row[i], gap[i])
    travel, spread = out[-2], out[-1]
    for axis in range(len(axes)):
        state, weight = axes[axis], np.float32(1 / scale[axis])
        _distance(path[-1, state], path[0, state], is_angle[state], gap)
        for i in range(samples):
            travel[i] += (gap[i] * weight) ** 2
        for particle in range(cloud.shape[1]):
            _distance(cloud[state, particle], path[-1, state], is_angle[state], gap)
            for i in range(samples):
                spread[i] += (gap[i] * weight) ** 2
    for i in range(samples):
        travel[i] = np.sqrt(travel[i])
        spread[i] = np.sqrt(spread[i] / np.float32(cloud.shape[1]))


@threaded_kernel
def _features(
    particles: Array,
    path: Array,
    actions: Array,
    axes: Array,
    is_angle: Array,
    scale: Array,
    window: int,
) -> Array:
    steps, size, _, samples = particles.shape
    out = np.empty((steps, 2 * size + actions.shape[1] + 2, samples), np.float32)
    for index in prange(steps):
        step = np.int64(index)
        ahead = step % window
        since, so_far = path[step - ahead : step + 2], actions[step - ahead : step + 1]
        _step_features(particles[step], since, so_far, axes, is_angle, scale[ahead], out[step])
    return out
