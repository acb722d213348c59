"""Particle clouds, with their mean and spread."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.errors import InputError
from capture_ros.lazy import lazy
from capture_ros.regions.dead_time import delayed_by_history
from capture_ros.regions.features import window_features
from capture_ros.regions.memory import require_memory
from capture_ros.regions.model import Inputs, RepeatableModel, each_sample
from capture_ros.regions.moments import cloud_shapes, mean_path
from capture_ros.regions.score import kth_distances
from capture_ros.regions.system import System

# Limits on a cloud's scale, as fractions of the model's root-mean-square error.
SCALE_FLOOR = 0.25
COMPACT_FLOOR = 0.1
_COMPACT_CAP = 0.6


@dataclass(eq=False)
class Forecast:
    """A model's L particles for each of T steps and n samples.

    There are d states, m actions and c configuration names.

    Attributes:
        system: The system whose model was rolled out.
        origins: (d, n). The states that the samples start from; or (d, 1), if they share one.
        actions: (T, m, n).
        window: How many steps are open loop. Each later step is treated as the last of a sliding
            window of this length.
        is_rough: Whether `path` may stay in single precision, as for samples that are only ranked.
        local_path: (T + 1, d, n). `path`, in the frame of each start's pose.
    """

    system: System
    origins: Array
    actions: Array
    window: int
    local_path: Array
    _clouds: Array | Callable[[], Array]
    is_rough: bool = False

    @classmethod
    def run(
        cls, system: System, inputs: Inputs, count: int, window: int, rng: np.random.Generator
    ) -> "Forecast":
        """Roll out the model of `system`, passing it `inputs`, `count`, `window` and `rng`.

        With a pose, the model starts from the origin.

        Raises:
            InputError: The particles would take too much memory, or come in the wrong shape.
        """
        return cls.run_from(system, inputs.starts, system.local(inputs), count, window, rng, True)

    @classmethod
    def run_from(
        cls,
        system: System,
        starts: Array,
        local: Inputs,
        count: int,
        window: int,
        rng: np.random.Generator,
        keep: bool,
    ) -> "Forecast":
        """As `run` with `system`, `count`, `window` and `rng`, for inputs that are `local` already.

        All the samples may share one column of `starts`. Without `keep`, a model that can do so
        makes its particles again if they are asked for.
        """
        actions = local.actions
        steps, _, samples = actions.shape
        require_memory(system, samples, steps, count)
        model = system.model
        if model.dead_time:
            local = delayed_by_history(local, model.dead_time)
        if isinstance(model, RepeatableModel) and model.repeats:
            path, particles = model.roll_each(local, count, window, keep)
            clouds = particles if keep else partial(model.rollout, local, count, window, rng)
            assert clouds is not None
            return cls(system, starts, actions, window, path, clouds)
        local = local.for_each_sample()
        particles = model.rollout(local, count, window, rng)
        shape = (steps, len(starts), count, samples)
        if getattr(particles, "shape", None) != shape:
            raise InputError(
                f"the model {type(model).__name__} must return an array of shape {shape}"
            )
        particles = np.ascontiguousarray(particles, None if particles.dtype == "f4" else float)
        path = mean_path(local.starts, particles, system.is_angle)
        return cls(system, starts, actions, window, path, particles)

    @classmethod
    def of(
        cls, system: System, starts: Array, actions: Array, particles: Array, window: int
    ) -> "Forecast":
        """The forecast of `system` with these `starts`, `actions`, `particles` and `window`."""
        pose = system.pose
        local = np.ascontiguousarray(pose.clouds_to_local(particles, starts))
        path = mean_path(pose.to_local(starts, starts), local, system.is_angle)
        return cls(system, starts, actions, window, path, local)

    def first(self, steps: int) -> "Forecast":
        """The forecast of only so many `steps`."""
        path = self.local_path[: steps + 1]
        particles = self.local_particles[:steps]
        return Forecast(
            self.system, self.origins, self.actions[:steps], self.window, path, particles
        )

    @lazy
    def starts(self) -> Array:
        """The state (d, n) that each sample starts from."""
        return each_sample(self.origins, self.actions.shape[2])

    @lazy
    def local_particles(self) -> Array:
        """`particles`, in the frame of each start's pose."""
        return self._clouds() if callable(self._clouds) else self._clouds

    @lazy
    def particles(self) -> Array:
        """The clouds (T, d, L, n) after each action."""
        return self.system.pose.clouds_to_world(self.local_particles, self.origins)

    @lazy
    def path(self) -> Array:
        """The start, then the particles' mean after each step: (T + 1, d, n)."""
        return self.system.pose.path_to_world(self.local_path, self.origins, self.is_rough)

    def require_finite(self) -> "Forecast":
        """Return this forecast. Raises InputError if the model gave NaN or infinity."""
        if not np.isfinite(self.local_path).all():
            model = self.system.model
            name = getattr(model, "name", type(model).__name__)
            raise InputError(f"the model {name} returned NaN or infinity; keep it finite")
        return self

    def shapes(self, rms_error: Array, floor: float, compact: bool = False) -> tuple[Array, Array]:
        """Each cloud's scale (T, c, n), and the direction (T, 2, n) of its x axis.

        The scale is the standard deviation, with a floor. A cloud that is pressed flat against a
        wall thus gets a flat region. Where regions turn, x is the cloud's longest axis in the
        plane, and its direction is a unit vector in the start's frame. Elsewhere there is none.

        Args:
            rms_error: (H, c). The model's error at each calibrated step. Later ones take the last.
            floor: As a fraction of that error.
            compact: Cap the scale too, so that a wide cloud's region stays close to its particles.
        """
        system = self.system
        return cloud_shapes(
            self.local_particles,
            self.local_path,
            system.axes,
            system.is_angle,
            system.plane_axes,
            rms_error,
            floor,
            _COMPACT_CAP if compact else np.inf,
        )

    def headings(self, directions: Array) -> Array:
        """The angles (T, n) of the `directions` from `shapes`, in the state's frame; or zeros."""
        if not self.system.plane:
            return np.zeros(self.local_path[1:, 0].shape, self.local_path.dtype)
        own = np.arctan2(directions[:, 1], directions[:, 0])
        return self.starts[self.system.pose.heading] + own

    def scores(self, points: Array, scales: Array, directions: Array, k: int) -> Array:
        """The distances (T, n) from `points` (T, c, n) to their `k`-th nearest particles.

        They count in the `scales` and along the `directions` that `shapes` gave.
        """
        system = self.system
        particles = self.local_particles
        points = system.pose.points_to_local(points, self.origins, system.axes, particles.dtype)
        turning = (system.plane_axes, directions) if system.plane else None
        return kth_distances(particles, system.axes, system.is_angle, scales, k, points, turning)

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
        system = self.system
        actions = np.ascontiguousarray(self.actions, np.float32)
        return window_features(
            self.local_path, actions, system.axes, system.is_angle, scales, self.window
        )
