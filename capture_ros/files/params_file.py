"""ROS 2 parameter files, which also declare each demo's nodes."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from capture_ros.errors import InputError
from capture_ros.files.schema import read_yaml

CONFIG = Path(__file__).parent.parent / "config"


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under ROS 2's dotted names."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        name = f"{prefix}{key}"
        flat |= flatten(value, f"{name}.") if isinstance(value, Mapping) else {name: value}
    return flat


def nest(values: Mapping[str, Any]) -> dict[str, Any]:
    """Dotted names as settings with one level of groups."""
    nested: dict[str, Any] = {}
    for name, value in values.items():
        group, dot, key = name.partition(".")
        if dot and isinstance(nested.setdefault(group, {}), dict):
            nested[group][key] = value
        else:
            nested[name] = value
    return nested


def read_params(paths: Sequence[Path]) -> dict[str, dict[str, Any]]:
    """The parameters of each node that the files name. Later files win, and `/**` is for all."""
    sections = []
    for path in paths:
        for key, section in read_yaml(path).items():
            values = section.get("ros__parameters") if isinstance(section, dict) else None
            if not isinstance(values, dict):
                raise InputError(f"{path}: {key}: put its parameters under 'ros__parameters:'")
            sections.append((str(key).rpartition("/")[2], flatten(values)))
    nodes: dict[str, dict[str, Any]] = {node: {} for node, _ in sections if node != "**"}
    for node, values in sections:
        for target in nodes if node == "**" else [node]:
            nodes[target] |= {key: value for key, value in values.items() if key != "use_sim_time"}
    return {node: nest(values) for node, values in nodes.items()}
