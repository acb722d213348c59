"""A closed loop that is known only by its rollouts, and the criteria that judge them."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import IntEnum
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from capture_ros.arrays import LARGEST, Array, checked, wrap
from capture_ros.errors import InputError
from capture_ros.files.references import resolve
from capture_ros.parallel import as_finished, has_cluster, one_worker
from capture_ros.trajectories.spec import ClosedLoopSpec
from capture_ros.world.constraints import Constraints

_WORTH_WORKERS = 8.0  # seconds of work that is left


class DivergedError(InputError):
    """A rollout ran, but overflowed or gave NaN before any failure."""


class Label(IntEnum):
    """A verdict on a start. As a true outcome, UNC means that neither criterion was met."""

    SUCC = 0
    FAIL = 1
    UNC = 2


@dataclass(frozen=True, eq=False)
class BlackBox:
    """The functions that the task file at `path` names. Each is imported when first called."""

    spec: ClosedLoopSpec
    path: Path
    constraints: Constraints = field(default_factory=Constraints)
    _functions: dict[str, Callable[[Array], Any]] = field(default_factory=dict, init=False)

    def _function(self, key: str) -> Callable[[Array], Any]:
        reference = getattr(self.spec, key)
        if not reference:
            raise InputError(f"{self.path}: {key}: is missing; add '{key}: file.py:name'")
        if key not in self._functions:
            self._functions[key] = resolve(reference, self.path, key)
        return self._functions[key]

    def _call(self, key: str, states: Array) -> Any:
        function = self._function(key)
        try:
            return function(states.astype(float))  # a copy, as the function may write into it
        except Exception as error:
            raise InputError(f"{key} {getattr(self.spec, key)} raised {error!r}") from error

    def meets(self, key: str, states: Array) -> Array:
        """Whether each of `states` (n, d) meets the criterion `success` or `failure`."""
        if not len(states):
            return np.zeros(0, bool)
        result = np.asarray(self._call(key, states))
        if result.shape != states.shape[:1] or (result != result.astype(bool)).any():
            raise InputError(
                f"{key} {getattr(self.spec, key)} returned {result.dtype} of shape {result.shape}; "
                f"it must return one boolean for each of the {len(states)} states"
            )
        return result.astype(bool)

    def labels(self, ends: Array) -> Array:
        """The outcomes of runs that ended at `ends` (n, d). Failure wins over success."""
        good = self.meets("success", ends)
        bad = self.meets("failure", ends) if self.spec.failure else ~good
        return np.where(bad, Label.FAIL, np.where(good, Label.SUCC, Label.UNC))

    def until_failure(self, paths: list[Array]) -> list[Array]:
        """Each path up to its first failed state, as a run that recovers has still failed."""
        if not self.spec.failure or not paths:
            return paths
        edges = np.cumsum([len(path) for path in paths[:-1]], dtype=int)
        failed = np.split(self.meets("failure", np.concatenate(paths)), edges)
        return [
            path[: bad.argmax() + 1] if bad.any() else path
            for path, bad in zip(paths, failed, strict=True)
        ]

    def rollout(self, starts: Array) -> list[Array]:
        """One checked trajectory (T, d) from each of `starts` (n, d)."""
        name, result = f"rollout {self.spec.rollout}", self._call("rollout", starts)
        wanted = f"it must return {len(starts)} arrays of shape (T, {starts.shape[1]})"
        try:
            paths = [np.asarray(path, dtype=float) for path in result]
        except (TypeError, ValueError) as error:
            raise InputError(f"{name} returned a {type(result).__name__}; {wanted}") from error
        if len(paths) != len(starts):
            raise InputError(f"{name} returned {len(paths)} trajectories; {wanted}")
        for start, path in zip(starts, paths, strict=True):
            if path.shape[1:] != start.shape or not len(path):
                raise InputError(f"{name} returned one of shape {path.shape}; {wanted}")
            if not (np.abs(self.difference(path[0], start)) <= 1e-4 * (1 + np.abs(start))).all():
                raise InputError(
                    f"{name} began at {path[0].tolist()}, not at its start {start.tolist()}; "
                    "return the trajectories in order, each with its start first"
                )
        # What a simulator does after a failure, such as overflowing, does not matter.
        for index, path in enumerate(paths):
            if len(wild := np.flatnonzero(~(np.abs(path) < LARGEST).all(axis=1))):
                with np.errstate(all="ignore"):
                    failed = self.has_failed(path[: wild[0]]).any()
                if failed:
                    paths[index] = path[: wild[0]]
                    continue
                try:
                    checked(path, self.spec.state, f"{name}, from {starts[index].tolist()}")
                except InputError as error:
                    raise DivergedError(str(error)) from error
        return paths

    def rollouts(self, batches: list[Array]) -> Iterator[tuple[int, list[Array]]]:
        """Each batch's index and trajectories, as they finish. Slow ones go to every core."""
        first = 0
        while first < len(batches) and not has_cluster():
            began = time.perf_counter()
            paths = self.rollout(batches[first])
            left = (time.perf_counter() - began) * (len(batches) - first - 1)
            yield first, paths
            first += 1
            if first > 1 and left > _WORTH_WORKERS:  # the first call may have had to compile
                break
        if jobs := [(self.spec, self.path, batch) for batch in batches[first:]]:
            yield from ((first + index, paths) for index, paths in as_finished(_roll_out, jobs))

    @contextmanager
    def apart(self) -> Iterator[None]:
        """Meanwhile, run rollouts in another process, so that this one never holds a simulator."""
        with one_worker() as call:
            self._functions["rollout"] = partial(call, _unchecked, self.spec, self.path)
            try:
                yield
            finally:
                del self._functions["rollout"]

    def difference(self, first: Array, second: Array) -> Array:
        """`first - second` (…, d), but for whole turns and a quaternion's sign."""
        gaps = wrap(first - second, self.spec.is_angle)
        for axes in self.spec.quaternion_axes:
            own, other = first[..., axes], second[..., axes]
            opposite = (own * other).sum(axis=-1, keepdims=True) < 0
            gaps[..., axes] = np.where(opposite, -own, own) - other
        return gaps

    def normalised(self, states: Array) -> Array:
        """`states` (…, d) with quaternions of unit length, which a noisy or rounded one is not."""
        if self.spec.quaternions:
            states = states.copy()
        for axes in self.spec.quaternion_axes:
            states[..., axes] /= np.linalg.norm(states[..., axes], axis=-1, keepdims=True) + 1e-300
        return states

    def measured(self, states: Array, rng: np.random.Generator) -> Array:
        """`states` (n, d) as the task's sensor would report them."""
        return self.normalised(states + rng.normal(size=states.shape) * self.spec.noise_levels)

    def has_failed(self, states: Array) -> Array:
        """Whether each of `states` (n, d) meets `failure`. Without that key, none does."""
        return self.meets("failure", states) if self.spec.failure else np.zeros(len(states), bool)

    def starts_failed(self, starts: Array) -> Array:
        """The same for `starts` (n, d) as they are asked about, which may be whole turns off."""
        given = np.array([self.spec.starts.get(name, (0, 0)) for name in self.spec.state]).T
        is_turned = self.spec.is_angle & ((starts < given[0]) | (starts > given[1]))
        return self.has_failed(self.normalised(wrap(starts, is_turned)))

    def describe(self) -> dict[str, Any]:
        """JSON of the task's keys that every fit depends on."""
        keys = {"state", "angles", "quaternions", "period", "starts", "start_shape"}
        function = (self.spec.rollout or "").rpartition(":")[2].strip()
        return {**self.spec.model_dump(mode="json", include=keys), "rollout": function}


def _roll_out(spec: ClosedLoopSpec, path: Path, starts: Array) -> list[Array]:
    return BlackBox(spec, path).rollout(starts)


def _unchecked(spec: ClosedLoopSpec, path: Path, starts: Array) -> list[Any]:
    return [*BlackBox(spec, path)._call("rollout", starts)]
