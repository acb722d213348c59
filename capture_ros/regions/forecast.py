"""Particle clouds, and the features by which a tree sorts them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import prange

from capture_ros.arrays import Array, kernel, threaded_kernel
from capture_ros.errors import InputError
from capture_ros.regions.model import Inputs
from capture_ros.regions.score import wrapped
from capture_ros.regions.system import System

FLOOR = 0.25  # of the usual miss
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

    def scales(self, usual: Array, compact: bool = False) -> Array:
        """Each cloud's own scale (T, c, n): its spread, kept above a share of `usual` (H, c).

        A cloud that is pressed flat against a wall thus gets a flat region. A `compact` scale is
        capped too, so that a wide cloud's region stays close around its particles.
        """
        floor = ((_COMPACT[0] if compact else FLOOR) * usual).astype(self.particles.dtype)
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
        return _features(self.path, actions, system.axes, system.is_angle, scales, self.window)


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
    path: Array, actions: Array, axes: Array, is_angle: Array, scales: Array, out: Array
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
    travel = out[-1]
    for axis in range(len(axes)):
        _distance(path[-1, axes[axis]], path[0, axes[axis]], is_angle[axes[axis]], gap)
        row = out[2 * size + controls + axis]
        for i in range(samples):
            row[i] = scales[axis, i]
            travel[i] += (gap[i] / scales[axis, i]) ** 2
    for i in range(samples):
        travel[i] = np.sqrt(travel[i])


@kernel
def feature_count(states: int, actions: int, configuration: int) -> int:
    """How many features a system of these sizes has."""
    return 2 * states + actions + configuration + 1


@threaded_kernel
def _features(
    path: Array, actions: Array, axes: Array, is_angle: Array, scales: Array, window: int
) -> Array:
    steps, controls, samples = actions.shape
    out = np.empty((steps, feature_count(path.shape[1], controls, len(axes)), samples), np.float32)
    for index in prange(steps):
        step = np.int64(index)
        first = max(0, step + 1 - window)
        since, so_far = path[first : step + 2], actions[first : step + 1]
        _step_features(since, so_far, axes, is_angle, scales[step], out[step])
    return out


@kernel
def _spread(cloud: Array, mean: Array, is_angle: bool, floor: float, out: Array) -> None:
    gap = np.empty_like(out)
    out[:] = 0
    for particle in range(len(cloud)):
        _distance(cloud[particle], mean, is_angle, gap)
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
