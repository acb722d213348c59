"""A task's `costs`: references to the user's functions, and the settings of ready-made terms."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from numbers import Number
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field, PlainSerializer, WrapValidator

from capture_ros.errors import InputError
from capture_ros.files.references import Reference
from capture_ros.files.schema import Finite, Name
from capture_ros.files.signals import Signals
from capture_ros.planning import CostTerm, terms

# Each kind's class, and the option that its short form gives.
_KINDS: dict[str, tuple[Callable[..., CostTerm], str]] = {
    "goal": (terms.GoalCost, "at"),
    "path": (terms.PathCost, "points"),
    "effort": (terms.EffortCost, "weight"),
    "smoothness": (terms.SmoothnessCost, "weight"),
    "limits": (terms.LimitsCost, "within"),
    "obstacles": (terms.ObstacleCost, "weight"),
}
_BY_NAME = ("at", "within")  # short forms that are mappings, as a long form is


def _plain(value: Any) -> Any:
    """A copy in the types that YAML gives."""
    if isinstance(value, Mapping):
        return {key: _plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(entry) for entry in value]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _reference_or_settings(value: Any, as_reference: Callable[[Any], str]) -> Any:
    if isinstance(value, Number | Mapping | list | tuple | np.ndarray | None):
        return _plain(value)
    if isinstance(value, str):
        with suppress(ValueError):
            return float(value)  # YAML takes 1e-3 for a word
    return as_reference(value)


# The type of an entry of `costs`. Whatever is not a string is a ready-made term's settings.
Cost = Annotated[
    Reference, WrapValidator(_reference_or_settings), PlainSerializer(lambda value: value)
]


class CostSpec(Signals):
    """What ready-made terms read of a task. Each field is the task file's key of that name.

    Attributes:
        configuration: The state names that a goal gives, unless it names its own.
        pose: The state names that motion does not depend on.
        position: The state names that a path is over, unless it names its own.
        controls: The lower and upper limit of each action.
        costs: A reference to a function, or a ready-made term's settings, by name.
    """

    configuration: tuple[Name, ...] = ()
    pose: tuple[Name, ...] = ()
    position: tuple[Name, ...] = ()
    controls: dict[Name, tuple[Finite, Finite]] = Field(default_factory=dict)
    costs: dict[Name, Cost] = Field(default_factory=dict)


class ReadyMade(NamedTuple):
    """A ready-made term's `kind`, such as "goal", and the `options` of its class."""

    kind: str
    options: dict[str, Any]

    @classmethod
    def read(cls, name: str, value: Any) -> "ReadyMade":
        """From the `value` of the entry of `costs` with this `name`, in its long or short form.

        Raises:
            InputError: It names no kind.
        """
        kind = name.lower()
        if kind not in _KINDS and isinstance(value, dict) and len(value) == 1:
            ((key, value),) = value.items()
            kind = str(key).lower()
        if kind not in _KINDS:
            raise InputError(
                f"costs.{name}: is none of {', '.join(_KINDS)}; use one of those, or put one under "
                f"it, as in '{name}: {{effort: 0.1}}', or give file.py:function"
            )
        main = _KINDS[kind][1]
        given = value.items() if isinstance(value, dict) else ()
        options = {str(key).strip().lower(): entry for key, entry in given if entry is not None}
        if main in _BY_NAME:
            is_long = isinstance(options.get(main), dict)
        else:
            is_long = isinstance(value, dict | None)
        return cls(kind, options if is_long else {main: value})

    def build(self, name: str, spec: CostSpec) -> CostTerm:
        """The term for the task with this `spec`. Raises InputError, which blames its `name`."""
        make, main = _KINDS[self.kind]
        parameters = inspect.signature(make).parameters
        known = [key for key in parameters if key != "spec"]
        for key in self.options.keys() - known:
            raise InputError(f"costs.{name}: unknown key '{key}'; use {', '.join(known)}")
        names = self.options.get(main) if main in _BY_NAME else None
        for key in {*names} & {*known} - {*spec.state} if isinstance(names, dict) else ():
            raise InputError(
                f"costs.{name}: '{key}' is not one of {list(spec.state)}; "
                f"to give it as an option, put the states under '{main}'"
            )
        options = {"spec": spec} if "spec" in parameters else {}
        try:
            return make(**options, **self._with_defaults(spec))
        except InputError as error:
            raise InputError(f"costs.{name}: {error}") from error

    def _with_defaults(self, spec: CostSpec) -> dict[str, Any]:
        """The options, and those that the rest of the task implies."""
        if self.kind == "path":
            lengths = [name for name in spec.configuration if name not in spec.angles]
            return {"points": None, "over": spec.position or lengths, **self.options}
        scale = self.options.get("scale", {})
        if self.kind in ("effort", "smoothness") and isinstance(scale, dict):
            ranges = spec.controls.items()
            halves = {name: (high - low) / 2 for name, (low, high) in ranges if low < high}
            return {**self.options, "scale": halves | scale}
        return self.options


def ready_made(spec: CostSpec) -> dict[str, ReadyMade]:
    """The ready-made terms among the `costs` of a `spec`, by name."""
    entries = spec.costs.items()
    return {name: ReadyMade.read(name, cost) for name, cost in entries if not isinstance(cost, str)}


def aimed(spec: CostSpec, goal: Mapping[str, float]) -> dict[str, ReadyMade]:
    """The ready-made terms of a `spec`, with a new `goal`, which gives some states by name.

    It replaces any path, and the first goal's place: its configuration and pose. What else that
    goal asks for, such as a speed of zero, stays.
    """
    entries = {name: term for name, term in ready_made(spec).items() if term.kind != "path"}
    name = next((name for name, term in entries.items() if term.kind == "goal"), None)
    if name is None:
        paths = [term.options for term in ready_made(spec).values() if term.kind == "path"]
        shared = {"weight", "scale", "tolerance"}
        options = {key: paths[0][key] for key in shared & paths[0].keys()} if paths else {}
        return {"goal": ReadyMade("goal", {**options, "at": goal}), **entries}
    options = entries[name].options
    place = {*spec.configuration, *spec.pose}
    kept = {key: value for key, value in options["at"].items() if key not in place}
    return entries | {name: ReadyMade("goal", {**options, "at": {**kept, **goal}})}
