"""A task, with the objects that it refers to loaded on demand."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from capture_ros.arrays import checked
from capture_ros.errors import InputError
from capture_ros.files.references import Source
from capture_ros.files.schema import validate
from capture_ros.planning import CostTerm
from capture_ros.planning.hazards import with_task_hazards
from capture_ros.regions import BoxSpace, FunctionModel, ParticleModel, Space, System
from capture_ros.regions.compiling import CompiledModel, CompiledStep
from capture_ros.regions.custom import CheckedSpace
from capture_ros.regions.learning.model import LearnedModel
from capture_ros.regions.spec import RegionSpec
from capture_ros.tasks.costs import ReadyMade, aimed, ready_made
from capture_ros.tasks.mission import Mission, mission_from_costs
from capture_ros.tasks.plant import Plant
from capture_ros.tasks.spaces import maze_space
from capture_ros.tasks.task_file import TaskFile, read_task_file
from capture_ros.tasks.view import View
from capture_ros.trajectories.black_box import BlackBox
from capture_ros.trajectories.spec import ClosedLoopSpec
from capture_ros.world.constraints import Constraints

_ROBOTS = Path(__file__).parent.with_name("robots")
BUILT_IN = {
    f"{path.parent.name}-{path.stem}".removesuffix("-task"): path
    for path in sorted(_ROBOTS.glob("*/*.yaml"))
}
_MAZES = {path.stem: path for path in sorted(_ROBOTS.glob("*/mazes/*.yaml"))}
_Part = TypeVar("_Part")


@dataclass(frozen=True, eq=False)
class Task:
    """A robot's description, which builds what each algorithm takes. `load_task` makes one.

    Each part is imported when it is first asked for, and raises InputError then if its key is
    missing or refers to the wrong sort of object.

    Attributes:
        source: The file or mapping that it came from.
        spec: Its checked keys.
        maze_path: The maze file, for a task that is in a maze.
    """

    source: Source
    spec: TaskFile
    maze_path: Path | None = None

    @property
    def path(self) -> Path | None:
        """The task file, or None for a mapping."""
        return self.source.path

    @cached_property
    def space(self) -> Space:
        """The stratified configuration space. Raises InputError without a `configuration`."""
        section = self.spec.space
        if not self.spec.configuration:
            raise InputError(f"{self.source}: configuration: is missing; list the state names")
        if self.maze_path:
            return maze_space(self.maze_path, section.tolerance)
        if section.custom:
            return CheckedSpace(self._build("space", section.custom, Space), section.custom)
        bounds = [section.bounds.get(name, (-np.inf, np.inf)) for name in self.spec.configuration]
        lower, upper = np.array(bounds).T
        return BoxSpace(lower, upper, section.tolerance)

    @cached_property
    def system(self) -> System:
        """What regions are fitted for: the space and the approximate model."""
        spec = self.spec.subset(RegionSpec)
        return System(spec, self.space, self._model(spec), self.spec.subset(Constraints))

    def _model(self, spec: RegionSpec) -> ParticleModel:
        reference = self.spec.model
        if not reference:
            return LearnedModel(spec, self.space)
        model = self.source.resolve(reference, "model")
        if isinstance(model, CompiledStep):
            return CompiledModel(model, spec.is_angle)
        if callable(model) and not isinstance(model, type):
            return FunctionModel(model, spec.is_angle, reference)
        return self._build("model", reference, ParticleModel)

    @cached_property
    def black_box(self) -> BlackBox:
        """What a verifier and bands are fitted for: the closed loop's rollouts and criteria."""
        if self.spec.sensor:
            raise InputError(
                f"{self.source}: sensor: the verifier and the bands take every state as measured; "
                "leave the key out, and give them its `noise`"
            )
        spec = self.spec.subset(ClosedLoopSpec)
        return BlackBox(spec, self.source, self.spec.subset(Constraints))

    def fitted(self, kind: str, given: Path | str) -> Path:
        """The path of a fitted file.

        Args:
            kind: "roa" or "bands".
            given: A path; or "" or "shipped", for KIND.npz beside the task file.

        Raises:
            InputError: The shipped file is asked of a mapping, which has none.
        """
        if str(given) not in ("", "shipped") or Path(given).is_file():
            return Path(given).expanduser()
        if self.path is None:
            raise InputError(f"a task from a mapping ships no {kind}.npz; give the file's path")
        return self.path.with_name(f"{kind}.npz")

    def plant(self) -> Plant:
        """The simulator of the true robot: a new one, if the task refers to a class."""
        return self._build("plant", self.spec.plant, Plant)

    def mission(self, goal: ArrayLike | Mapping[str, float] | None = None) -> Mission:
        """The planning problem, with the task's `costs`, `obstacles` and `limits` added.

        Args:
            goal: The configuration (c,) to reach, or None for the task's own goal. For a task
                that names no `mission`, it may be any states, by name.

        Raises:
            InputError: The task names no `mission`, and `controls` are missing, or a goal is given
                though only its own functions say where to go; or it has a constraint that regions
                cannot keep clear of.
        """
        spec = self.spec
        mission = None
        if spec.mission:
            mission = self._build("mission", spec.mission, Mission, self._configuration(goal))
        try:
            if mission:
                terms = {**mission.problem.terms, **self._terms(ready_made(spec))}
            else:
                terms = self._terms(self._aimed(goal))
                mission = mission_from_costs(spec, terms)
            hazards = with_task_hazards(mission.problem.hazards, self.system)
        except InputError as error:
            raise error.within(self.source) from error
        mission.problem = replace(mission.problem, terms=terms, hazards=hazards)
        return mission

    def _configuration(self, goal: Any) -> Any:
        """A goal as a task's own mission takes it."""
        names = self.spec.configuration
        if not isinstance(goal, Mapping):
            return goal
        if goal.keys() != {*names}:
            raise InputError(f"goal: its mission takes a configuration; give just {list(names)}")
        return checked([goal[name] for name in names], names, "goal")

    def _aimed(self, goal: Any) -> dict[str, ReadyMade]:
        """The ready-made terms, with `goal` in place of the task's own."""
        entries = ready_made(self.spec)
        if goal is None:
            if not self.spec.costs:
                raise InputError(
                    "mission: is missing, and so are costs; give a goal, or add "
                    "'costs: {goal: {NAME: VALUE}}' or 'mission: file.py:name'"
                )
            return entries
        has_target = any(term.kind in ("goal", "path") for term in entries.values())
        if not has_target and len(entries) < len(self.spec.costs):
            raise InputError(
                "mission: is missing, so only its costs say where to go; "
                "put a ready-made goal among them, which another can then replace"
            )
        if not isinstance(goal, Mapping):
            names = self.spec.configuration
            goal = dict(zip(names, checked(goal, names, "goal").tolist(), strict=True))
        return aimed(self.spec, goal)

    def _terms(self, entries: Mapping[str, ReadyMade]) -> dict[str, CostTerm]:
        """Those `entries` as terms, and then the task's own functions."""
        terms = {name: entry.build(name, self.spec) for name, entry in entries.items()}
        for name, cost in self.spec.costs.items():
            if isinstance(cost, str):
                if name in terms:
                    raise InputError(f"costs.{name}: a given goal takes this name; choose another")
                terms[name] = self.source.resolve(cost, f"costs.{name}")
        return terms

    def view(self) -> View:
        """The task's drawing, or a plain one of its space."""
        return self._build("view", self.spec.view, View) if self.spec.view else View(self)

    def _build(self, key: str, reference: str | None, base: type[_Part], *extra: Any) -> _Part:
        """The instance that a key refers to, or a new one of its class, given this task."""
        part = self.source.resolve(reference, key)
        where = f"{self.source}: {key}"
        if isinstance(part, type) and issubclass(part, base):
            arguments = () if part.__init__ is object.__init__ else (self, *extra)
            try:
                part = part(*arguments)
            except TypeError as error:
                raise InputError(f"{where}: cannot build {reference}: {error}") from error
        if not isinstance(part, base):
            raise InputError(f"{where}: {reference} must subclass {base.__name__}")
        return part


