"""A task file, with the objects that it names loaded on demand."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.files.references import resolve
from capture_ros.planning import Controls, Problem
from capture_ros.planning.hazards import with_task_hazards
from capture_ros.regions import BoxSpace, FunctionModel, ParticleModel, Space, System
from capture_ros.regions.custom import CheckedSpace
from capture_ros.regions.learned import LearnedModel
from capture_ros.regions.spec import RegionSpec
from capture_ros.tasks.mission import Endless, Mission
from capture_ros.tasks.plant import Plant
from capture_ros.tasks.spaces import maze_space
from capture_ros.tasks.task_file import TaskFile, read_task_file
from capture_ros.tasks.view import View
from capture_ros.trajectories.black_box import BlackBox
from capture_ros.trajectories.spec import ClosedLoopSpec
from capture_ros.world.constraints import Constraints

_ROBOTS = Path(__file__).parent.with_name("robots")
BUILT_IN = {path.parent.name: path for path in sorted(_ROBOTS.glob("*/task.yaml"))}
_MAZES = {path.stem: path for path in sorted(_ROBOTS.glob("*/mazes/*.yaml"))}
_Part = TypeVar("_Part")


@dataclass(frozen=True, eq=False)
class Task:
    """The task file at `path`, and the maze file that goes with it, if any."""

    path: Path
    spec: TaskFile
    maze_path: Path | None = None

    @cached_property
    def space(self) -> Space:
        """The stratified configuration space."""
        section, names = self.spec.space, self.spec.configuration
        if not names:
            raise InputError(f"{self.path}: configuration: is missing; list the state names")
        if self.maze_path:
            return maze_space(self.maze_path, section.tolerance)
        if section.custom:
            return CheckedSpace(self._build("space", section.custom, Space), section.custom)
        sides = [section.bounds.get(name, (-np.inf, np.inf)) for name in names]
        lower, upper = np.array(sides).T
        return BoxSpace(lower, upper, section.tolerance)

    @cached_property
    def system(self) -> System:
        """The space and the approximate model, before any fitting."""
        spec = self.spec.part(RegionSpec)
        return System(spec, self.space, self._model(spec), self.spec.part(Constraints))

    def _model(self, spec: RegionSpec) -> ParticleModel:
        reference = self.spec.model
        if not reference:
            return LearnedModel(spec, self.space)
        found = resolve(reference, self.path, "model")
        if callable(found) and not isinstance(found, type):
            return FunctionModel(found, spec.is_angle, reference)
        return self._build("model", reference, ParticleModel)

    @cached_property
    def black_box(self) -> BlackBox:
        """The closed loop's rollouts and criteria."""
        return BlackBox(self.spec.part(ClosedLoopSpec), self.path, self.spec.part(Constraints))

    def fitted(self, kind: str, given: Path | str) -> Path:
        """The file that is `given`; or, for nothing or "shipped", KIND.npz beside the task file."""
        shipped = str(given) in ("", "shipped") and not Path(given).is_file()
        return self.path.with_name(f"{kind}.npz") if shipped else Path(given).expanduser()

    def plant(self) -> Plant:
        """A new simulator of the true robot."""
        return self._build("plant", self.spec.plant, Plant)

    def mission(self, goal: Array | None = None) -> Mission:
        """The mission to reach a configuration, or the task's own goal, with the task's `costs`.

        The task's `obstacles` and `limits` are among its hazards.
        """
        terms = {
            name: resolve(one, self.path, f"costs.{name}") for name, one in self.spec.costs.items()
        }
        if terms and not self.spec.mission:
            if missing := [name for name in self.spec.action if name not in self.spec.controls]:
                raise InputError(
                    f"{self.path}: controls: give [lower, upper] for {', '.join(missing)}"
                )
            if goal is not None:
                raise InputError(
                    f"{self.path}: mission: is missing, so only its costs say where to go"
                )
            sides = np.reshape([self.spec.controls[name] for name in self.spec.action], (-1, 2))
            mission: Mission = Endless(Problem(Controls(sides[:, 0], sides[:, 1]), {}))
        else:
            mission = self._build("mission", self.spec.mission, Mission, goal)
        problem = mission.problem
        try:
            hazards = with_task_hazards(problem.hazards, self.system)
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from error
        mission.problem = replace(problem, terms={**problem.terms, **terms}, hazards=hazards)
        return mission

    def view(self) -> View:
        """The task's drawing, or a plain one of its space."""
        return self._build("view", self.spec.view, View) if self.spec.view else View(self)

    def _build(self, key: str, reference: str | None, base: type[_Part], *extra: Any) -> _Part:
        """The instance that a key names, or one of the class that it names, given this task."""
        if not reference:
            raise InputError(f"{self.path}: {key}: is missing; add '{key}: file.py:name'")
        found = resolve(reference, self.path, key)
        if isinstance(found, type) and issubclass(found, base):
            arguments = () if found.__init__ is object.__init__ else (self, *extra)
            try:
                found = found(*arguments)
            except TypeError as error:
                raise InputError(
                    f"{self.path}: {key}: cannot build {reference}: {error}"
                ) from error
        if not isinstance(found, base):
            raise InputError(f"{self.path}: {key}: {reference} must subclass {base.__name__}")
        return found


def _find(name: str, built_in: dict[str, Path], folder: Path, what: str) -> Path:
    path = built_in.get(name, folder / Path(name).expanduser())
    if not path.exists():
        raise InputError(f"{path}: no such {what} file; give a path, or {', '.join(built_in)}")
    return path.absolute()


def load_task(task: str | Path, maze: str | Path | None = None) -> Task:
    """Read a built-in task or a task file. `maze` replaces its maze with a built-in or a file."""
    path = _find(str(task), BUILT_IN, Path(), "task")
    spec = read_task_file(path)
    if not spec.space.maze:
        if maze:
            raise InputError(f"{path}: this task is not in a maze; leave the maze out")
        return Task(path, spec)
    name, folder = (str(maze), Path()) if maze else (spec.space.maze, path.parent)
    return Task(path, spec, _find(name, _MAZES, folder, "maze"))
