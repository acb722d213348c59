"""The nodes that a certificate is for: their settings, their calibration and their knob."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from capture_ros.demo.loop import served_regions
from capture_ros.demo.stack import read_settings
from capture_ros.errors import InputError
from capture_ros.files.archive import read_fitted
from capture_ros.files.params_file import CONFIG, flatten, nest
from capture_ros.files.schema import validate
from capture_ros.regions import RegionPredictor
from capture_ros.runtime.certificate import Tested, fitted_digest, parse_certificate
from capture_ros.runtime.settings import NODE_SETTINGS, ROBOT_SETTINGS
from capture_ros.sim.settings import RoverSettings
from capture_ros.tasks import Task, load_task
from capture_ros.tasks.first_use import fitted_or_calibrated
from capture_ros.tasks.identity import release, task_digest
from capture_ros.tasks.task import BUILT_IN

SIMULATORS = ("plant", "rover")
_SOURCES = ("task", "maze", "map", "fitted")  # parameters that may name a file
_FITTED = {"roa_verifier": "roa", "trajectory_checker": "bands"}


@dataclass(frozen=True, eq=False)
class Stack:
    """A `task`, and the settings of the `nodes` that run it, by their names."""

    task: Task
    nodes: dict[str, Any]

    @classmethod
    def read(
        cls, task: Task | str | Path, params: str | Path | None, options: Mapping[str, Any]
    ) -> "Stack":
        """The nodes of a task, with the settings that its launch file would give them.

        Args:
            task: A task, or what `load_task` takes. `rover` is the rover demo's.
            params: A parameter file to lay over those settings.
            options: Parameters for every node that has one of that name, and the `method`.

        Raises:
            InputError: The task or the file is bad, or an option is for none of the nodes.
        """
        options = dict(options)
        if isinstance(task, Task):
            loaded = task
            options |= {"task": str(task.source), "maze": str(task.maze_path or "")}
        elif task == "rover":
            loaded = load_task("rover-nimble")
        else:
            loaded = load_task(task)
            options["task"] = str(task)
        schemas, defaults = _nodes_of(loaded)
        is_wheeled = "shield" in schemas
        method = options.pop("method", None) if is_wheeled else None
        if method not in (None, "planner", "shield"):
            raise InputError(f"method: '{method}' is not one of planner, shield")
        nodes = read_settings(schemas, [defaults, *([Path(params)] if params else [])], options)
        for key in options.keys() - {key for one in nodes.values() for key in dict(one)}:
            raise InputError(f"{key}: is a parameter of none of {', '.join(nodes)}; leave it out")
        if "fitted" in options and "navigator" in nodes:
            raise InputError("fitted: the guard has two fitted files; name them in the parameters")
        if is_wheeled and (method or ("planner" if "rover" in nodes else "shield")) == "shield":
            del nodes["planner"]
        first = next(iter(nodes.values()))
        return cls(task if isinstance(task, Task) else first.load_task(), nodes)

    def on_hardware(self) -> "Stack":
        """The same without its simulator."""
        nodes = {name: one for name, one in self.nodes.items() if name not in SIMULATORS}
        return replace(self, nodes=nodes)

    def describe(self) -> str:
        """The mission, and what runs it, in words."""
        path = self.task.path
        names = {path: name for name, path in BUILT_IN.items()}
        mission = names.get(path, path.name) if path else "the task"
        if self.task.maze_path:
            mission += f" in the maze {self.task.maze_path.stem}"
        if rover := self.nodes.get("rover"):
            mission += f" on {Path(rover.map).name if rover.map else 'the built-in course'}"
        if "navigator" in self.nodes:
            is_guarded = self.nodes["navigator"].method == "guarded"
            return f"{mission}, {'under the guard' if is_guarded else 'unguarded'}"
        if "planner" in self.nodes:
            return f"{mission}, under the planner"
        return f"{mission}, {'a path follower ' if rover else ''}behind the shield"

    def regions(self) -> RegionPredictor | None:
        """Those that the planner or the shield gets, calibrated now if need be; else None."""
        if server := self.nodes.get("region_server"):
            return served_regions(self.task, server)
        if shield := self.nodes.get("shield"):
            if not (shield.fitted or self.task.spec.plant):
                raise InputError("fitted: is missing; give the file that the shield ran with")
            return fitted_or_calibrated(self.task, shield.fitted)
        return None

    def tested(self) -> Tested:
        """What a certificate of this stack belongs to."""
        files = {
            kind: read_fitted(self.task.fitted(kind, self.nodes[node].fitted))
            for node, kind in _FITTED.items()
            if node in self.nodes
        }
        regions = self.regions()
        fitted = {"regions": regions} if regions else files
        return Tested(
            task=task_digest(self.task),
            release=release(),
            calibrations={kind: fitted_digest(one) for kind, one in fitted.items()},
            settings={name: one.decisive() for name, one in self.nodes.items()},
        )

    def standing(self) -> str | None:
        """Whether the certificate in its settings is of this stack, in words; None without one."""
        texts = [one.certificate for one in self.nodes.values() if one.certificate]
        if not texts:
            return None
        certificate = parse_certificate(texts[0], "parameter: certificate")
        then, now = certificate.tested, self.tested()
        differences = then.differences(self.task) + then.other_calibrations(now.calibrations)
        for node, values in now.settings.items():
            differences += then.other_settings(node, values)
        absent = then.settings.keys() - now.settings.keys()
        differences += [f"it was tested with the {node}" for node in sorted(absent)]
        return certificate.standing([*dict.fromkeys(differences)])

    def parameters(self) -> dict[str, dict[str, Any]]:
        """For each node, the parameters that start it as it is here, from any folder."""
        files = _SOURCES if self.task.path else _SOURCES[1:]
        return {name: one.decisive() | _sources(one, files) for name, one in self.nodes.items()}

    def with_parameter(self, name: str, value: object, nodes: tuple[str, ...]) -> "Stack":
        """A copy whose `nodes` have this `value` for the parameter `name`. Raises InputError."""
        changed = {}
        for node in nodes:
            values = nest(flatten(self.nodes[node].model_dump()) | {name: value})
            changed[node] = validate(type(self.nodes[node]), values, node)
        return replace(self, nodes=self.nodes | changed)


def _nodes_of(task: Task) -> tuple[Mapping[str, Any], Path]:
    """The classes of the nodes' settings, and the file of their defaults."""
    spec = task.spec
    robot = task.path.parent.name if task.path and task.path in BUILT_IN.values() else ""
    if spec.costs or spec.mission:
        return NODE_SETTINGS, CONFIG / f"{robot or '_task'}.yaml"
    if spec.footprint:
        defaults = CONFIG / ("rover.yaml" if spec.plant else "_base.yaml")
        return {"rover": RoverSettings, **ROBOT_SETTINGS}, defaults
    if spec.setpoint:
        return NODE_SETTINGS, CONFIG / (
            "quadrotor.yaml" if robot == "quadrotor" else "_flight.yaml"
        )
    raise InputError(
        f"{task.source}: has no mission to certify; the planner needs costs or a mission, "
        "the shield a footprint, and the guard a setpoint"
    )


def _sources(settings: Any, keys: tuple[str, ...]) -> dict[str, str]:
    """The parameters that name a built-in thing, or a file by its whole path."""
    names = {key: getattr(settings, key, "") for key in keys}
    paths = {key: Path(name).expanduser() for key, name in names.items() if name}
    return {
        key: str(path.absolute()) if path.is_file() else names[key] for key, path in paths.items()
    }
