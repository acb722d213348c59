"""Trajectories on the horizon's grid of times, with the starts that a sensor would report."""

from typing import NamedTuple

import numpy as np

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.progress import tracked
from capture_ros.trajectories.black_box import BlackBox
from capture_ros.trajectories.starts import StartSet

_FEWEST_STEPS, _MOST_STEPS = 7, 5000
_CALL = 500


def grid(box: BlackBox) -> Array:
    """The times (T,) of a band: every period, up to the horizon."""
    if box.spec.horizon is None:
        raise InputError(f"{box.path}: horizon: is missing; give the seconds that bands cover")
    steps = int(np.ceil(box.spec.horizon / box.spec.period - 1e-6))
    if not _FEWEST_STEPS <= steps <= _MOST_STEPS:
        raise InputError(
            f"{box.path}: horizon: is {steps} periods; give {_FEWEST_STEPS} to {_MOST_STEPS}"
        )
    return (box.spec.period * np.arange(steps + 1)).round(12)


class Runs(NamedTuple):
    """Measured `starts` (n, d), and true `paths` (n, T, d), whose angles are unwrapped.

    A path that was cut short is NaN.
    """

    starts: Array
    paths: Array

    @classmethod
    def of(cls, box: BlackBox, starts: Array, paths: list[Array]) -> "Runs":
        """A run that ends early in success or failure is taken to stay at its last state."""
        count, spec, turning = len(grid(box)), box.spec, box.spec.is_angle
        ends, ended = (
            np.reshape([path[-1] for path in paths], starts.shape),
            np.zeros(len(paths), bool),
        )
        for key in ("success", "failure"):
            if getattr(spec, key):
                ended |= box.meets(key, ends)
        whole = np.empty((len(paths), count, len(turning)))
        for out, path, last, stays in zip(whole, paths, ends, ended, strict=True):
            out[: len(path)], out[len(path) :] = path[:count], last if stays else np.nan
        if turning.any():
            joined = np.concatenate([starts[:, None, turning], whole[..., turning]], axis=1)
            whole[..., turning] = np.unwrap(joined, axis=1)[:, 1:]
        return cls(starts, whole)

    @classmethod
    def logged(cls, box: BlackBox, paths: list[Array], rng: np.random.Generator) -> "Runs":
        """From true trajectories, with the sensor's noise added to each start."""
        firsts = np.reshape([path[0] for path in paths], (-1, len(box.spec.state)))
        return cls.of(box, firsts + rng.normal(size=firsts.shape) * box.spec.noise_levels, paths)

    @classmethod
    def rolled(
        cls, box: BlackBox, starts: StartSet, count: int, rng: np.random.Generator
    ) -> "Runs":
        """New rollouts, whose measured starts are uniform."""
        measured = starts.sample(count, rng)
        true = measured - rng.normal(size=measured.shape) * box.spec.noise_levels
        runs = cls(measured, np.empty((count, len(grid(box)), measured.shape[1])))
        batches = [true[first : first + _CALL] for first in range(0, count, _CALL)]
        for index, paths in tracked(box.rollouts(batches), "Rolling out", len(batches)):
            rows = slice(index * _CALL, (index + 1) * _CALL)
            runs.paths[rows] = cls.of(box, measured[rows], paths).paths
            if not runs.take(rows).whole.all():
                raise InputError(
                    f"rollout {box.spec.rollout} ended before the horizon, in neither success nor "
                    f"failure; return {runs.paths.shape[1]} rows or more, one period apart"
                )
        return runs

    @property
    def whole(self) -> Array:
        """Whether each path (n,) reaches the horizon."""
        return np.isfinite(self.paths[:, -1, 0])

    def take(self, chosen: Array | slice) -> "Runs":
        """Some of the runs."""
        return Runs(self.starts[chosen], self.paths[chosen])

    def chunks(self) -> list["Runs"]:
        """Consecutive batches, which bound the memory of work on whole paths."""
        size = max(1, 300_000 // self.paths[0].size) if len(self.starts) else 1
        return [self.take(slice(at, at + size)) for at in range(0, len(self.starts), size)]
