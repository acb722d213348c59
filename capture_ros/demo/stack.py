"""The settings of all of a demo's nodes."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from capture_ros.errors import InputError
from capture_ros.files.params_file import nest, read_params
from capture_ros.files.schema import Schema, validate
from capture_ros.runtime import settings


@dataclass(frozen=True)
class StackSettings:
    """The settings of each node, by its name. The demo runs only those in `nodes`."""

    nodes: tuple[str, ...]
    plant: settings.PlantSettings
    predictor: settings.NodeSettings
    region_server: settings.RegionServerSettings
    planner: settings.PlannerNodeSettings
    roa_verifier: settings.VerifierSettings
    trajectory_checker: settings.CheckerSettings
    navigator: settings.NavigatorSettings

    @classmethod
    def read(cls, paths: list[Path], overrides: Mapping[str, Any]) -> "StackSettings":
        """Read parameter files: `paths`, and then `overrides`, as for `read_settings`."""
        used = read_settings(settings.NODE_SETTINGS, paths, overrides)
        unused = {node: schema(task="") for node, schema in settings.NODE_SETTINGS.items()}
        nodes: dict[str, Any] = unused | used
        return cls(tuple(used), **nodes)


def read_settings(
    schemas: Mapping[str, type[Schema]], paths: list[Path], overrides: Mapping[str, Any]
) -> dict[str, Any]:
    """The settings of each of a demo's nodes, by its name.

    Args:
        schemas: The class of each node's settings.
        paths: The demo's own file, which names its nodes, and then any to lay over it.
        overrides: Parameters for every node that has one of that name.

    Raises:
        InputError: A file names another node, or a parameter is unknown or invalid.
    """
    values = {node: nest(flat) for node, flat in read_params(paths).items()}
    used = tuple(read_params(paths[:1]))
    for node in values.keys() - used:
        raise InputError(f"{paths[-1]}: '{node}' is not one of {', '.join(used)}")
    nodes = {}
    for node in used:
        schema = schemas[node]
        values[node].pop("use_sim_time", None)
        validate(schema, values[node], f"{paths[-1]}: {node}")
        taken = {key: value for key, value in overrides.items() if key in schema.model_fields}
        nodes[node] = validate(schema, {**values[node], **taken}, "the command line")
    return nodes