def _find(name: str | Path, built_in: dict[str, Path], folder: Path, what: str) -> Path:
    path = built_in.get(str(name), folder / Path(name).expanduser())
    if not path.exists():
        raise InputError(f"{path}: no such {what} file; give a path, or {', '.join(built_in)}")
    return path.absolute()


def _message_files(spec: TaskFile, source: Source) -> tuple[Path, ...]:
    files = tuple(source.folder / file.expanduser() for file in spec.messages)
    for file in files:
        if not file.is_file():
            raise InputError(f"{source}: messages: {file} is not a file; give a .msg file's path")
    return files


def load_task(task: str | Path | Mapping[str, Any], maze: str | Path | None = None) -> Task:
    """Read and check a task. Nothing that it refers to is imported yet.

    Args:
        task: A built-in task's name, a task file, or a mapping with a task file's keys. In a
            mapping, a reference may be the object itself, and `file.py:name` is relative to the
            current folder. The mapping is not changed.
        maze: A built-in maze's name or a maze file, in place of the task's own.

    Raises:
        InputError: A file is missing or unreadable, a key is unknown or has a bad value, or a maze
            is given for a task that is not in one.
    """
    if isinstance(task, str | os.PathLike):
        path = _find(task, BUILT_IN, Path(), "task")
        source = Source(path, path.parent)
        spec = read_task_file(path)
    else:
        source = Source(None, Path.cwd())
        spec = validate(TaskFile, task, source)
    spec = spec.model_copy(update={"messages": _message_files(spec, source)})
    if not spec.space.maze:
        if maze:
            raise InputError(f"{source}: this task is not in a maze; leave the maze out")
        return Task(source, spec)
    folder = Path() if maze else source.folder
    return Task(source, spec, _find(maze or spec.space.maze, _MAZES, folder, "maze"))
