"""A closed loop that is known only by its rollouts, and the criteria that judge them.

In shapes, n counts states or starts, d the task's state names, and T the rows of a trajectory.
"""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property, partial
from typing import Any

import numpy as np

from capture_ros.arrays import LARGEST, Array, checked, wrap
from capture_ros.errors import InputError
from capture_ros.files.references import ObjectReference, Source, holds_objects
from capture_ros.parallel import as_finished, has_cluster, one_worker
from capture_ros.trajectories.constants import extended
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
    """A task's `rollout`, `success` and `failure`, each imported when first called, and checked.

    Any method that calls one raises InputError if it is missing, raises, or returns the wrong form.

    Attributes:
        spec: The state's names, the period, the starts, and the references to those functions.
        source: The task that they are in.
        constraints: The limits and obstacles that a trajectory must keep to.
    """

    spec: ClosedLoopSpec
    source: Source
    constraints: Constraints = field(default_factory=Constraints)
    _functions: dict[str, Callable[..., Any]] = field(default_factory=dict, init=False)

    @cached_property
    def extended(self) -> "BlackBox":
        """The same loop, whose states are followed by its uncertain constants, if it has any."""
        if not self.spec.constants:
            return self
        return _Extended(self.spec.extended(), self.source, self.constraints, plain=self)

    def _unloaded(self) -> "BlackBox":
        """A copy that holds no imported function, so that a worker imports its own."""
        return replace(self)

    def _call(self, key: str, states: Array, keywords: Mapping[str, Array]) -> Any:
        reference = getattr(self.spec, key)
        if key not in self._functions:
            self._functions[key] = self.source.resolve(reference, key)
        try:
            # It gets a copy, which it may write into.
            return self._functions[key](states.astype(float), **keywords)
        except Exception as error:
            mend = f"; it must take {', '.join(keywords)} by name, with a value for each start"
            raise InputError(
                f"{key} {reference} raised {error!r}{mend * bool(keywords)}"
            ) from error

    def meets(self, key: str, states: Array) -> Array:
        """Whether each of `states` (n, d) meets the criterion `key`, "success" or "failure".

        Raises:
            InputError: The criterion does not return n booleans.
        """
        if not len(states):
            return np.zeros(0, bool)
        result = np.asarray(self._call(key, states, {}))
        if result.shape != states.shape[:1] or (result != result.astype(bool)).any():
            raise InputError(
                f"{key} {getattr(self.spec, key)} returned {result.dtype} of shape {result.shape}; "
                f"it must return one boolean for each of the {len(states)} states"
            )
        return result.astype(bool)

    def labels(self, ends: Array) -> Array:
        """The `Label` (n,) of runs that ended at `ends` (n, d). Failure wins over success."""
        succeeded = self.meets("success", ends)
        failed = self.meets("failure", ends) if self.spec.failure else ~succeeded
        return np.where(failed, Label.FAIL, np.where(succeeded, Label.SUCC, Label.UNC))

    def until_failure(self, paths: list[Array]) -> list[Array]:
        """Each of `paths` (T, d) up to its first failed state: a run that recovers has failed."""
        if not self.spec.failure or not paths:
            return paths
        edges = np.cumsum([len(path) for path in paths[:-1]], dtype=int)
        failures = np.split(self.meets("failure", np.concatenate(paths)), edges)
        return [
            path[: failed.argmax() + 1] if failed.any() else path
            for path, failed in zip(paths, failures, strict=True)
        ]

    def rollout(self, starts: Array, constants: Array | None = None) -> list[Array]:
        """One trajectory (T, d) from each of `starts` (n, d), with its rows one period apart.

        Each has its row of the task's `constants` (n, c), or else the middle of their ranges.

        Raises:
            InputError: The function does not return n such arrays, each beginning at its start.
            DivergedError: One overflows or has NaN before any failure.
        """
        name = f"rollout {self.spec.rollout}"
        ranges = self.spec.constants
        values = [*map(np.mean, ranges.values())] if constants is None else constants
        columns = np.full((len(starts), len(ranges)), values, float).T.copy()
        result = self._call("rollout", starts, dict(zip(ranges, columns, strict=True)))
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
            tolerance = 1e-4 * (1 + np.abs(start))
            if not (np.abs(self.difference(path[0], start)) <= tolerance).all():
                raise InputError(
                    f"{name} began at {path[0].tolist()}, not at its start {start.tolist()}; "
                    "return the trajectories in order, each with its start first"
                )
        # What a simulator does after a failure, such as overflowing, does not matter.
        for index, path in enumerate(paths):
            is_finite = (np.abs(path) < LARGEST).all(axis=1)
            if is_finite.all():
                continue
            paths[index] = path[: is_finite.argmin()]
            with np.errstate(all="ignore"):
                if self.has_failed(paths[index]).any():
                    continue
            try:
                checked(path, self.spec.state, f"{name}, from {starts[index].tolist()}")
            except InputError as error:
                raise DivergedError(str(error)) from error
        return paths

    def rollouts(self, batches: list[Array]) -> Iterator[tuple[int, list[Array]]]:
        """The index and trajectories of each of `batches` of starts (n, d), as they finish.

        They run on the cluster, if there is one. Otherwise slow ones go to every core, unless a
        function was given as an object.
        """
        done = 0
        while done < len(batches) and not has_cluster():
            began = time.perf_counter()
            paths = self.rollout(batches[done])
            seconds_left = (time.perf_counter() - began) * (len(batches) - done - 1)
            yield done, paths
            done += 1
            # The first call may have had to compile.
            if done > 1 and seconds_left > _WORTH_WORKERS and not holds_objects(self.spec):
                break
        if jobs := [(batch,) for batch in batches[done:]]:
            for index, paths in as_finished(self._unloaded().rollout, jobs):
                yield done + index, paths

    @contextmanager
    def in_subprocess(self) -> Iterator[None]:
        """Meanwhile, run rollouts in another process, so that this one never holds a simulator.

        Functions that were given as objects are in this process already, and stay in it.
        """
        if holds_objects(self.spec):
            yield
            return
        with one_worker() as call:
            self._functions["rollout"] = partial(_rollout_by, call, self._unloaded())
            try:
                yield
            finally:
                del self._functions["rollout"]

    def difference(self, first: Array, second: Array) -> Array:
        """`first - second` (…, d), but for whole turns and a quaternion's sign."""
        gaps = wrap(first - second, self.spec.is_angle)
        for axes in self.spec.quaternion_axes:
            attitude = first[..., axes]
            other = second[..., axes]
            opposite = (attitude * other).sum(axis=-1, keepdims=True) < 0
            gaps[..., axes] = np.where(opposite, -attitude, attitude) - other
        return gaps

    def normalised(self, states: Array) -> Array:
        """`states` (…, d) with quaternions of unit length, which a noisy or rounded one is not."""
        if self.spec.quaternions:
            states = states.copy()
        for axes in self.spec.quaternion_axes:
            states[..., axes] /= np.linalg.norm(states[..., axes], axis=-1, keepdims=True) + 1e-300
        return states

    def measured(self, states: Array, rng: np.random.Generator) -> Array:
        """`states` (n, d) as the task's sensor would report them, with noise from `rng`."""
        return self.normalised(states + rng.normal(size=states.shape) * self.spec.noise_levels)

    def has_failed(self, states: Array) -> Array:
        """Whether each of `states` (n, d) meets `failure`. Without that key, none does."""
        return self.meets("failure", states) if self.spec.failure else np.zeros(len(states), bool)

    def starts_failed(self, starts: Array) -> Array:
        """Whether each of a query's `starts` (n, d) meets `failure`.

        An angle outside the task's range of starts is wrapped first, as it may be whole turns off.
        """
        lower, upper = np.array([self.spec.starts.get(name, (0, 0)) for name in self.spec.state]).T
        needs_wrapping = self.spec.is_angle & ((starts < lower) | (starts > upper))
        return self.has_failed(self.normalised(wrap(starts, needs_wrapping)))

    def describe(self) -> dict[str, Any]:
        """JSON of the task's keys that every fit depends on.

        A rollout that was given as an object has no name here. A closure's own name says nothing
        of what a task file calls it, so only a replay can tell whether it has changed.
        """
        keys = {"state", "angles", "quaternions", "period", "starts", "start_shape"}
        reference = None if isinstance(self.spec.rollout, ObjectReference) else self.spec.rollout
        name = (reference or "").rpartition(":")[2].strip()
        described = {**self.spec.model_dump(mode="json", include=keys), "rollout": name}
        if self.spec.constants:
            described["constants"] = [*self.spec.constants.items()]
        return described


@dataclass(frozen=True, eq=False, kw_only=True)
class _Extended(BlackBox):
    """The `plain` loop as the learners see it: each constant is a state that never changes."""

    plain: BlackBox

    def _unloaded(self) -> BlackBox:
        return self.plain._unloaded().extended

    def meets(self, key: str, states: Array) -> Array:
        """As for the plain loop, whose criterion `key` sees only its own part of the `states`."""
        return self.plain.meets(key, states[:, : len(self.plain.spec.state)])

    def rollout(self, starts: Array, constants: Array | None = None) -> list[Array]:
        """As for the plain loop. The `starts` hold their `constants`, and so does every row."""
        states, constants = np.hsplit(starts, [len(self.plain.spec.state)])
        paths = self.plain.rollout(states, constants)
        return [extended(*pair) for pair in zip(paths, constants[:, None], strict=True)]


def _rollout_by(
    call: Callable[..., Any], black_box: BlackBox, starts: Array, /, **constants: Array
) -> Any:
    return call(_unchecked_rollout, black_box, starts, constants)


def _unchecked_rollout(
    black_box: BlackBox, starts: Array, constants: Mapping[str, Array]
) -> list[Any]:
    return [*black_box._call("rollout", starts, constants)]
