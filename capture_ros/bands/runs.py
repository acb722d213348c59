"""Trajectories on the horizon's grid of times, with the starts that a sensor would report."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.bands.extrapolation import carry_on
from capture_ros.errors import InputError
from capture_ros.progress import tracked
from capture_ros.trajectories.black_box import BlackBox
from capture_ros.trajectories.rollout_cache import RolloutCache
from capture_ros.trajectories.starts import StartSet

_FEWEST_STEPS, _MOST_STEPS = 7, 5000


def time_grid(black_box: BlackBox) -> Array:
    """The times (T,) of a band: every period, up to the horizon."""
    if black_box.spec.horizon is None:
        raise InputError(
            f"{black_box.source}: horizon: is missing; give the seconds that bands cover"
        )
    steps = int(np.ceil(black_box.spec.horizon / black_box.spec.period - 1e-6))
    if not _FEWEST_STEPS <= steps <= _MOST_STEPS:
        raise InputError(
            f"{black_box.source}: horizon: is {steps} periods; "
            f"give {_FEWEST_STEPS} to {_MOST_STEPS}"
        )
    return (black_box.spec.period * np.arange(steps + 1)).round(12)


class Runs(NamedTuple):
    """Measured `starts` (n, d), and true `paths` (n, T, d), whose angles are unwrapped.

    Only the first `known` (n,) rows of a path were seen. After those, one that has `failed` (n,)
    stands still, one that has succeeded is carried on, and any other is NaN.
    """

    starts: Array
    paths: Array
    lengths: Array
    failed: Array

    @classmethod
    def of(cls, black_box: BlackBox, starts: Array, batches: Iterable[dict[int, Array]]) -> "Runs":
        """From `batches` of trajectories, by the index of each one's start."""
        count, turning = len(time_grid(black_box)), black_box.spec.is_angle
        paths = np.empty((len(starts), count, len(turning)))
        runs = cls(starts, paths, np.zeros(len(starts), int), np.zeros(len(starts), bool))
        for batch in filter(None, batches):
            rows = [*batch]
            seen = [_unfrozen(black_box, path[:count]) for path in batch.values()]
            lengths = np.array([*map(len, seen)])
            met = black_box.has_failed(np.concatenate(seen))
            ended = np.logical_or.reduceat(met, np.cumsum(lengths) - lengths)
            runs.lengths[rows], runs.failed[rows] = lengths, ended
            if black_box.spec.success and (lengths < count).any():
                ended |= black_box.meets("success", np.array([path[-1] for path in seen]))
            for row, path, has_ended in zip(rows, seen, ended, strict=True):
                paths[row, : len(path)] = path
                paths[row, len(path) :] = path[-1] if has_ended else np.nan
            for axis in np.flatnonzero(turning):
                joined = np.column_stack([starts[rows, axis], paths[rows, :, axis]])
                paths[rows, :, axis] = np.unwrap(joined)[:, 1:]
        if runs.extrapolated.any():
            carry_on(black_box, paths, runs.lengths, np.flatnonzero(runs.extrapolated))
        return runs

    @classmethod
    def from_paths(
        cls, black_box: BlackBox, paths: list[Array], rng: np.random.Generator
    ) -> "Runs":
        """From true trajectories, with the sensor's noise added to each start."""
        firsts = np.reshape([path[0] for path in paths], (-1, len(black_box.spec.state)))
        return cls.of(black_box, black_box.measured(firsts, rng), [dict(enumerate(paths))])

    @classmethod
    def from_rollouts(
        cls,
        black_box: BlackBox,
        starts: StartSet,
        count: int,
        rng: np.random.Generator,
        cache: RolloutCache | None = None,
    ) -> "Runs":
        """New rollouts, whose measured starts are uniform."""
        measured, rows = starts.sample(count, rng), len(time_grid(black_box))
        true = black_box.normalised(
            measured - rng.normal(size=measured.shape) * black_box.spec.noise_levels
        )
        cache = cache or RolloutCache(black_box)
        batches = (_ended(black_box, batch, rows) for batch in cache.batches("bands", true))
        calls = -(-count // cache.batch_size(count))
        return cls.of(black_box, measured, tracked(batches, "Rolling out", calls))

    def errors(self, means: Array) -> Array:
        """From `means` (n, T, d) to the paths. Each stays as it was where its run was `stopped`."""
        errors = self.paths - means
        for row in np.flatnonzero(self.stopped):
            errors[row, self.lengths[row] :] = errors[row, self.lengths[row] - 1]
        return errors

    @property
    def extrapolated(self) -> Array:
        """Whether each run (n,) ended early, as it had succeeded."""
        return self.complete & ~self.failed & (self.lengths < self.paths.shape[1])

    @property
    def stopped(self) -> Array:
        """Whether each run (n,) ended early, as it had failed."""
        return self.failed & (self.lengths < self.paths.shape[1])

    @property
    def failure_states(self) -> Array:
        """The last states (k, d) of those."""
        return self.paths[self.stopped, -1]

    @property
    def complete(self) -> Array:
        """Whether each path (n,) reaches the horizon."""
        return np.isfinite(self.paths[:, -1, 0])

    def take(self, chosen: Array | slice) -> "Runs":
        """Some of the runs."""
        return Runs(*(part[chosen] for part in self))

    def chunks(self) -> list["Runs"]:
        """Consecutive batches, which bound the memory of work on whole paths."""
        size = max(1, 300_000 // self.paths[0].size) if len(self.starts) else 1
        return [self.take(slice(at, at + size)) for at in range(0, len(self.starts), size)]


def _unfrozen(black_box: BlackBox, path: Array) -> Array:
    """Less the padding of a simulator that repeats the state at which a criterion was first met."""
    if len(path) < 3 or (path[-1] != path[-2]).any():
        return path
    moved = np.flatnonzero((path != path[-1]).any(axis=1))
    moving = path[: moved[-1] + 2 if len(moved) else 1]
    for key in (key for key in ("failure", "success") if getattr(black_box.spec, key)):
        met = black_box.meets(key, moving)
        if met[-1] and not met[:-1].any():
            return moving
    return path


def _ended(black_box: BlackBox, batch: dict[int, Array], rows: int) -> dict[int, Array]:
    """A batch of rollouts, if each has so many `rows` or else has met a criterion."""
    short = black_box.until_failure([path for path in batch.values() if len(path) < rows])
    ends = np.reshape([path[-1] for path in short], (-1, len(black_box.spec.state)))
    ends = ends[~black_box.has_failed(ends)]
    if len(ends) and not (black_box.spec.success and black_box.meets("success", ends).all()):
        raise InputError(
            f"rollout {black_box.spec.rollout} ended before the horizon, in neither success nor "
            f"failure; return {rows} rows or more, one period apart"
        )
    return batch
