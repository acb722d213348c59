"""Particle clouds, with their mean and spread."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import prange

from capture_ros.arrays import Array, kernel, threaded_kernel, wrap, wrapped
from capture_ros.errors import InputError
from capture_ros.regions.features import abs_differences, window_features
from capture_ros.regions.memory import require_memory
from capture_ros.regions.model import Inputs
from capture_ros.regions.pose import turned
from capture_ros.regions.system import System

# Limits on a cloud's scale, as fractions of the model's root-mean-square error.
SCALE_FLOOR = 0.25
COMPACT_FLOOR = 0.1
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

        With a pose, the model starts from the origin, and its particles are then moved and turned.

        Raises:
            InputError: The particles would take too much memory, or come in the wrong shape.
        """
        starts, actions, _ = inputs
        size, samples = starts.shape
        require_memory(system, samples, len(actions), count)
        particles = system.model.rollout(system.local(inputs), count, window, rng)
        shape = (len(actions), size, count, samples)
        if getattr(particles, "shape", None) != shape:
            raise InputError(
                f"the model {type(system.model).__name__} must return an array of shape {shape}"
            )
        if system.pose:
            world = system.pose.to_world(particles.swapaxes(1, 2), starts)
            particles = np.ascontiguousarray(world.swapaxes(1, 2))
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

    @cached_property
    def local_path(self) -> Array:
        """`path`, in the frame of each start's pose."""
        return self.system.pose.to_local(self.path, self.starts)

    def shapes(self, rms_error: Array, floor: float, compact: bool = False) -> tuple[Array, Array]:
        """Each cloud's scale (T, c, n), and the heading (T, n) of the axes that it is along.

        The scale is the standard deviation, with a floor. A cloud that is pressed flat against a
        wall thus gets a flat region. Where regions turn, x is the cloud's longest axis in the
        plane; elsewhere the heading is zero.

        Args:
            rms_error: (H, c). The model's error at each calibrated step. Later ones take the last.
            floor: As a fraction of that error.
            compact: Cap the scale too, so that a wide cloud's region stays close to its particles.
        """
        system = self.system
        dtype = self.particles.dtype
        floors = (floor * rms_error).astype(dtype)
        scales = _scales(self.particles, self.path, system.axes, system.is_angle, floors)
        headings = np.zeros(scales[:, 0].shape, dtype)
        if system.plane:
            plane = [*system.plane]
            floors = floors.take(range(len(scales)), axis=0, mode="clip")[:, plane]
            scales[:, plane], headings = self._principal_axes(floors)
        if compact:
            cap = _COMPACT_CAP * rms_error.take(range(len(scales)), axis=0, mode="clip")
            np.minimum(scales, cap[..., None].astype(dtype), out=scales)
        return scales, headings

    def _principal_axes(self, floors: Array) -> tuple[Array, Array]:
        """The plane's scales (T, 2, n) and headings. `floors` (T, 2) are in the start's frame."""
        pose = self.system.pose
        start_headings = self.starts[pose.heading]
        x, y = (self.particles[:, axis] - self.path[1:, axis, None] for axis in pose.vectors[0])
        x, y = turned(x, y, -start_headings)
        along = (x * x).mean(axis=1) + floors[:, :1] ** 2
        across = (y * y).mean(axis=1) + floors[:, 1:] ** 2
        both = (x * y).mean(axis=1)
        longest = (along + across) / 2 + np.hypot((along - across) / 2, both)
        shortest = np.maximum((along * across - both**2) / longest, 1e-12 * longest)
        headings = start_headings + np.arctan2(2 * both, along - across) / 2
        return np.sqrt(np.stack([longest, shortest], axis=1)), headings

    def aligned(self, headings: Array) -> Array:
        """The particles, with x and y from the start along the axes at `headings` (T, n)."""
        pairs = self.system.pose.vectors[0] if self.system.plane else ()
        return self._aligned(self.particles, pairs, headings[:, None])

    def _aligned(self, values: Array, pair: Sequence[int] | Array, headings: Array) -> Array:
        if not len(pair):
            return values
        x, y = pair
        start_x, start_y = self.starts[self.system.pose.vectors[0]]
        aligned = values.copy()
        offsets = values[:, x] - start_x, values[:, y] - start_y
        aligned[:, x], aligned[:, y] = turned(*offsets, -headings)
        return aligned

    def scores(self, points: Array, scales: Array, headings: Array, k: int) -> Array:
        """The distances (T, n) from `points` (T, c, n) to their `k`-th nearest particles.

        They count in the `scales` and along the `headings` that `shapes` gave.
        """
        points = np.ascontiguousarray(points, dtype=self.particles.dtype)
        points = self._aligned(points, self.system.plane, headings)
        return self.system.score(self.aligned(headings), scales, k, points)

    def first_errors(self, points: Array, rms_error: Array) -> Array:
        """`points` (T, c, n) less the mean at the first step, in units of its `rms_error` (H, c).

        They are (c, n), and stay in the state's frame, where a steady drift keeps its direction.
        """
        system = self.system
        units = rms_error[0].copy()
        units[[*system.plane]] = units[[*system.plane]].max(initial=0)
        errors = points[0] - self.path[1, system.axes]
        return wrap(errors, system.is_angle[system.axes, None]) / units[:, None]

    def features(self, scales: Array) -> Array:
        """What is known of each step before its outcome: (T, 2d + m + c + 1, n).

        All is in the frame of the start's pose. In order: the state at the window's start; the
        largest magnitude of each action since; the largest one-step change of each state since,
        which shows impacts; the `scales` (T, c, n); and the scaled distance travelled.
        """
        actions = np.ascontiguousarray(self.actions, dtype=self.particles.dtype)
        return window_features(
            self.local_path, actions, self.system.axes, self.system.is_angle, scales, self.window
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
