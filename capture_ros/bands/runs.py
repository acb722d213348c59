"""Trajectories on the horizon's grid of times, with the starts that a sensor would report."""

from collections.abc import Iterable
from math import ceil
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.bands.extrapolation import extrapolate
from capture_ros.errors import InputError
from capture_ros.progress import tracked
from capture_ros.trajectories.black_box import BlackBox
from capture_ros.trajectories.constants import Cells
from capture_ros.trajectories.rollout_cache import RolloutCache
from capture_ros.trajectories.starts import StartSet

_MIN_STEPS = 7
_MAX_STEPS = 5000
_NUMBERS_AT_ONCE = 300_000


def time_grid(black_box: BlackBox) -> Array:
    """The times (T,) of a band for `black_box`, in seconds: every period, up to the horizon.

    Raises:
        InputError: The task has no horizon, or one of under 7 or over 5,000 periods.
    """
    spec = black_box.spec
    where = f"{black_box.source}: horizon"
    if spec.horizon is None:
        raise InputError(f"{where}: is missing; give the seconds that bands cover")
    steps = ceil(spec.horizon / spec.period - 1e-6)
    if not _MIN_STEPS <= steps <= _MAX_STEPS:
        raise InputError(f"{where}: is {steps} periods; give {_MIN_STEPS} to {_MAX_STEPS}")
    return (spec.period * np.arange(steps + 1)).round(12)


