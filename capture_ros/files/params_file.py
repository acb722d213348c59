"""ROS 2 parameter files, which also declare each demo's nodes."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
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


def _applies(pattern: str, full_name: str) -> bool:
    """Whether a section is for this node. One without a leading slash is for any namespace."""
    pattern = pattern if pattern.startswith("/") else f"/**/{pattern}"
    wildcards = {"**": r"(/\w+)*", "*": r"/\w+"}
    parts = (wildcards.get(part, re.escape(f"/{part}")) for part in pattern.split("/") if part)
    return bool(re.fullmatch("".join(parts), full_name))


def read_params(
    paths: Sequence[Path], namespace: str = "", nodes: Sequence[str] = ()
) -> dict[str, dict[str, Any]]:
    """The dotted parameters of `nodes`, or of each that the files name. Later entries win."""
    entries = []
    for path in paths:
        for name, value in flatten(read_yaml(path)).items():
            section, found, key = name.partition(".ros__parameters.")
            if not found:
                raise InputError(f"{path}: {name}: put it under a node's 'ros__parameters:'")
            entries.append((section.replace(".", "/"), key, value))
    names = nodes or dict.fromkeys(section.rpartition("/")[2] for section, _, _ in entries)
    return {
        node: {
            key: value
            for section, key, value in entries
            if value is not None and _applies(section, str(PurePosixPath("/", namespace, node)))
        }
        for node in names
        if "*" not in node
    }