class Runs(NamedTuple):
    """n trajectories of d states, at the T times of a band.

    Attributes:
        starts: The measured first states (n, d).
        paths: The true states (n, T, d), with angles unwrapped.
        lengths: How many rows (n,) of each path were seen. After those, one that has failed stands
            still, one that has succeeded is extrapolated, and any other is NaN.
        failed: Whether any of those rows (n,) meets the failure criterion.
    """

    starts: Array
    paths: Array
    lengths: Array
    failed: Array

    @classmethod
    def of(
        cls,
        black_box: BlackBox,
        starts: Array,
        batches: Iterable[dict[int, Array]],
        strict: bool = False,
    ) -> "Runs":
        """Put trajectories of any length on the grid of times.

        Args:
            black_box: Gives the horizon and the criteria.
            starts: The measured first states (n, d).
            batches: The true trajectories, each under the index of its start.
            strict: Whether they are rollouts, which may end early only by meeting a criterion.

        Raises:
            InputError: They are `strict`, and one ends early for no such reason.
        """
        spec = black_box.spec
        times = len(time_grid(black_box))
        count, size = starts.shape
        paths = np.empty((count, times, size))
        runs = cls(starts, paths, np.zeros(count, int), np.zeros(count, bool))
        for batch in filter(None, batches):
            rows = [*batch]
            seen = [_without_padding(black_box, path[:times]) for path in batch.values()]
            runs.lengths[rows] = lengths = np.array([*map(len, seen)])
            failures = black_box.has_failed(np.concatenate(seen))
            runs.failed[rows] = ended = np.logical_or.reduceat(failures, lengths.cumsum() - lengths)
            is_short = lengths < times
            if spec.success and is_short.any():
                ended |= black_box.meets("success", np.array([path[-1] for path in seen]))
            if strict and not ended[is_short].all():
                raise InputError(
                    f"rollout {spec.rollout} ended before the horizon, in neither success nor "
                    f"failure; return {times} rows or more, one period apart"
                )
            for row, path, has_ended in zip(rows, seen, ended, strict=True):
                paths[row] = path[-1] if has_ended else np.nan
                paths[row, : len(path)] = path
            for axis in np.flatnonzero(spec.is_angle):
                angles = np.column_stack([starts[rows, axis], paths[rows, :, axis]])
                paths[rows, :, axis] = np.unwrap(angles)[:, 1:]
        extrapolate(black_box, paths, runs.lengths, np.flatnonzero(runs.extrapolated))
        return runs

    @classmethod
    def from_paths(
        cls, black_box: BlackBox, paths: list[Array], rng: np.random.Generator
    ) -> "Runs":
        """From true `paths` of any length. `rng` adds the noise of `black_box` to each start."""
        starts = np.reshape([path[0] for path in paths], (-1, len(black_box.spec.state)))
        return cls.of(black_box, black_box.measured(starts, rng), [dict(enumerate(paths))])

    @classmethod
    def from_rollouts(
        cls,
        black_box: BlackBox,
        starts: StartSet,
        count: int,
        rng: np.random.Generator,
        cache: RolloutCache,
        cells: Cells | None = None,
    ) -> "Runs":
        """Run new rollouts, under a progress bar.

        Args:
            black_box: Gives the horizon, the criteria and the sensor's noise.
            starts: The set from which the measured starts are drawn uniformly.
            count: How many to run.
            rng: Draws the starts, and the noise by which the true ones differ.
            cache: Runs them, or gives back those that an interrupted fit had run.
            cells: If given, each start is run at all of their trial values, which then extend it.

        Raises:
            InputError: The rollout is faulty, or ends early without meeting a criterion.
        """
        measured = starts.sample(count, rng)
        noise = rng.normal(size=measured.shape) * black_box.spec.noise_levels
        true = black_box.normalised(measured - noise)
        if cells:
            true = cells.trials(true, rng)
            values = true[:, noise.shape[1] :]
            measured = np.hstack([measured.repeat(cells.runs_each, axis=0), values])
            black_box = black_box.extended
        batches = cache.batches(None if cells else "bands", true)
        calls = ceil(len(true) / cache.batch_size(len(true)))
        return cls.of(black_box, measured, tracked(batches, "Rolling out", calls), strict=True)

    def errors(self, means: Array) -> Array:
        """The paths less their `means` (n, T, d). A `stopped` run keeps its last error."""
        errors = self.paths - means
        for row in np.flatnonzero(self.stopped):
            length = self.lengths[row]
            errors[row, length:] = errors[row, length - 1]
        return errors

    @property
    def complete(self) -> Array:
        """Whether each path (n,) has a state at every time, seen or filled in."""
        return np.isfinite(self.paths[:, -1, 0])

    @property
    def extrapolated(self) -> Array:
        """Whether each run (n,) ended early at success, and was filled in from there."""
        return self.complete & ~self.failed & (self.lengths < self.paths.shape[1])

    @property
    def stopped(self) -> Array:
        """Whether each run (n,) ended early, as it had failed."""
        return self.failed & (self.lengths < self.paths.shape[1])

    @property
    def failure_states(self) -> Array:
        """The last states (k, d) of the k `stopped` runs."""
        return self.paths[self.stopped, -1]

    def take(self, chosen: Array | slice) -> "Runs":
        """The runs that are `chosen` by indices, a mask or a slice."""
        return Runs(*(values[chosen] for values in self))

    def plain(self, size: int) -> "Runs":
        """With only the first `size` states, and not the constants that follow them."""
        return self._replace(starts=self.starts[:, :size], paths=self.paths[..., :size])

    def chunks(self) -> list["Runs"]:
        """Consecutive views of the runs, which bound the memory of work on whole paths."""
        count, times, size = self.paths.shape
        step = max(1, _NUMBERS_AT_ONCE // (times * size))
        return [self.take(slice(begin, begin + step)) for begin in range(0, count, step)]


def _without_padding(black_box: BlackBox, path: Array) -> Array:
    """Drop the rows of a simulator that repeats the state at which a criterion was first met."""
    if len(path) < 3 or (path[-1] != path[-2]).any():
        return path
    differing = np.flatnonzero((path != path[-1]).any(axis=1))
    unpadded = path[: differing.max(initial=-1) + 2]
    for key in ("failure", "success"):
        if getattr(black_box.spec, key):
            met = black_box.meets(key, unpadded)
            if met[-1] and not met[:-1].any():
                return unpadded
    return path
